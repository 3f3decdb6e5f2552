"""The pytest and xdist glue."""
