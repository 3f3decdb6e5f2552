"""A run's results, and everything that is rendered from them."""
