"""Redis Cluster and Redis Sentinel on loopback, with passwords and TLS if asked."""

import signal
import socket
import ssl
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from adpick.serving.child_redis import find_redis_server
from harness.servers import PATIENCE_SECONDS, RedisServer, free_port, wait_for

HOST = "127.0.0.1"


def self_signed_certificate(folder: Path) -> Path:
    """One file with a key and a certificate for loopback, which is also its own authority."""
    path = folder / "loopback.pem"
    path.write_bytes(_new_certificate("loopback"))
    return path


def lax_certificate(folder: Path) -> Path:
    """The same from an authority that states no key usage, which fails strict checks."""
    authority, path = self_signed_certificate(folder), folder / "lax.pem"
    issued = _new_certificate("issued", "-CA", str(authority), "-CAkey", str(authority))
    public_part = b"".join(authority.read_bytes().partition(b"-----BEGIN CERTIFICATE")[1:])
    path.write_bytes(issued + public_part)
    return path


def _new_certificate(name: str, *options: str) -> bytes:
    command = [
        *("openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-addext", f"subjectAltName=IP:{HOST}", "-keyout", "/dev/stdout", *options),
    ]
    return subprocess.run(command, check=True, capture_output=True).stdout


@dataclass(frozen=True)
class Security:
    password: str | None = None
    sentinel_password: str | None = None
    # Servers then speak only TLS, and want this certificate from their clients too.
    certificate: Path | None = None

    def start_redis(self, folder: Path, *options: str, port: int | None = None) -> RedisServer:
        port = port or free_port()
        settings = self.tls_settings(port)
        if self.password:
            settings |= {"requirepass": self.password, "masterauth": self.password}
        flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
        return RedisServer(folder, *flags, "--repl-diskless-sync-delay", "0", *options, port=port)

    def tls_settings(self, port: int) -> dict[str, str]:
        if not self.certificate:
            return {}
        files = (f"tls-{kind}-file" for kind in ("cert", "key", "ca-cert"))
        switches = {"port": "0", "tls-port": str(port), "tls-replication": "yes"}
        return dict.fromkeys(files, str(self.certificate)) | switches | {"tls-cluster": "yes"}

    def url(self, topology: str, ports: list[int], path: str = "", **options: str) -> str:
        scheme = ("rediss" if self.certificate else "redis") + topology
        login = f":{quote(self.password, safe='')}@" if self.password else ""
        hosts = ",".join(f"{HOST}:{port}" for port in ports)
        query = urlencode(self._tls_options() | options)
        return f"{scheme}://{login}{hosts}{path}?{query}".removesuffix("?")

    def connection(self, port: int, password: str | None) -> Any:
        options: dict[str, Any] = self._tls_options()
        if options:
            options["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
        return (redis.SSLConnection if options else redis.Connection)(
            host=HOST,
            port=port,
            password=password,
            protocol=2,
            socket_timeout=PATIENCE_SECONDS,
            **options,
        )

    def _tls_options(self) -> dict[str, str]:
        names = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile") if self.certificate else ()
        return dict.fromkeys(names, str(self.certificate))


OPEN = Security()


class _Topology:
    url: str

    def __init__(self, security: Security) -> None:
        self._security = security
        self._processes = ExitStack()
        self._connections: dict[int, Any] = {}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._processes.close()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._processes.close()

    def call(self, node: RedisServer, *words: Any) -> Any:
        """Runs one command, and returns the reply unparsed."""
        return self._call(node.port, self._security.password, words)

    def wait_until_copied(self, primary: RedisServer, replica: RedisServer) -> None:
        """Returns once `replica` has all that `primary` has written so far."""
        written = self.call(primary, "ROLE")[1]

        def has_caught_up() -> bool:
            role = self.call(replica, "ROLE")
            return role[0] == b"slave" and role[3] == b"connected" and bool(role[4] >= written)

        wait_for(has_caught_up, "the replica to catch up")

    def _start(self) -> None:
        raise NotImplementedError

    def _call(self, port: int, password: str | None, words: tuple[Any, ...]) -> Any:
        # Kept open, since setting up TLS is slow.
        if port not in self._connections:
            self._connections[port] = self._security.connection(port, password)
            self._processes.callback(self._connections[port].disconnect)
        connection = self._connections[port]
        # The server may have hung up since, in a restart or a change of role.
        with suppress(redis.ConnectionError):
            connection.send_command(*words)
            return connection.read_response()
        connection.send_command(*words)
        return connection.read_response()

    def _start_redis(self, folder: Path, *options: str, port: int | None = None) -> RedisServer:
        return self._processes.enter_context(
            self._security.start_redis(folder, *options, port=port)
        )


class Cluster(_Topology):
    """Three primaries. With `spare`, a fourth node that has no slots, to be made a replica."""

    def __init__(self, folder: Path, security: Security = OPEN, *, spare: bool = False) -> None:
        super().__init__(security)
        self._folder, self._size = folder, 3 + spare

    def _start(self) -> None:
        options = [
            *("--cluster-enabled", "yes", "--cluster-require-full-coverage", "no"),
            *("--cluster-allow-replica-migration", "no", "--appendfsync", "no"),
            # So that no node is declared failed unless a test says so.
            *("--cluster-node-timeout", "120000"),
        ]
        self.nodes: list[RedisServer] = []
        bus_ports: list[int] = []
        for at in range(self._size):
            # Held while the second port is picked, or the two could be the same.
            with socket.create_server((HOST, 0)) as listener:
                port = listener.getsockname()[1]
                bus_ports.append(free_port())
            bus_option = ("--cluster-port", str(bus_ports[-1]))
            folder = self._folder / str(at)
            self.nodes.append(self._start_redis(folder, *options, *bus_option, port=port))
        self.primaries = self.nodes[:3]
        self._ids = {node: self.call(node, "CLUSTER", "MYID") for node in self.nodes}
        for at, node in enumerate(self.nodes):
            self.call(node, "CLUSTER", "SET-CONFIG-EPOCH", at + 1)
        for at, node in enumerate(self.primaries):
            first, end = (REDIS_CLUSTER_HASH_SLOTS * edge // 3 for edge in (at, at + 1))
            self.call(node, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for at, node in enumerate(self.nodes):
            for other, bus in zip(self.nodes[:at], bus_ports, strict=False):
                self.call(node, "CLUSTER", "MEET", HOST, other.port, bus)
        wait_for(lambda: all(map(self._is_ready, self.nodes)), "the cluster to form")
        self.url = self._security.url("+cluster", [node.port for node in self.primaries])

    def _is_ready(self, node: RedisServer) -> bool:
        info = self.call(node, "CLUSTER", "INFO")
        members = self.call(node, "CLUSTER", "NODES")
        formed = b"cluster_state:ok" in info and b"cluster_slots_ok:16384" in info
        return formed and all(node_id in members for node_id in self._ids.values())

    def owner(self, placement: str) -> RedisServer:
        slot = key_slot(placement.encode())
        ranges = self.call(self.nodes[0], "CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def replicate(self, primary: RedisServer) -> RedisServer:
        spare = self.nodes[3]
        self.call(spare, "CLUSTER", "REPLICATE", self._ids[primary])
        return spare

    def migrate(self, placement: str, pause: Callable[[], object] = lambda: None) -> None:
        """Moves a placement's slot to the next primary, key by key, pausing before each step."""
        slot, source = key_slot(placement.encode()), self.owner(placement)
        target = self.primaries[(self.primaries.index(source) + 1) % 3]
        login = ("AUTH", self._security.password) if self._security.password else ()
        self.call(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", self._ids[source])
        self.call(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", self._ids[target])
        pause()
        while keys := self.call(source, "CLUSTER", "GETKEYSINSLOT", slot, 1):
            self.call(source, "MIGRATE", HOST, target.port, keys[0], 0, 60_000, *login)
            pause()
        for node in dict.fromkeys([target, source, *self.primaries]):
            self.call(node, "CLUSTER", "SETSLOT", slot, "NODE", self._ids[target])
        # Slots are claimed by epoch, so the next move waits until every node has heard of this.
        wait_for(self._agrees_on_epoch, "the nodes to agree")

    def _agrees_on_epoch(self) -> bool:
        infos = (self.call(node, "CLUSTER", "INFO") for node in self.primaries)
        return len({info.partition(b"cluster_current_epoch:")[2].split()[0] for info in infos}) == 1


class Sentinels(_Topology):
    """A primary and its replicas, watched by `count` Sentinels."""

    NAME = "counts"

    def __init__(
        self,
        folder: Path,
        security: Security = OPEN,
        *,
        count: int = 3,
        replicas: int = 1,
        down_after_ms: int = 1000,
    ) -> None:
        super().__init__(security)
        self._replica_count = replicas
        self._sentinels: list[subprocess.Popen[bytes]] = []
        self._folder, self._count, self._down_after_ms = folder, count, down_after_ms

    def _start(self) -> None:
        self.primary = self._start_redis(self._folder / "primary")
        follow = ("--replicaof", HOST, str(self.primary.port))
        folders = (self._folder / f"replica-{at}" for at in range(self._replica_count))
        self.replicas = [self._start_redis(folder, *follow) for folder in folders]
        self.replica = self.replicas[0]
        for replica in self.replicas:
            self.wait_until_copied(self.primary, replica)
        self._ports = [self._start_sentinel() for _ in range(self._count)]
        wait_for(lambda: all(map(self._is_ready, self._ports)), "the Sentinels to meet")
        password = self._security.sentinel_password
        login = {"sentinel_password": password} if password else {}
        self.url = self._security.url("+sentinel", self._ports, f"/{self.NAME}", **login)

    def ask(self, subcommand: str, port: int | None = None) -> Any:
        words = ("SENTINEL", subcommand, self.NAME)
        return self._call(port or self._ports[0], self._security.sentinel_password, words)

    def has_failed_over(self) -> bool:
        return int(self.ask("GET-MASTER-ADDR-BY-NAME")[1]) != self.primary.port

    def add_user(self, *rules: str) -> None:
        for port in self._ports:
            self._call(port, self._security.sentinel_password, ("ACL", "SETUSER", *rules))

    def freeze(self, frozen: bool) -> None:
        """Stops every Sentinel from answering, or lets them go on."""
        for process in self._sentinels:
            process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def _start_sentinel(self) -> int:
        port, security = free_port(), self._security
        settings = {"bind": HOST, "port": str(port)} | security.tls_settings(port)
        lines = [
            *(f'{name} "{value}"' for name, value in settings.items()),
            f"sentinel monitor {self.NAME} {HOST} {self.primary.port} {self._count // 2 + 1}",
            f"sentinel down-after-milliseconds {self.NAME} {self._down_after_ms}",
            f"sentinel failover-timeout {self.NAME} 5000",
        ]
        if security.password:
            lines.append(f'sentinel auth-pass {self.NAME} "{security.password}"')
        if security.sentinel_password:
            lines.append(f'requirepass "{security.sentinel_password}"')
        config = self._folder / f"sentinel-{port}.conf"
        config.write_text("\n".join(lines) + "\n")
        with config.with_suffix(".log").open("wb") as log:
            command = [find_redis_server() or "redis-server", str(config), "--sentinel"]
            process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        self._sentinels.append(process)
        self._processes.callback(process.wait)
        self._processes.callback(process.kill)
        return port

    def _is_ready(self, port: int) -> bool:
        with suppress(redis.ConnectionError):
            replicas, others = self.ask("REPLICAS", port), self.ask("SENTINELS", port)
            # `ok` is the state of the replica's link, once this Sentinel has asked it.
            linked = sum(b"ok" in each for each in replicas)
            return len(others) == self._count - 1 and linked == self._replica_count
        return False
