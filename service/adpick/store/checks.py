"""Refuses a Redis that would lose, misread or not take the counts."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from redis.asyncio import RedisCluster, SentinelConnectionPool
from redis.asyncio.sentinel import MasterNotFoundError
from redis.exceptions import (
    AuthenticationError,
    BusyLoadingError,
    NoPermissionError,
    NoScriptError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from adpick.errors import UnusableStore
from adpick.store import keys
from adpick.store.transport.connection import (
    POLICY_OPTION,
    Client,
    connect,
    disconnect,
    split_stated_policy,
)
from adpick.store.transport.internals import silent_connection
from adpick.store.transport.refusals import explain

log = logging.getLogger("adpick")

FORMAT_VERSION = 3
_TIMEOUT_SECONDS = 5.0
_LISTEN_SECONDS = 0.5

# The commands that are sent outside any script. Those inside are read from the scripts.
_PLAIN_COMMANDS = {
    *("EXISTS", "GET", "INCR", "SET", "SETNX", "UNLINK"),
    *("SADD", "SMISMEMBER", "SREM", "SSCAN"),
}
# Only the decision log uses these. It can do without INFO, and tries the others when turned on.
_LOG_COMMANDS = {"XADD", "XRANGE", "XTRIM", "INFO"}
_SCRIPT_CALL = re.compile(r"call\w*\(\s*'([A-Z]+)'")
_A_KEY = b"adpick:{default}"
_ACL = "docs/operations.md has an ACL that works"
# What OpenSSL says of a certificate that fails only the strict checks.
_STRICT_TLS = re.compile("Key Identifier|key usage extension|not marked critical")

_Ask = Callable[..., Awaitable[Any]]


def check_format(stored: bytes) -> None:
    """Accepts every format up to this one, since start-up migrates the older ones."""
    if not (stored.isdigit() and 1 <= int(stored) <= FORMAT_VERSION):
        raise UnusableStore(
            f"Redis holds format version {stored.decode(errors='replace')}, and this adpick "
            f"reads up to version {FORMAT_VERSION}; upgrade adpick"
        )


async def check_store(url: str) -> None:
    """Raises UnusableStore unless the service can safely start on `url`."""
    client = connect(url, _TIMEOUT_SECONDS)
    try:
        while True:
            try:
                async with asyncio.timeout(2 * _TIMEOUT_SECONDS):
                    return await _check(client, split_stated_policy(url)[1])
            except BusyLoadingError:
                await asyncio.sleep(0.1)
    except AuthenticationError:
        raise UnusableStore("Redis refused the user name or password in the URL") from None
    except TimeoutError:
        raise UnusableStore("Redis does not answer") from None
    except MasterNotFoundError as error:
        raise UnusableStore(_sentinel_failure(error)) from None
    except (RedisError, RedisClusterException, OSError) as error:
        cause = await _reason_for_hanging_up(client) or error
        raise UnusableStore(f"cannot use Redis: {explain(cause)}{_tls_advice(cause)}") from None
    finally:
        await disconnect(client)


async def _reason_for_hanging_up(client: Client) -> RedisError | None:
    """Redis in protected mode says why and hangs up, so a client that writes may miss it."""
    connection = silent_connection(client)
    try:
        async with asyncio.timeout(_LISTEN_SECONDS):
            await connection.connect()  # type: ignore[no-untyped-call]
            await connection.read_response()
    except (RedisError, OSError) as error:
        # Only an error that Redis itself sent has a code.
        if isinstance(error, RedisError) and error.status_code:
            return error
    finally:
        await connection.disconnect(nowait=True)
    return None


def _sentinel_failure(error: MasterNotFoundError) -> str:
    # redis-py describes each Sentinel that failed at great length, login included.
    summary, _, failures = str(error).partition(" : ")
    if "AuthenticationError" in failures:
        return "a Sentinel refused the login; check sentinel_password in the URL"
    if untrusted := re.search(r"certificate verify failed: [^(]*[^( ]", failures):
        return f"cannot use a Sentinel: {untrusted[0]}{_tls_advice(error)}"
    return f"cannot use Redis: {summary}" + ("; a Sentinel did not answer" if failures else "")


def _tls_advice(error: Exception) -> str:
    if not _STRICT_TLS.search(str(error)):
        return ""
    return "; to relax Python's strict checks, add ssl_exclude_verify_flags=VERIFY_X509_STRICT"


async def _check(client: Client, stated_policy: str | None) -> None:
    primaries: list[_Ask]
    if isinstance(client, RedisCluster):
        await client.initialize()
        primaries = [node.execute_command for node in client.get_primaries()]
        fails_over = True
    else:
        primaries = [client.execute_command]
        fails_over = isinstance(client.connection_pool, SentinelConnectionPool)
        server = await _if_allowed(client.execute_command, "INFO", "server")
        # Valkey names it server_mode.
        mode = server.get("redis_mode") or server.get("server_mode")
        if mode in ("cluster", "sentinel"):
            raise UnusableStore(f"Redis is in {mode} mode, which needs a redis+{mode}:// URL")
    # A proxy in front of shards routes a script by its keys. A Cluster's node may not own them.
    script_keys = () if isinstance(client, RedisCluster) else (_A_KEY,)
    for ask in primaries:
        await _check_permissions(ask, script_keys, fails_over)
        await _check_policy(ask, stated_policy)
    await _warn_of_no_append_only_file(primaries)
    if stored := await client.execute_command("GET", keys.FORMAT):
        check_format(stored)


async def _check_permissions(ask: _Ask, script_keys: Sequence[bytes], fails_over: bool) -> None:
    folder = files("adpick.store") / "scripts"
    sources = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.is_file()}
    needed = _PLAIN_COMMANDS.union(*map(_SCRIPT_CALL.findall, sources.values())) - _LOG_COMMANDS
    if fails_over:
        # Run for real, since a hosted server may lack the command whatever the ACL says.
        await ask("INFO", "replication")
        needed.add("WAIT")
    routing = (len(script_keys), *script_keys)
    try:
        # Redis looks at the user's rights before it looks for the script.
        with suppress(NoScriptError):
            await ask("EVALSHA", "0" * 40, *routing)
        script = sources["forbidden_commands.lua"]
        forbidden = await ask("EVAL", script, *routing, _A_KEY, *sorted(needed))
    except NoPermissionError as error:
        raise UnusableStore(
            f"the Redis user may not run scripts on the keys adpick:*: {error}; {_ACL}"
        ) from None
    if forbidden:
        names = b", ".join(forbidden).decode()
        raise UnusableStore(f"the Redis user may not run {names} on the keys adpick:*; {_ACL}")


async def _check_policy(ask: _Ask, stated_policy: str | None) -> None:
    policy = (
        (await _if_allowed(ask, "INFO", "memory")).get("maxmemory_policy")
        or (await _if_allowed(ask, "CONFIG GET", "maxmemory-policy")).get("maxmemory-policy")
        or stated_policy
    )
    if policy is None:
        raise UnusableStore(
            "Redis does not tell its maxmemory-policy, and any but noeviction can evict counts and "
            f"duplicate marks; set it to noeviction, then add {POLICY_OPTION}=noeviction to the "
            "options of the Redis URL"
        )
    if policy != "noeviction":
        raise UnusableStore(
            f"Redis has maxmemory-policy {policy}, which can evict counts and duplicate "
            "marks; set maxmemory-policy to noeviction"
        )


async def _warn_of_no_append_only_file(primaries: Sequence[_Ask]) -> None:
    """No reason to refuse: some hosted services offer none, and keep the data in other ways."""
    states = [await _if_allowed(ask, "INFO", "persistence") for ask in primaries]
    if any(state.get("aof_enabled") == 0 for state in states):
        log.warning(
            "Redis has appendonly no. If a primary restarts, it loses every reward since its last "
            "snapshot, and its replicas then lose them too. Set appendonly yes on every node"
        )


async def _if_allowed(ask: _Ask, *words: str) -> dict[str, Any]:
    """Hosted services often disable CONFIG, and some disable INFO."""
    try:
        return dict(await ask(*words))
    except ResponseError:
        return {}
