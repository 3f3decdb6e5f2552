"""Renders the results of a run. Nothing here decides anything."""
