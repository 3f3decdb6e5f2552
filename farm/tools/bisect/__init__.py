"""Finds the first bad build."""
