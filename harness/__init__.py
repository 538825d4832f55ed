"""Real servers and stored data, for both the tests and the benchmarks. It imports neither."""
