"""Keeps Python's garbage collector from scanning what will last, or soon be freed anyway."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For imports, which make many objects that last.

    The collector rests meanwhile, and from then on passes over all that the process holds by then.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def pace_for_requests() -> None:
    """Requests make many short-lived objects and few cycles.

    At its default pace the collector scans those in flight over and over. The middle generation
    is emptied often, so that no one scan of it holds up requests.
    """
    gc.set_threshold(20_000, 1, 60)
