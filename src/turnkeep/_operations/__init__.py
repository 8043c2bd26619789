"""One file for each thing that is done to a history."""
