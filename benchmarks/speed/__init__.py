"""Requests a second and latency, measured with wrk."""
