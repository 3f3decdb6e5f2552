"""Images: decode them, compare them, and name the damage."""
