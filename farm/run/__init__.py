"""One run, without pytest: what is selected, who runs it where, and what came of it."""
