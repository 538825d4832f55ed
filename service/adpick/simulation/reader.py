"""Finds a scenario by its name, or reads it from a TOML file."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from adpick.simulation.built_in import BUILT_IN
from adpick.simulation.sales.built_in import BUILT_IN_SALES
from adpick.simulation.sales.spec import AdSpec, CampaignSpec, Change, Sale
from adpick.simulation.scenario import (
    AttributeSpec,
    ConversionsSpec,
    Dip,
    LabelSpec,
    Launch,
    Pair,
    PriorSpec,
    RobotSpec,
    Scenario,
    Trouble,
    WearOut,
    ZonesSpec,
)

MAX_FILE_BYTES = 4 * 1024 * 1024
NAMED: dict[str, Scenario | Sale] = {**BUILT_IN, **BUILT_IN_SALES}

_TABLES: dict[str, type[BaseModel]] = {
    "ads": AdSpec,
    "campaigns": CampaignSpec,
    "changes": Change,
    "context": AttributeSpec,
    "conversions": ConversionsSpec,
    "dip": Dip,
    "labels": LabelSpec,
    "launch": Launch,
    "pairs": Pair,
    "priors": PriorSpec,
    "robot": RobotSpec,
    "trouble": Trouble,
    "wear_out": WearOut,
    "zones": ZonesSpec,
}


class ScenarioError(Exception):
    """A scenario cannot be used. The message says why."""


def load(name: str) -> Scenario | Sale:
    """Returns the built-in scenario of that name, or else the one in the file of that name."""
    if name in NAMED:
        return NAMED[name]
    try:
        with Path(name).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ScenarioError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        table = tomllib.loads(data.decode("utf-8-sig"))
        kind = Sale if table.keys() & {"campaigns", "traffic"} else Scenario
        return kind.model_validate(table)
    except FileNotFoundError:
        raise ScenarioError(
            f"{name} is neither a file nor a built-in scenario ({', '.join(NAMED)})"
        ) from None
    except OSError as error:
        raise ScenarioError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ScenarioError(f"{name} is not UTF-8 text, which TOML requires") from None
    except ValidationError as error:
        raise ScenarioError(f"{name}: {_first_fault(error, kind)}") from None
    except (ValueError, RecursionError) as error:
        raise ScenarioError(f"{name} is not valid TOML: {error}") from None


def _first_fault(error: ValidationError, kind: type[BaseModel]) -> str:
    # A misspelt key also shows up as a missing one, and is the more useful of the two to name.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = " ".join(f"item {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        # Names of tables alternate with those of their items.
        tables = fault["loc"][:-1:2]
        keys = (_TABLES[str(tables[-1])] if tables else kind).model_fields
        return f"unknown key {place} (the keys are {', '.join(keys)})"
    if fault["type"] == "missing":
        return f"{place} is missing"
    message = fault["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    if fault["type"] in ("model_type", "dict_type"):
        message = "Input should be a table"
    if isinstance(fault["input"], int | float | str):
        message += f" (found {fault['input']!r:.40})"
    return f"{place}: {message}" if place else message
