"""Finds a scenario by its name, or reads it from a TOML file."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from adpick.errors import Invalid
from adpick.simulation.built_in import NAMED
from adpick.simulation.sales.spec import Sale
from adpick.simulation.scenario import Scenario

MAX_FILE_BYTES = 4 * 1024 * 1024


def load(name: str) -> Scenario | Sale:
    """Returns the built-in scenario of that name, or else the one in the file of that name."""
    if name in NAMED:
        return NAMED[name]
    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise Invalid(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        table = tomllib.loads(data.decode("utf-8-sig"))
        kind = Sale if table.keys() & {"campaigns", "traffic"} else Scenario
        return kind.model_validate(table)
    except FileNotFoundError:
        raise Invalid(
            f"{name} is neither a file nor a built-in scenario ({', '.join(NAMED)})"
        ) from None
    except OSError as error:
        raise Invalid(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 text, which TOML requires") from None
    except ValidationError as error:
        raise Invalid(f"{name}: {_first_fault(error)}") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{name} is not valid TOML: {error}") from None


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = " ".join(f"item {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
    if fault["type"] == "unknown_key":
        return " ".join(filter(None, ("unknown key", place, fault["msg"])))
    if fault["type"] == "missing":
        return f"{place} is missing"
    message = fault["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    if fault["type"] in ("model_type", "dict_type"):
        message = "Input should be a table"
    if isinstance(fault["input"], int | float | str):
        message += f" (found {fault['input']!r:.40})"
    return f"{place}: {message}" if place else message
