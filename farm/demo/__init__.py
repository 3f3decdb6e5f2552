"""The demo app, its model and its incidents."""
