"""The public classes and functions. They hold the docstrings, and delegate the work."""
