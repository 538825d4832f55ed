"""`adpick import`."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import click

from adpick.cli import calling
from adpick.definitions import PlacementSettings
from adpick.transfer import TransferError, placement_name
from adpick.transfer.document import is_document, read_document
from adpick.transfer.layout import Layout
from adpick.transfer.placements import Plan, Wanted, carry_out, plan_for
from adpick.transfer.totals import ImportedReport, read_totals
from adpick_client import Client
from adpick_client.messages import Ad, Policy
from adpick_replay.terminal import escaped
from adpick_tables.names import loosely
from adpick_tables.sources import Source, open_bytes, start_of

_LISTED_ADS = 10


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
            click.echo("\n".join(_describe(plan, report.row_counts if report else {}, dry_run)))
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
    raise TransferError(f"the file has {len(everything)} placements, and none is {placement!r}")


def _check_new_spellings(plan: Plan) -> None:
    """A slip in a name would start a new ad, which the ad server does not know."""
    known = {ad["id"] for ad in plan.present["ads"]} if plan.present and plan.new_ads else set()
    named = [ad["id"] for ad in plan.wanted.ads]
    unnamed = {loosely(ad): ad for ad in known.difference(named)}
    for ad in named if unnamed else ():
        if ad not in known and (twin := unnamed.get(loosely(ad))):
            raise TransferError(
                f"{ad!r} looks like another spelling of {twin!r}, which {plan.wanted.name} has. "
                "Spell them alike; or pass --exact-names if they are two ads"
            )


def _check_not_counted(plan: Plan, report: ImportedReport) -> None:
    name, ads = plan.wanted.name, plan.present["ads"] if plan.present else []
    served = {ad["id"] for ad in ads if ad["selections"]}
    if name in report.placements and not served.isdisjoint(report.row_counts):
        raise TransferError(
            f"the file is a report of {name}, which has counts of its own for these ads, so they "
            "would count twice. Name another placement with --placement"
        )


def _describe(plan: Plan, row_counts: dict[str, int], in_full: bool) -> Iterator[str]:
    wanted = plan.wanted
    action = "Update" if plan.present else "Create"
    pausing = f", pause {len(plan.to_pause):,}" if plan.to_pause else ""
    yield (
        f"{action} placement {wanted.name}: add {_counted(plan.new_ads, 'ad')}, "
        f"update {len(wanted.ads) - plan.new_ads:,}{pausing}."
    )
    present = dict(plan.present or asdict(PlacementSettings()))
    settings = {name: _in_words(value) for name, value in wanted.settings.items()}
    changes = [f"{name} {new}" for name, new in settings.items() if _in_words(present[name]) != new]
    if changes:
        yield f"  Set {'; '.join(changes)}."
    known = {ad["id"] for ad in plan.present["ads"]} if plan.present else set()
    ads = sorted(wanted.ads, key=lambda ad: ad["id"] in known)
    for ad in ads if in_full else ads[:_LISTED_ADS]:
        rows = row_counts.get(ad["id"], 1) if "prior" in ad else 1
        is_new = bool(known) and ad["id"] not in known
        yield f"  {_describe_ad(ad)}{f', from {rows:,} rows' * (rows > 1)}{', new' * is_new}"
    if len(ads) > _LISTED_ADS:
        if not in_full:
            yield f"  and {len(ads) - _LISTED_ADS:,} more, which --dry-run lists"
        clicks, impressions = map(sum, zip(*map(_history, ads), strict=True))
        if impressions:
            yield f"  In all, {_of(clicks, impressions)}"


def _in_words(setting: object) -> str:
    if isinstance(setting, list | tuple):
        return ", ".join(setting) or "none"
    return "none" if setting is None else str(setting).removesuffix(".0")


def _describe_ad(ad: Ad) -> str:
    history = f": {_of(*_history(ad))}" if "prior" in ad else ""
    bid = f", bid {ad['bid']:g}" if ad.get("bid") else ""
    return f"{escaped(ad['id'])}{history}{bid}"


def _history(ad: Ad) -> tuple[float, float]:
    """Clicks and impressions, from either form of prior."""
    prior: dict[str, Any] = dict(ad.get("prior") or {})
    clicks = prior.get("clicks", prior.get("successes", 0))
    return clicks, prior.get("impressions", clicks + prior.get("failures", 0))


def _of(clicks: float, impressions: float) -> str:
    if not impressions:
        return "no prior"
    rate = clicks / impressions
    return f"{_counted(clicks, 'click')} of {_counted(impressions, 'impression')} ({rate:.2%})"


def _counted(number: float, noun: str) -> str:
    return f"{round(number, 2):,.15g} {noun}{'s' * (number != 1)}"
