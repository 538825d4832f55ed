"""The ways in which Redis can be out."""

from contextlib import contextmanager

from harness.servers import wait_for


@contextmanager
def down(redis):
    redis.kill()
    yield
    redis.start()


@contextmanager
def frozen(redis):
    redis.freeze()
    yield
    redis.thaw()


@contextmanager
def loading(redis):
    """Loads so slowly that it outlasts the test, and says so to every command meanwhile."""
    with redis.client() as client:
        client.mset({f"ballast:{number}": f"{number}".zfill(2048) for number in range(3_000)})
        client.config_set("key-load-delay", 50_000, "rdbcompression", "no")
        client.config_set("loading-process-events-interval-bytes", 1024)
        reloading = client.connection_pool.get_connection()
        reloading.send_command("DEBUG", "RELOAD")
        wait_for(lambda: client.info("persistence")["loading"], "Redis to load")
        yield
        client.config_set("key-load-delay", 0)
        reloading.read_response()
        client.unlink(*client.keys("ballast:*"))


@contextmanager
def read_only(redis):
    with redis.client() as client:
        # Port 0 is nobody's, so it keeps its data.
        client.replicaof("127.0.0.1", "0")
        yield
        client.replicaof("NO", "ONE")


@contextmanager
def full(redis):
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        yield
        client.config_set("maxmemory", 0)
