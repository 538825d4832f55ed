"""Moves ads and their history into and out of a running service, as one of its clients."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from adpick import limits


def placement_name(text: str) -> str:
    """The text, if it can name a placement."""
    if not re.fullmatch(limits.PLACEMENT_NAME, text):
        raise ValueError(
            f"{text!r} cannot name a placement: use up to 64 letters, digits, '_', '.' "
            "and '-', starting with a letter or a digit"
        )
    return text


def pick(source: Mapping[str, Any], fields: Iterable[str]) -> dict[str, Any]:
    return {field: source[field] for field in fields if field in source}
