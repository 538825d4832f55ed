"""What the commands that call a service have in common."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

from adpick.serving import CannotServe
from adpick_client import AdpickError, AsyncClient, Client
from adpick_client.async_client import DEFAULT_URL
from adpick_tables.rows import FileError

ADMIN_KEY = "ADPICK_ADMIN_KEY"
READ_KEYS = ("ADPICK_READ_KEY", ADMIN_KEY)
_CALL_SECONDS = 120

AnyClient = TypeVar("AnyClient", Client, AsyncClient)
Command = Callable[..., None]

url_option = click.option(
    "--url",
    metavar="URL",
    envvar="ADPICK_URL",
    default=DEFAULT_URL,
    show_envvar=True,
    show_default=True,
    help="The service.",
)


def file_options(command: Command) -> Command:
    """The options that become a `Source`."""
    for option in (
        click.option(
            "--exact-names",
            is_flag=True,
            help="Take names that look like slips, totals or a log's headings for ads.",
        ),
        click.option("--sheet", metavar="NAME", help="In a workbook, the sheet to read."),
        click.option("--encoding", metavar="NAME", help="If the text is not UTF-8 or UTF-16."),
    ):
        command = option(command)
    return command


def key_from(*variables: str) -> str:
    """The first key in these variables, each of which is a list while keys are being rotated."""
    keys = (key.strip() for name in variables for key in os.environ.get(name, "").split(","))
    return next(filter(None, keys), "")


def connect(kind: type[AnyClient], url: str, key: str) -> AnyClient:
    try:
        return kind(url, key=key, timeout=_CALL_SECONDS)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


@contextmanager
def as_click_errors(*key_variables: str) -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An ad's name may be beyond the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except AdpickError as error:
        sends = f" (this command sends {' or '.join(key_variables)})"
        raise click.ClickException(f"{error}{sends * (error.status in (401, 403))}") from None
    except (FileError, CannotServe) as error:
        raise click.ClickException(str(error)) from None
