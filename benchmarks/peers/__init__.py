"""The stores that are compared, a module each, so that a process imports only its own."""
