"""Helps to write the `ui` driver's steps."""
