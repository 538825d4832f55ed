"""A link without the service around it, and scripts to try it with."""

from contextlib import asynccontextmanager
from hashlib import sha1

from adpick.store.transport.link import Link
from harness.servers import PATIENCE_SECONDS


class Script:
    def __init__(self, source):
        self.source, self.sha = source, sha1(source).hexdigest().encode()


APPEND = Script(b"return redis.call('RPUSH', KEYS[1], ARGV[1])")


@asynccontextmanager
async def linked(url, deadline=PATIENCE_SECONDS):
    link = Link(url, deadline)
    await link.open(b"any")
    try:
        yield link
    finally:
        await link.close()
