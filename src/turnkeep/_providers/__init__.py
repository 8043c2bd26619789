"""A package for each provider's format, and the lookups that go across them."""
