"""The client for ordinary programs: the same calls, over blocking sockets."""

import functools
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from adpick_client.async_client import DEFAULT_CONNECTIONS, DEFAULT_TIMEOUT, DEFAULT_URL, Calls
from adpick_client.blocking_sender import BlockingSender
from adpick_client.endpoint import Endpoint

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _finished(coroutine: Coroutine[Any, Any, _R]) -> _R:
    """With a blocking sender a coroutine never suspends, so its first step runs it to the end."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(_R, end.value)
    raise AssertionError("a blocking call was suspended")


def _blocking(
    method: Callable[Concatenate[Calls, _P], Coroutine[Any, Any, _R]],
) -> Callable[Concatenate["Client", _P], _R]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return _finished(method(self._calls, *args, **kwargs))

    return call


def _blocking_iterator(
    method: Callable[Concatenate[Calls, _P], AsyncGenerator[_R, None]],
) -> Callable[Concatenate["Client", _P], Iterator[_R]]:
    @functools.wraps(method)
    def iterate(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> Iterator[_R]:
        items = method(self._calls, *args, **kwargs)
        with suppress(StopAsyncIteration):
            while True:
                yield _finished(anext(items))

    return iterate


class Client:
    """A pool of connections to one service. Threads may share it, and it survives a fork.

    `timeout` is the seconds that a whole call may take: the wait for a connection, every
    attempt and the pauses between them. Each call may override it.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        key: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        max_connections: int = DEFAULT_CONNECTIONS,
    ) -> None:
        sender = BlockingSender(Endpoint(url, key, max_connections))
        self._calls = Calls(sender, timeout)
        self._close = weakref.finalize(self, sender.close)
        # A program may still report clicks from its own exit handlers.
        self._close.atexit = False

    select = _blocking(Calls.select)
    select_batch = _blocking(Calls.select_batch)
    reward = _blocking(Calls.reward)
    withdraw = _blocking(Calls.withdraw)
    void = _blocking(Calls.void)
    convert = _blocking(Calls.convert)
    reward_ad = _blocking(Calls.reward_ad)
    reward_batch = _blocking(Calls.reward_batch)
    put_placement = _blocking(Calls.put_placement)
    reset_placement = _blocking(Calls.reset_placement)
    delete_placement = _blocking(Calls.delete_placement)
    put_ad = _blocking(Calls.put_ad)
    delete_ad = _blocking(Calls.delete_ad)
    put_campaign = _blocking(Calls.put_campaign)
    delete_campaign = _blocking(Calls.delete_campaign)
    list_campaigns = _blocking(Calls.list_campaigns)
    list_placements = _blocking(Calls.list_placements)
    get_placement = _blocking(Calls.get_placement)
    get_context = _blocking(Calls.get_context)
    get_lift = _blocking(Calls.get_lift)
    get_report = _blocking(Calls.get_report)
    get_report_csv = _blocking(Calls.get_report_csv)
    get_log = _blocking(Calls.get_log)
    iter_log = _blocking_iterator(Calls.iter_log)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
