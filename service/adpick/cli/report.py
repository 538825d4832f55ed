"""`adpick report`."""

import sys
from datetime import date
from typing import get_args

import click

from adpick.cli import calling
from adpick.transfer import placement_name
from adpick.transfer.daily import DAYS_AGO, Day, write_reports
from adpick_client import Client
from adpick_client.messages import Split


def _day(ctx: click.Context, param: click.Parameter, text: str | None) -> Day:
    if text is None or text.lower() in DAYS_AGO:
        return text and text.lower()
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write a date as 2027-01-31, today or yesterday") from None


def _splits(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> str:
    choice = click.Choice(get_args(Split), case_sensitive=False)
    return ",".join(choice.convert(it.strip(), param, ctx) for it in ",".join(given).split(","))


@click.command()
@click.option("--placement", metavar="NAME", type=placement_name, help="[default: every placement]")
@click.option("--from", "start", metavar="DATE", callback=_day, help="The first day.")
@click.option("--to", "end", metavar="DATE", callback=_day, help="The last day.")
@click.option(
    "--by",
    metavar="LIST",
    multiple=True,
    default=["date,ad"],
    show_default=True,
    callback=_splits,
    help=f"What the rows are split by: any of {', '.join(get_args(Split))}.",
)
@calling.url_option
@calling.as_click_errors(*calling.READ_KEYS)
def report(placement: str | None, start: Day, end: Day, by: str, url: str) -> None:
    """Print selections and earnings by day and ad, or as --by says, as CSV.

    A DATE is like 2027-01-31, `today` or `yesterday`, in each placement's own time zone. The key
    is ADPICK_READ_KEY, or else ADPICK_ADMIN_KEY.
    """
    key = calling.key_from(*calling.READ_KEYS)
    with calling.connect(Client, url, key) as client:
        found = (
            [client.get_placement(placement, limit=1)] if placement else client.list_placements()
        )
    in_order = sorted(found, key=lambda each: each["name"])
    write_reports(url, key, in_order, (start, end), by, sys.stdout.buffer)
