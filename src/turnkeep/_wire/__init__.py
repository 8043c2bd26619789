"""What providers share: the protocol that each follows, and its building blocks."""
