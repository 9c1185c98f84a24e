"""The oracles. Each takes the runs of a case, and yields the divergences that it sees in them."""
