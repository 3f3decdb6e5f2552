"""Approved images: lookup, provenance and approval."""
