"""Stores that released versions wrote.

Each JSON file holds a store's `keys`, with their bytes as Latin-1; what that version answered about
its `placements`; and `decisions` that it issued, under a reward window of a century.

In `format_2.json`, `memory` describes the placement whose memory is in `memory-format-2.bin`: the
true rates by device and factors by slot, and the ads' numbers and stored counts. The counts include
the journal that the memory has not read. Country has no effect.
"""

import json
import subprocess
from pathlib import Path

import pytest

from harness.servers import ADPICK, clean_environment
from tests.proxy import Proxy

FOLDER = Path(__file__).parent
FORMAT_1, FORMAT_2 = (json.loads((FOLDER / f"format_{n}.json").read_text()) for n in (1, 2))
MEMORY_2 = (FOLDER / "memory-format-2.bin").read_bytes()
PATIENT = ("--redis-deadline-ms", "10000")
BELIEFS = ("mean", "interval", "probability_best")


def restore(redis, frozen, copied=None, copies=0):
    """Also makes that many copies of the placement `copied`."""
    for key, (kind, value, expires_ms) in frozen["keys"].items():
        names = [f"{{copy-{n}}}" for n in range(copies)] if f"{{{copied}}}" in key else []
        for its_key in [key, *(key.replace(f"{{{copied}}}", name) for name in names)]:
            if kind == "string":
                redis.set(its_key, _as_bytes(value))
            elif kind == "hash":
                redis.hset(its_key, mapping={_as_bytes(a): _as_bytes(b) for a, b in value.items()})
            elif kind == "zset":
                redis.zadd(its_key, value)
            else:
                (redis.sadd if kind == "set" else redis.rpush)(its_key, *value)
            if expires_ms:
                redis.pexpireat(its_key, expires_ms)
    for n in range(copies):
        redis.sadd("adpick:placements", f"copy-{n}")


def _as_bytes(text):
    """None stands for the memory that has a file of its own."""
    return MEMORY_2 if text is None else text.encode("latin-1")


def kill_in_mid_migration(redis_server):
    with Proxy(redis_server.port) as proxy:
        interception = proxy.intercept(b"Turns a placement of an older format", hang_up=False)
        command = [*ADPICK, "serve", "--port", "0", "--redis-url", proxy.url, *PATIENT]
        with subprocess.Popen(command, env=clean_environment()) as process:
            try:
                interception.wait_until_caught()
            finally:
                process.kill()


def assert_as_released(placement, released, but=()):
    """The adaptive model may change, so only its counts are compared. `but` names more to skip."""
    found, statistics = placement.get(), dict(released["statistics"], name=placement.name)
    estimates = (*BELIEFS, "slot_factors")
    for now, then in [*zip(found["ads"], statistics.pop("ads"), strict=True), (found, statistics)]:
        for name in then.keys() - {*but, "slot_factors_rough"}:
            if name not in estimates:
                assert now[name] == then[name], name
            elif found["policy"] != "adaptive":
                assert now[name] == pytest.approx(then[name], abs=1e-6), name
    history = placement.http.get(f"{placement.path}/history?resolution=5").json()
    assert len(history["periods"]) > 1
    assert history | {"now": 0} == released["history"] | {"now": 0}


def assert_decisions_convert_and_are_voided(placement, ids):
    clicks, zeros, unanswered = placement.counts()["a"]
    for state in ("open", "clicked", "zero", "withdrawn"):
        statuses = [placement.void(ids[state]), placement.reward(ids[state], 1)]
        statuses += [placement.convert(ids[state], state, value=2.5) for _ in range(2)]
        assert statuses == ["recorded", "duplicate"] * 2
    assert placement.counts()["a"] == (clicks - 1, zeros + 2, unanswered - 1)
    assert placement.ads()["a"].items() >= {"conversions": 4, "value": 10}.items()


def assert_decisions_count_once(placement, ids):
    clicks, zeros, unanswered = placement.counts()["a"]
    states = ["open", "clicked", "zero", "withdrawn"]
    first, again = ([placement.reward(ids[each], 1) for each in states] for _ in range(2))
    assert first == ["recorded", "duplicate", "recorded", "recorded"]
    assert again == ["duplicate"] * 4
    assert placement.counts()["a"] == (clicks + 3, zeros - 1, unanswered - 1)
    forged = ids["open"][:5] + ("A" if ids["open"][5] != "A" else "B") + ids["open"][6:]
    assert placement.try_reward(forged, 1).status_code == 422
