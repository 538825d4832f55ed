"""Finds and orders ads as people read their ids."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from adpick.definitions import Ad

_NUMBER = re.compile(r"0*([0-9]+)")


def natural_order(ad_id: str) -> str:
    """A sort key that ignores case, and puts ad-999 before ad-2975: longer numbers go later."""
    key = _NUMBER.sub(lambda found: f"{len(found[1]):03}{found[1]}", ad_id.casefold())
    return f"{key}\0{ad_id}"


def find_ads(ads: Sequence[Ad], search: str) -> list[int]:
    """The positions of those whose id contains `search`, or that have it as a label: key=value."""
    wanted = _folded(search)
    key, _, value = (part.strip() for part in search.partition("="))
    value = _folded(value)
    return [
        at
        for at, ad in enumerate(ads)
        if wanted in _folded(ad.id) or (value and _folded(ad.all_labels.get(key, "")) == value)
    ]


def exact_first(positions: list[int], ads: Sequence[Ad], search: str) -> list[int]:
    wanted = _folded(search)
    return sorted(positions, key=lambda at: (ads[at].id != search, _folded(ads[at].id) != wanted))


def _folded(text: str) -> str:
    """The same for every case, and for every way to encode an accent."""
    return normalize("NFKD", text).casefold()
