"""A real installation on loopback, for the chaos campaign and the benchmarks."""
