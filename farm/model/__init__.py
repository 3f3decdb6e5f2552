"""The published model: its listing and lock, preflight, and the mirror."""
