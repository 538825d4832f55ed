"""`adpick serve`."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import click
import platformdirs

from adpick.errors import UnusableStore
from adpick.serving import CannotServe
from adpick.serving.address import Address, url_of
from adpick.serving.child_redis import durable_redis
from adpick.serving.process import exit_cleanly_on_signals, log_to_stderr
from adpick.serving.workers import run_workers
from adpick.settings import Settings
from adpick.store import check_store

log = logging.getLogger(__name__)

Command = TypeVar("Command", bound=Callable[..., None])


def _variable(flag: str) -> str:
    return "ADPICK_" + flag.removeprefix("--").replace("-", "_").upper()


class _PortOption(click.Option):
    """Kubernetes sets ADPICK_PORT=tcp://… in every pod once a Service is named adpick."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        return None if value and value.startswith(("tcp://", "udp://", "sctp://")) else value


def _option(flag: str, **attributes: Any) -> Callable[[Command], Command]:
    return click.option(
        flag, envvar=_variable(flag), show_envvar=True, show_default=True, **attributes
    )


@click.command()
@_option("--host", default="127.0.0.1", help="Address to listen on.")
@_option(
    "--port",
    cls=_PortOption,
    type=click.IntRange(0, 65535),
    default=8000,
    help="0 picks a free port.",
)
@_option("--workers", type=click.IntRange(min=1), default=1, help="Worker processes.")
@_option(
    "--redis-url",
    metavar="URL",
    help="Use a running Redis: redis://, rediss://, unix://, redis+sentinel:// or "
    "redis+cluster://.",
)
@_option(
    "--data-dir",
    metavar="DIR",
    help="Start a Redis that keeps its data here. The default, in your user data folder.",
)
@_option("--in-memory", is_flag=True, help="Need no Redis, and forget everything on exit.")
@_option(
    "--redis-deadline-ms",
    type=click.IntRange(1, 3_600_000),
    default=Settings.redis_deadline_ms,
    help="How long Redis may stay silent before /select answers without it.",
)
@_option(
    "--keep-alive-seconds",
    type=click.IntRange(1, 86_400),
    default=Settings.keep_alive_seconds,
    help="How long an idle connection stays open. Keep it above your load balancer's.",
)
@_option("--seed", type=click.IntRange(min=0), help="Make the draws repeatable.")
@_option("--no-auth", is_flag=True, help="Allow a non-loopback address without keys.")
@_option(
    "--allowed-host",
    metavar="NAME",
    multiple=True,
    help="A name, besides localhost, that a service without keys answers to. May be repeated.",
)
def serve(
    host: str,
    port: int,
    workers: int,
    redis_url: str | None,
    data_dir: str | None,
    in_memory: bool,
    no_auth: bool,
    allowed_host: tuple[str, ...],
    **fields_of_settings: Any,
) -> None:
    """Run the ad-selection service.

    Keys come from ADPICK_API_KEY (select, reward, metrics), ADPICK_READ_KEY (every GET) and
    ADPICK_ADMIN_KEY (everything). Each takes a comma-separated list.
    """
    _check_store_options(redis_url, data_dir, in_memory, workers)
    api_keys = _split_commas(os.environ.get("ADPICK_API_KEY", ""))
    admin_keys = _split_commas(os.environ.get("ADPICK_ADMIN_KEY", ""))
    read_keys = _split_commas(os.environ.get("ADPICK_READ_KEY", ""))
    exit_cleanly_on_signals()
    log_to_stderr()
    try:
        address = Address.resolve(host, port)
        if not (address.ip.is_loopback or api_keys or admin_keys or read_keys or no_auth):
            raise CannotServe(
                f"Other machines can reach {host}, and no keys are set. Set ADPICK_API_KEY and "
                "ADPICK_ADMIN_KEY, or pass --no-auth to let anyone in."
            )
        store = nullcontext() if in_memory else _checked_redis(redis_url, data_dir)
        with address.listen() as listener, store as store_url:
            settings = Settings(
                redis_url=store_url,
                api_keys=api_keys,
                admin_keys=admin_keys,
                read_keys=read_keys,
                allowed_hosts=_split_commas(",".join(allowed_host)),
                **fields_of_settings,
            )
            if in_memory:
                log.warning("Counts are kept in memory and will be lost on exit")
            log.info("Serving on %s", url_of(listener))
            run_workers(settings, listener, workers)
    except (CannotServe, UnusableStore) as error:
        raise click.ClickException(str(error)) from None


def _check_store_options(
    redis_url: str | None, data_dir: str | None, in_memory: bool, workers: int
) -> None:
    given = {
        "--redis-url": redis_url is not None,
        "--data-dir": data_dir is not None,
        "--in-memory": in_memory,
    }
    stores = [f"{flag} ({_variable(flag)})" for flag, is_given in given.items() if is_given]
    if len(stores) > 1:
        raise click.UsageError(f"Choose one store, not {' and '.join(stores)}.")
    if "" in (redis_url, data_dir):
        raise click.UsageError(f"{stores[0]} is empty.")
    if in_memory and workers > 1:
        raise click.UsageError("--in-memory runs one worker, since workers share counts by Redis.")


@contextmanager
def _checked_redis(redis_url: str | None, data_dir: str | None) -> Iterator[str]:
    folder = Path(data_dir or platformdirs.user_data_dir("adpick")).absolute()
    with nullcontext(redis_url) if redis_url else durable_redis(folder) as url:
        asyncio.run(check_store(url))
        yield url


def _split_commas(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())
