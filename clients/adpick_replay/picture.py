"""The histogram of selections as a picture file."""

import os
from pathlib import Path

from click import ClickException

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def check_writable(path: Path) -> None:
    """Raises now what saving would raise later, and leaves the path as it was."""
    _format_of(path)
    existed = os.path.lexists(path)
    try:
        path.open("ab").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from None


def save_histogram(selections: dict[str, int], path: Path) -> None:
    # Slow to load, so a faulty file is refused without waiting for them.
    from matplotlib import style

    from adpick_replay.drawing import draw_histogram

    # The user's matplotlibrc could otherwise hand ad names to TeX.
    with style.context("default"):
        try:
            draw_histogram(selections).savefig(path, format=_format_of(path), bbox_inches="tight")
        except OSError as error:
            raise _cannot_write(path, error) from None


def _format_of(path: Path) -> str:
    extension = path.suffix.lower().removeprefix(".") or "png"
    if extension not in _FORMATS:
        raise ClickException(f"the picture's name must end in .png, .svg, .pdf or .jpg, not {path}")
    return extension


def _cannot_write(path: Path, error: OSError) -> ClickException:
    return ClickException(
        f"cannot write the picture to {path}: {error.strerror}; choose another path with --plot"
    )
