"""A TCP proxy in front of Redis that can slow its replies, and lose or hold back a chosen one."""

import queue
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from harness.servers import PATIENCE_SECONDS


class Interception:
    def __init__(self, marker, *, hang_up):
        self.marker, self.hang_up = marker, hang_up
        self.caught = threading.Event()
        # Lets a reply that is held back go on its way.
        self.released = threading.Event()
        if hang_up:
            self.released.set()

    def hang_up_now(self):
        self.hang_up = True
        self.released.set()

    def wait_until_caught(self):
        assert self.caught.wait(PATIENCE_SECONDS), "Redis never answered such a command"


def collide(calls, interceptions):
    """Runs the calls on threads, and lets no intercepted reply through until all are caught."""
    with ThreadPoolExecutor(len(calls)) as pool:
        running = [pool.submit(call) for call in calls]
        try:
            for each in interceptions:
                each.wait_until_caught()
        finally:
            for each in interceptions:
                each.released.set()
        return [each.result() for each in running]


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, redis_port, *, delay=0.0, bytes_per_second=None):
        """`delay` adds to each round trip as distance does, without limiting the rate."""
        super().__init__(("127.0.0.1", 0), _Connection)
        self.redis_port, self.delay, self.bytes_per_second = redis_port, delay, bytes_per_second
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        self.armed = []
        # The second replaces the first in every reply. In a bulk string they need one length.
        self.rewrite = (b"", b"")
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()

    def intercept(self, marker, *, hang_up):
        """Passes on the next command that holds `marker`, but not Redis's reply to it."""
        interception = Interception(marker, hang_up=hang_up)
        self.armed.append(interception)
        return interception


class _Connection(BaseRequestHandler):
    interception = None

    def handle(self):
        address = ("127.0.0.1", self.server.redis_port)
        with suppress(OSError), socket.create_connection(address) as redis:
            for side in (self.request, redis):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._on_their_way = queue.SimpleQueue()
            threading.Thread(target=self._take_replies, args=[redis], daemon=True).start()
            threading.Thread(target=self._deliver_replies, daemon=True).start()
            while commands := self.request.recv(1 << 16):
                armed = self.server.armed
                if armed and armed[0].marker in commands:
                    self.interception = armed.pop(0)
                redis.sendall(commands)
            redis.shutdown(socket.SHUT_RDWR)

    def _take_replies(self, redis):
        with suppress(OSError):
            while replies := redis.recv(1 << 16):
                replies = replies.replace(*self.server.rewrite)
                interception, self.interception = self.interception, None
                if interception:
                    interception.caught.set()
                    if not interception.released.wait(PATIENCE_SECONDS) or interception.hang_up:
                        break
                self._on_their_way.put((time.monotonic() + self.server.delay, replies))
        self._on_their_way.put(None)

    def _deliver_replies(self):
        with suppress(OSError):
            for due, replies in iter(self._on_their_way.get, None):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                self.request.sendall(replies)
                if self.server.bytes_per_second:
                    time.sleep(len(replies) / self.server.bytes_per_second)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)
