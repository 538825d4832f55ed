"""A Redis that is sharded behind one address, as some hosted ones are."""

import socket
import threading
from contextlib import ExitStack, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import hiredis
import pytest
from redis.crc import key_slot

from harness.servers import RedisServer
from tests.caller import Caller
from tests.faults.observing import DEADLINE, metrics


class ShardingProxy(ThreadingTCPServer):
    """Sends each command to the shard of its keys. Each shard has its own cache of scripts."""

    daemon_threads = True

    def __init__(self, shards):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.shards, self.refused = shards, []
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()


class _Connection(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), ExitStack() as stack:
            addresses = [("127.0.0.1", shard.port) for shard in self.server.shards]
            self._shards = [stack.enter_context(socket.create_connection(at)) for at in addresses]
            commands = hiredis.Reader()
            while received := self.request.recv(1 << 16):
                commands.feed(received)
                while words := commands.gets():
                    self.request.sendall(self._answer(words))

    def _answer(self, words):
        keys, _ = _ask(self._shards[0], ["COMMAND", "GETKEYS", *words])
        slots = set(map(key_slot, keys)) if isinstance(keys, list) else set()
        if len(slots) > 1 or (words[0].startswith(b"EVAL") and not slots):
            self.server.refused.append(words)
            return b"-CROSSSLOT Keys in request don't hash to the same slot\r\n"
        _, as_sent = _ask(self._shards[sum(slots) % len(self._shards)], words)
        return as_sent


def _ask(shard, words):
    shard.sendall(hiredis.pack_command(tuple(words)))
    replies, as_sent = hiredis.Reader(), b""
    while (reply := replies.gets()) is False:
        if not (received := shard.recv(1 << 16)):
            raise ConnectionError
        replies.feed(received)
        as_sent += received
    return reply, as_sent


@pytest.fixture
def proxy(redis_server, tmp_path):
    with RedisServer(tmp_path) as second, ShardingProxy([redis_server, second]) as proxy:
        yield proxy


def test_every_call_works_and_none_crosses_slots(proxy, start_service, connect):
    http = connect(start_service("--redis-url", proxy.url, "--seed", "1", *DEADLINE))
    placements = [Caller(http, name) for name in ("default", "a", "b", "c", "d")]
    for home in placements:
        home.put(ads=["a", "b"], context=["device"], holdout=0.1)
        home.put_ad("a", bid=2, max_daily_selections=100)
    # In one batch, so that a script is on its way to a shard that has never seen it.
    rewards = [{"decision_id": home.decide("new"), "reward": 1} for home in placements]
    assert placements[0].batch(rewards * 2) == ["recorded"] * 5 + ["duplicate"] * 5
    for shard in proxy.shards:
        with shard.client() as client:
            assert client.keys("*:counts")

    for home in placements:
        assert home.counts() == {"a": (0, 0, 0), "b": (0, 0, 0), "new": (1, 0, 0)}
        assert home.select(count=2, context={"device": "phone"})["degraded"] is False
        pages = ("history", "overview", "context", "lift", "report")
        for path in ("/readyz", "/placements", *(f"{home.path}/{page}" for page in pages)):
            http.get(path).raise_for_status()
        home.delete_ad("b")
        home.reset()
        home.delete()
    assert metrics(http)["adpick_redis_errors_total",] == 0
    assert proxy.refused == []
