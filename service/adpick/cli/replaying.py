"""What `adpick replay` and `adpick demo` have in common."""

import json
import math
import secrets
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import click
import uvloop

from adpick.cli import calling
from adpick.serving.throwaway import throwaway_service
from adpick.transfer.placements import Wanted, in_parts
from adpick_client import AsyncClient
from adpick_client.messages import PlacementSettings, Policy
from adpick_replay.picture import save_histogram
from adpick_replay.recording import Recording
from adpick_replay.report import Printout, report_on
from adpick_replay.rounds import play_rounds

SHARED_OPTIONS = (
    click.Option(
        ["--url"],
        metavar="URL",
        help=f"Work in a new placement of this service, sending {calling.ADMIN_KEY}. "
        "Without it, a throwaway service is started.",
    ),
    click.Option(
        ["--seed"], type=click.IntRange(min=0), metavar="N", help="One seed gives one result."
    ),
    click.Option(
        ["--rounds"], type=click.IntRange(min=1), metavar="N", help="Stop after N rounds."
    ),
    click.Option(
        ["--policy"],
        type=click.Choice(get_args(Policy)),
        help="How the service selects.  [default: thompson]",
    ),
    click.Option(
        ["--plot"],
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        default="histogram.png",
        show_default=True,
        help="Where to write the picture.",
    ),
    click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object."),
)

# Sends traffic to the placement that is named, and returns the result.
Play = Callable[[AsyncClient, str], Awaitable[Printout]]


@dataclass(frozen=True)
class Options:
    url: str | None
    seed: int | None
    rounds: int | None
    policy: Policy | None
    plot: Path
    as_json: bool
    watch: bool = False

    def say(self, message: str) -> None:
        click.echo(message, err=self.as_json)


def replay_and_report(recording: Recording, name: str, options: Options) -> None:
    for note in recording.notes:
        options.say(note)
    attributes = recording.context.attributes
    zones = list(dict.fromkeys(filter(None, recording.context.zones)))
    policy = options.policy or ("adaptive" if attributes or zones else "thompson")
    settings: PlacementSettings = {"policy": policy, "context": attributes, "zones": zones}

    async def play(client: AsyncClient, placement: str) -> Printout:
        pace = _watchable if options.watch else None
        played = await play_rounds(client, placement, recording, options.rounds, pace)
        if options.rounds is not None and played.rounds < options.rounds:
            options.say(f"The data ended after {played.rounds:,} of the {options.rounds:,} rounds.")
        return report_on(recording, played)

    play_and_report(name, recording.ads, settings, play, options)


def play_and_report(
    name: str, ads: list[str], settings: PlacementSettings, play: Play, options: Options
) -> None:
    throwaway = options.url is None
    placement = name if throwaway else f"{name}-{secrets.token_hex(6)}"
    service = throwaway_service(options.seed) if options.url is None else nullcontext(options.url)
    # Ctrl-C is how watching ends, at any point.
    with suppress(KeyboardInterrupt) if options.watch else nullcontext(), service as url:
        key = "" if throwaway else calling.key_from(calling.ADMIN_KEY)

        async def run() -> Printout:
            async with calling.connect(AsyncClient, url, key) as client:
                for part in in_parts(Wanted(placement, settings, [{"id": ad} for ad in ads])):
                    await client.put_placement(placement, ads=part.ads, **part.settings)
                if options.watch or not throwaway:
                    options.say(f"Watch it at {url.rstrip('/')}/?placement={placement}")
                return await play(client, placement)

        printout = uvloop.run(run())
        click.echo(json.dumps(printout.fields) if options.as_json else printout.text)
        save_histogram(printout.played.selections, options.plot)
        options.say(f"Wrote {click.format_filename(options.plot)}")
        if options.watch and throwaway:
            options.say("Still serving. Press Ctrl-C to stop.")
            threading.Event().wait()


def _watchable(row: int) -> float:
    """Starts slowly, since the curves narrow with the square root of the rounds."""
    return 1.2 * math.sqrt(row)
