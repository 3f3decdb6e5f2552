"""Past runs in SQLite, and their trends."""
