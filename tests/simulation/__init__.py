"""A deterministic simulation of a cluster, in which the real supervisor runs. See docs/testing.md."""
