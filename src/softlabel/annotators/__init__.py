"""The consensus, and whom to trust, from the votes and the inputs together."""
