"""`adpick import`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from adpick.cli import calling
from adpick.cli.import_preview import describe
from adpick.transfer import placement_name
from adpick.transfer.document import is_document, read_document
from adpick.transfer.layout import Layout
from adpick.transfer.placements import Plan, Wanted, carry_out, keep_other_labels, plan_for
from adpick.transfer.totals import ImportedReport, read_totals
from adpick_client import Client
from adpick_client.messages import Policy
from adpick_tables.names import loosely
from adpick_tables.sources import Source, open_bytes, start_of


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--placement",
    metavar="NAME",
    type=placement_name,
    help="Where the ads go.  [default: `default`, or the names in an export]",
)
@click.option(
    "--ad-column",
    "ad",
    metavar="NAME",
    multiple=True,
    help="The column of the ads' ids. Repeat it to join several.",
)
@click.option("--impressions-column", "impressions", metavar="NAME", help="That of impressions.")
@click.option("--clicks-column", "clicks", metavar="NAME", help="That of clicks.")
@click.option("--bid-column", "bid", metavar="NAME", help="Set each ad's bid from this column.")
@click.option(
    "--label-column",
    "labels",
    metavar="[KEY=]NAME",
    multiple=True,
    help="Give each ad a label from this column; repeat it for several. An ad's rows must agree.",
)
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="If the file does not show it.")
@calling.file_options
@click.option("--policy", type=click.Choice(get_args(Policy)), help="Set the placement's policy.")
@click.option(
    "--pause-others", is_flag=True, help="Run the file's ads, and pause the placement's others."
)
@click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
@calling.url_option
@calling.as_click_errors(calling.ADMIN_KEY)
def import_(
    file: Path,
    placement: str | None,
    encoding: str | None,
    sheet: str | None,
    exact_names: bool,
    policy: Policy | None,
    pause_others: bool,
    dry_run: bool,
    url: str,
    **layout: Any,
) -> None:
    """Load ads and their history from a report or an export.

    FILE is a report of impressions and clicks (CSV or .xlsx, gzipped or not), a list of ads, or
    what `adpick export` printed. An ad's rows are added up and replace its prior, so importing a
    file twice changes nothing. The key is ADPICK_ADMIN_KEY.
    """
    source = Source(file, encoding, sheet, exact_names)
    everything, report = _read(source, Layout(**layout), placement)
    for wanted in everything:
        if policy is not None:
            wanted.settings["policy"] = policy
        for ad in wanted.ads if pause_others else ():
            ad.setdefault("status", "active")
    with calling.connect(Client, url, calling.key_from(calling.ADMIN_KEY)) as client:
        plans = [plan_for(client, wanted, pause_others) for wanted in everything]
        for plan in plans:
            if not exact_names:
                _check_new_spellings(plan)
            if report:
                _check_not_counted(plan, report)
                keep_other_labels(plan)
            click.echo("\n".join(describe(plan, report.row_counts if report else {}, dry_run)))
        for plan in [] if dry_run else plans:
            carry_out(client, plan)
    click.echo("This was a dry run: nothing was changed." if dry_run else "Done.")


def _read(
    source: Source, layout: Layout, placement: str | None
) -> tuple[list[Wanted], ImportedReport | None]:
    with open_bytes(source.path) as file:
        if not is_document(start_of(file)):
            totals = read_totals(file, source, layout)
            click.echo("\n".join(totals.notes))
            return [Wanted(placement or "default", {}, totals.ads)], totals
        if layout != Layout():
            raise click.UsageError("The options for columns are for reports, not for an export.")
        return _chosen(read_document(file), placement), None


def _chosen(everything: list[Wanted], placement: str | None) -> list[Wanted]:
    if placement is None:
        return everything
    if len(everything) == 1:
        return [replace(everything[0], name=placement)]
    if chosen := [wanted for wanted in everything if wanted.name == placement]:
        return chosen
    raise click.ClickException(
        f"the file has {len(everything)} placements, and none is {placement!r}"
    )


def _check_new_spellings(plan: Plan) -> None:
    """A slip in a name would start a new ad, which the ad server does not know."""
    named = [ad["id"] for ad in plan.wanted.ads]
    unnamed = {loosely(ad): ad for ad in plan.known.keys() - named}
    for ad in named if unnamed else ():
        if ad not in plan.known and (twin := unnamed.get(loosely(ad))):
            raise click.ClickException(
                f"{ad!r} looks like another spelling of {twin!r}, which {plan.wanted.name} has. "
                "Spell them alike; or pass --exact-names if they are two ads"
            )


def _check_not_counted(plan: Plan, report: ImportedReport) -> None:
    name = plan.wanted.name
    served = {ad["id"] for ad in plan.known.values() if ad["selections"]}
    if name in report.placements and not served.isdisjoint(report.row_counts):
        raise click.ClickException(
            f"the file is a report of {name}, which has counts of its own for these ads, so they "
            "would count twice. Name another placement with --placement"
        )
