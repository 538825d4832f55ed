"""Measurements. Each is run as `python -m benchmarks.NAME`.

    speed/    what `make bench` (`__main__`) and `extras` measure with wrk
    regret/   `make regret`: the policies in simulated worlds
    faults/   kills under load, and the retrying callers that `failover` and `soak` use too

`scale` and `reports` time a worker's pauses with `pauses`, over the `calls` that they share.
`large_site` is a part of `scale`. The others stand alone.
"""
