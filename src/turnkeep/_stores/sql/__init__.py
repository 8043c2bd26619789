"""All that SQLite and PostgreSQL do alike."""
