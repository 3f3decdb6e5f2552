"""Collects and proves compiled graphs."""
