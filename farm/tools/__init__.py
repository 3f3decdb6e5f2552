"""Side tools. Each holds its own command, and the core works without them."""
