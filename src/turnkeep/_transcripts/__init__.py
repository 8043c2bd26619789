"""The sessions that other programs save: a package for each program."""
