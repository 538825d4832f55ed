"""`adpick replay`."""

from pathlib import Path
from typing import Any

import click

from adpick import limits
from adpick.cli import calling
from adpick.cli.replaying import SHARED_OPTIONS, Options, replay_and_report
from adpick_replay.click_file import read_click_file
from adpick_replay.impression_log import read_impression_log
from adpick_replay.picture import check_writable
from adpick_tables.sources import Source


@click.command(params=list(SHARED_OPTIONS))
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--ad-column", metavar="NAME", help="In a log, the column of the ad that was shown.")
@click.option("--reward-column", metavar="NAME", help="In a log, the column of 0s and 1s.")
@click.option(
    "--context-column",
    "context",
    metavar="NAME",
    multiple=True,
    help="A column that describes the visitor; repeat it for several. Implies --policy adaptive.",
)
@click.option(
    "--zone-column",
    "zone",
    metavar="NAME",
    help="The column of each row's zone. The policy is then adaptive, unless --policy is given.",
)
@calling.file_options
@calling.as_click_errors(calling.ADMIN_KEY)
def replay(
    file: Path,
    ad_column: str | None,
    reward_column: str | None,
    context: tuple[str, ...],
    zone: str | None,
    encoding: str | None,
    sheet: str | None,
    exact_names: bool,
    **shared: Any,
) -> None:
    """Replay recorded clicks and draw what was selected.

    FILE (CSV or .xlsx, gzipped or not) has a row for each round and a 0/1 column for each ad. With
    --ad-column and --reward-column it is a log with a row for each ad shown, chosen uniformly at
    random.
    """
    if (ad_column is None) != (reward_column is None):
        raise click.UsageError("--ad-column and --reward-column must be given together.")
    if ad_column is not None and ad_column == reward_column:
        raise click.UsageError("--ad-column and --reward-column must name different columns.")
    if len(context) > limits.ATTRIBUTES:
        raise click.UsageError(f"--context-column may be given {limits.ATTRIBUTES} times at most.")
    options = Options(**shared)
    if context and options.policy == "thompson":
        raise click.UsageError("--context-column needs --policy adaptive.")
    check_writable(options.plot)
    if options.plot.exists() and options.plot.samefile(file):
        raise click.UsageError("--plot names the file that is being replayed.")
    source = Source(file, encoding, sheet, exact_names)
    recording = (
        read_click_file(source, context, zone)
        if ad_column is None or reward_column is None
        else read_impression_log(source, ad_column, reward_column, context, zone)
    )
    if options.url is not None and options.seed is not None:
        click.echo("--seed has no effect with --url: that service makes its own draws.", err=True)
    replay_and_report(recording, "replay", options)
