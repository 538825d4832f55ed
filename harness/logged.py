"""What the decision log's events add up to, by the rule in docs/log.md."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import fsum
from typing import Any

SPLITS = ("date", "ad", "zone", "campaign")
_MEASURES = ("selections", "successes", "reward", "revenue", "conversions", "value")


def added_up(rows: Iterable[Mapping[str, Any]]) -> dict[tuple[Any, ...], dict[str, float]]:
    """Takes events, or a report's rows that are split in every way. Leaves out all that is 0."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[split] for split in SPLITS)].append(row)
    totals = {
        names: {
            measure: total
            for measure in _MEASURES
            if (total := round(fsum(row.get(measure) or 0 for row in group), 7))
        }
        for names, group in groups.items()
    }
    return {names: figures for names, figures in totals.items() if figures}
