"""Turns a URL into a redis-py client that never sends a command twice on its own."""

import logging
import re
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis.asyncio import Redis, RedisCluster, Sentinel, SentinelConnectionPool
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from adpick.errors import UnusableStore
from adpick.store.transport.internals import parse_options

Client: TypeAlias = Redis | RedisCluster

_TLS_OPTIONS = {
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
    "ssl_exclude_verify_flags",
}
_SENTINEL_OPTIONS = {"sentinel_username", "sentinel_password"}
# Where Redis hides its eviction policy, the operator states it with this option.
POLICY_OPTION = "maxmemory_policy"
# Part of such a password would be taken for a port or a name, and shown in an error.
_DELIMITER_IN_LOGIN = re.compile(r"://[^/?#]*[/?#].*@")


def connect(url: str | None, discovery_timeout: float) -> Client:
    """Returns a client for `url`, or for a store in this process's memory if there is none.

    The timeout bounds connecting, and asking one node where the others are. Deadlines for
    commands are the link's job.
    """
    if url is None:
        from fakeredis import FakeAsyncRedis, FakeServer

        return FakeAsyncRedis(server=FakeServer(), protocol=2)

    options: dict[str, Any] = {
        "protocol": 2,
        "retry": Retry(NoBackoff(), 0),
        "socket_connect_timeout": discovery_timeout,
    }
    scheme = url.partition("://")[0].lower()
    try:
        if scheme != "unix" and _DELIMITER_IN_LOGIN.search(url):
            raise ValueError
        url, _ = split_stated_policy(url)
        if scheme in ("redis", "rediss", "unix"):
            client: Redis = Redis.from_url(url, socket_timeout=None, **options)
            if client.connection_pool.connection_kwargs.get("decode_responses"):
                raise UnusableStore("the Redis URL may not set decode_responses")
            # An option that redis-py does not know would otherwise fail only at first use.
            client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
            return client
        if scheme in ("redis+sentinel", "rediss+sentinel"):
            return _sentinel(url, options | {"socket_timeout": discovery_timeout})
        if scheme in ("redis+cluster", "rediss+cluster"):
            return _cluster(url, options | {"socket_timeout": discovery_timeout})
    except (ValueError, TypeError):
        # The library's message may quote a piece of the password.
        raise UnusableStore(
            "the Redis URL has a bad host, port or option; percent-encode any / ? # or @ "
            "in a password"
        ) from None
    raise UnusableStore(
        "the Redis URL must start with redis://, rediss://, unix://, redis+sentinel://, "
        "rediss+sentinel://, redis+cluster:// or rediss+cluster://"
    )


def split_stated_policy(url: str) -> tuple[str, str | None]:
    """Returns the URL as redis-py takes it, and the eviction policy that it stated."""
    server, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    policy = options.pop(POLICY_OPTION, None)
    return f"{server}?{urlencode(options)}" if policy else url, policy


async def disconnect(client: Client) -> None:
    await client.aclose()
    if isinstance(client, Redis) and isinstance(client.connection_pool, SentinelConnectionPool):
        await client.connection_pool.sentinel_manager.aclose()


def _sentinel(url: str, options: dict[str, Any]) -> Redis:
    nodes, path, login, query = _split(url, 26379, _TLS_OPTIONS | _SENTINEL_OPTIONS)
    name, _, database = path.partition("/")
    if not name:
        raise UnusableStore("a Sentinel URL ends with the primary's name: host:port/name")
    sentinel_login = {
        option.removeprefix("sentinel_"): query.pop(option, None) for option in _SENTINEL_OPTIONS
    }
    sentinel = Sentinel(nodes, sentinel_kwargs=options | query | sentinel_login)
    options = options | query | login | {"db": int(database or 0), "socket_timeout": None}
    primary: Redis = sentinel.master_for(name, **options)
    return primary


def _cluster(url: str, options: dict[str, Any]) -> RedisCluster:
    nodes, path, login, query = _split(url, 6379, _TLS_OPTIONS)
    if path not in ("", "0"):
        raise UnusableStore("a Cluster URL takes no database number")
    # redis-py would log an outage every second; the link logs it once.
    logging.getLogger("redis.asyncio.cluster").setLevel(logging.CRITICAL)
    return RedisCluster(
        startup_nodes=[ClusterNode(host, port) for host, port in nodes],
        # A shard that is away should not take the others' placements with it.
        require_full_coverage=False,
        # The URL's names still lead to the Cluster after all its nodes have changed address.
        dynamic_startup_nodes=False,
        **options | query | login,
    )


def _split(
    url: str, default_port: int, allowed_options: set[str]
) -> tuple[list[tuple[str, int]], str, dict[str, Any], dict[str, Any]]:
    """Returns the nodes, path, login and options of a URL that names several hosts."""
    scheme, _, rest = url.partition("://")
    authority = rest.split("/")[0].split("?")[0]
    credentials, _, hosts = authority.rpartition("@")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    nodes = [(at.hostname, at.port or default_port) for at in addresses if at.hostname]
    tail = urlsplit(rest.removeprefix(authority))
    query = parse_options(tail.query)
    if len(nodes) < len(addresses) or not query.keys() <= allowed_options:
        raise ValueError
    if scheme.lower().startswith("rediss"):
        query["ssl"] = True
    elif query.keys() & _TLS_OPTIONS:
        raise UnusableStore("TLS options need a URL that starts with rediss+")
    username, _, password = map(unquote, credentials.partition(":"))
    login = {"username": username or None, "password": password or None}
    return nodes, unquote(tail.path.strip("/")), login, query
