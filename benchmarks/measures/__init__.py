"""Each measure takes a `Bench` and yields sections of the report."""
