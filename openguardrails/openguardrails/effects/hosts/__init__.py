"""What we know of the agents that a guard runs in, read from their profiles."""
