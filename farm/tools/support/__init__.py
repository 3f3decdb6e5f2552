"""The support list for all chips."""
