"""Finds the ops of a graph that do not compile (docs/probe.md)."""
