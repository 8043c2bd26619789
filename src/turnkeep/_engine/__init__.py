"""Loads a session, catches up with its store, and commits changes. It alone touches a store's log."""
