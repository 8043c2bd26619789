"""The wire formats: a package each to read, render and stream, over one shared repair pass."""
