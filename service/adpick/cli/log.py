"""`adpick log`."""

import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Never

import click
from tqdm import tqdm

from adpick.cli import calling
from adpick.transfer import placement_name
from adpick.transfer.log_folder import LogFolder
from adpick.transfer.log_formats import FORMATS
from adpick_client import AdpickError, Client, Unavailable

PAUSE_SECONDS = 1.0


@click.command()
@click.option(
    "--placement", metavar="NAME", type=placement_name, default="default", show_default=True
)
@click.option(
    "--out",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="It is made if need be.",
)
@click.option("--follow", is_flag=True, help="Go on writing new events, until stopped.")
@click.option("--format", "suffix", type=click.Choice(FORMATS), default="jsonl", show_default=True)
@click.option(
    "--every",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=5,
    show_default=True,
    help="How often to finish a file.",
)
@calling.url_option
@calling.as_click_errors(*calling.READ_KEYS)
def log(placement: str, out: Path, follow: bool, suffix: str, every: float, url: str) -> None:
    """Write a placement's decision log to files.

    Run again, it goes on where it stopped, and writes no event twice. It exits with status 1 if
    the log dropped events before it could read them. The key is ADPICK_READ_KEY, or else
    ADPICK_ADMIN_KEY.
    """
    try:
        with (
            calling.connect(Client, url, calling.key_from(*calling.READ_KEYS)) as client,
            LogFolder.opened(out, placement, FORMATS[suffix]()) as folder,
            tqdm(desc=placement, unit=" events", disable=None, leave=False) as progress,
        ):
            copier = Copier(client, placement, folder, every, progress)
            if follow:
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                with suppress(KeyboardInterrupt):
                    copier.follow()
            else:
                copier.catch_up()
            missed = folder.take_missed()
    except OSError as error:
        raise click.ClickException(f"cannot write to {out}: {error.strerror or error}") from None
    click.echo(f"Wrote {copier.events:,} events to {out}", err=True)
    if missed:
        raise click.ClickException(
            f"{missed:,} events were dropped before they were read; "
            "raise log_megabytes, or read more often"
        )


@dataclass
class Copier:
    client: Client
    placement: str
    folder: LogFolder
    every: float
    progress: "tqdm[Never]"
    events: int = 0
    _trouble: str = ""

    def catch_up(self) -> None:
        """Copies what the log holds now."""
        for page in self.client.iter_log(self.placement, after=self.folder.cursor):
            self.folder.add(page)
            self.folder.save_if_older(self.every)
            self.events += len(page["events"])
            self.progress.total = self.events + page["remaining"]
            self.progress.update(len(page["events"]))
            if page["missed"]:
                self._tell(f"Missed {page['missed']:,} events")
            self._tell("" if page["enabled"] else "The log is off; set log_megabytes to turn it on")

    def follow(self) -> None:
        while True:
            try:
                self.catch_up()
            except AdpickError as error:
                # A placement that has been read before may be about to be made anew.
                may_return = error.status == 404 and self.folder.cursor
                if not (isinstance(error, Unavailable) or may_return):
                    raise
                self._tell(f"Trying again: {error}")
                self.folder.save()
            time.sleep(PAUSE_SECONDS)

    def _tell(self, trouble: str) -> None:
        """Once, for as long as it lasts."""
        if trouble and trouble != self._trouble:
            self.progress.write(trouble, sys.stderr)
        self._trouble = trouble
