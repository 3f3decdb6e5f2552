"""`farm review`: accepting a change in the browser."""
