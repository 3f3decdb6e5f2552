"""Tensor traces: reading them, and finding the first tensor that is wrong (docs/traces.md)."""
