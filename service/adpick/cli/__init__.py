"""The `adpick` command."""

import os
from importlib import import_module

import click

# Set before NumPy loads. Its matrix products here are small, and more threads would only spin on
# the cores of other workers and of Redis.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Each command's module, which holds it under the same name.
_MODULES = {
    "serve": "serve",
    "ready": "ready",
    "import": "import_",
    "export": "export",
    "report": "report",
    "log": "log",
    "replay": "replay",
    "demo": "demo",
    "simulate": "simulate",
}


class _LazyCommands(click.Group):
    """Imports only the command that runs, so that a server never loads the plotting stack."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := _MODULES.get(cmd_name)) is None:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), module)
        return command


@click.group(cls=_LazyCommands)
@click.version_option(package_name="adpick")
def main() -> None:
    """Online ad selection by Thompson sampling."""
