"""The app under test: its install states, and the drivers that work it."""
