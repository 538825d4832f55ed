"""`adpick demo`."""

from functools import partial
from typing import Any

import click

from adpick.cli import calling
from adpick.cli.replaying import SHARED_OPTIONS, Options, play_and_report, replay_and_report
from adpick_replay import audiences, site
from adpick_replay.generated import generate_click_file
from adpick_replay.picture import check_writable


@click.command(params=list(SHARED_OPTIONS))
@click.option(
    "--watch",
    is_flag=True,
    help="Print the dashboard's address, replay slowly, and keep serving until Ctrl-C.",
)
@click.option(
    "--audiences",
    "with_audiences",
    is_flag=True,
    help="Play a site's traffic instead: audiences, a strip of three slots and a holdout.",
)
@click.option(
    "--site",
    "with_campaigns",
    is_flag=True,
    help="Play a publisher's traffic instead, in real time: zones, paced campaigns and orders.",
)
@calling.as_click_errors(calling.ADMIN_KEY)
def demo(with_audiences: bool, with_campaigns: bool, **given: Any) -> None:
    """Replay 10,000 generated rounds of ten ads."""
    options = Options(**given)
    if with_audiences and with_campaigns:
        raise click.UsageError("Give --audiences or --site, not both.")
    if (with_audiences or with_campaigns) and options.policy == "thompson":
        raise click.UsageError("--audiences and --site need --policy adaptive.")
    check_writable(options.plot)
    if with_campaigns:
        pages = options.rounds or site.PAGES
        seconds = pages / site.PAGES_PER_SECOND
        options.say(f"The traffic is generated: {pages:,} page views in {seconds:,.0f} seconds.")
        play = partial(site.play_site, pages=pages, seed=options.seed)
        play_and_report("demo", site.ADS, site.SETTINGS, play, options)
    elif with_audiences:
        pages = options.rounds or audiences.PAGES
        options.say(f"The traffic is generated: {pages:,} page views, each with three ads.")
        play = partial(audiences.play_pages, pages=pages, seed=options.seed, slowly=options.watch)
        play_and_report("demo", audiences.ADS, audiences.SETTINGS, play, options)
    else:
        replay_and_report(generate_click_file(options.seed), "demo", options)
