"""What a release wrote and offered is kept in tests/data, and every later version is held to it."""
