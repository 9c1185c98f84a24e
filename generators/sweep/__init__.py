"""The sweep of XLA's lowerings: every op of its registry, in every dtype, under every trial."""
