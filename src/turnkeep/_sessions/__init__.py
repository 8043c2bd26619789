"""Sessions: one engine that keeps a history in a store, and the faces on it."""
