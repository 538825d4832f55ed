"""`adpick export`."""

import click

from adpick.cli import calling
from adpick.transfer import placement_name
from adpick.transfer.document import export_lines
from adpick_client import Client


@click.command()
@click.argument("names", metavar="[PLACEMENT]...", type=placement_name, nargs=-1)
@click.option(
    "--with-counts",
    is_flag=True,
    help="Add what each ad has earned to its prior, and carry "
    "what caps, goals and budgets have used.",
)
@calling.url_option
@calling.as_click_errors(*calling.READ_KEYS)
def export(names: tuple[str, ...], with_counts: bool, url: str) -> None:
    """Print placements as JSON that `adpick import` reads.

    It has the settings, campaigns, ads, terms and priors of each PLACEMENT, or of all of them.
    The key is ADPICK_READ_KEY, or else ADPICK_ADMIN_KEY.
    """
    with calling.connect(Client, url, calling.key_from(*calling.READ_KEYS)) as client:
        chosen = sorted(set(names) or {each["name"] for each in client.list_placements()})
        # Whole or not at all, so that a failure leaves no part of a document.
        click.echo("\n".join(export_lines(client, chosen, with_counts)))
