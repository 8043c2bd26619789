"""The made-up conversations that a release writes. Only `freeze` runs this code, and no test does."""
