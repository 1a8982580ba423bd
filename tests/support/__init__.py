"""Real clusters, servers and browsers, for tests and benchmarks."""
