"""What several programs' files have in common."""
