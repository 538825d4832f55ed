"""The `adpick` command."""

import os
from importlib import import_module
from keyword import iskeyword

import click

from adpick import collector

# Set before NumPy loads. Its matrix products here are small, and more threads would only spin on
# the cores of other workers and of Redis.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Each is in a module of its own name, and under that name there.
_COMMANDS = {
    "serve": "Run the ad-selection service.",
    "ready": "Check that the service is ready.",
    "import": "Load ads and their history from a report or an export.",
    "export": "Print placements as JSON that `adpick import` reads.",
    "report": "Print selections and earnings as CSV.",
    "log": "Write a placement's decision log to files.",
    "replay": "Replay recorded clicks and draw what was selected.",
    "demo": "Play generated traffic, and show what is learnt.",
    "simulate": "Compare policies in a simulated world.",
}


class _LazyCommands(click.Group):
    """Imports only the command that runs, so that a server never loads the plotting stack."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = cmd_name + "_" * iskeyword(cmd_name)
        with collector.loading():
            command: click.Command = getattr(import_module(f"{__name__}.{module}"), module)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_LazyCommands)
@click.version_option(package_name="adpick")
def main() -> None:
    """Online ad selection by Thompson sampling."""
