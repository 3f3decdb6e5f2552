"""Measures for kinds of damage. Each returns a `Damage`, or None."""
