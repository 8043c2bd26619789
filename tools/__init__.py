"""Programs for working on Turnkeep. They are no part of the package."""
