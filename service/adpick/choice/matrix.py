"""Joins a group's candidates, so that their posteriors, draws and ranking are a few calls."""

from collections.abc import Collection, Hashable, Iterator

import numpy as np

from adpick.bandit.evidence import Evidence
from adpick.bandit.model import Model, Segment
from adpick.choice.ranking import Tier
from adpick.choice.scores import Scores
from adpick.choice.slate import Entry
from adpick.choice.waterfall import Step

# A line with this many draws gains nothing from company. The two bound a matrix's memory.
_DRAWS_ALONE, _MOST_LINES = 1_500, 64


class Line(Segment, gc=False):
    """One tier's ads for one audience, and the requests that draw from those posteriors."""

    step: Step
    is_open: bool
    requests: list[int]
    # For each of those, as in a step.
    left_out: list[list[int]]


def add_lines(lines: dict[Hashable, Line], entry: Entry, requests: range, model: Model) -> None:
    """Puts these requests, which are all `entry`, in a line for each tier that has a place."""
    zone, codes, waterfall = entry.zone * model.reads_journal, entry.audience.codes, entry.waterfall
    for step in waterfall.steps:
        if step.places:
            key = id(step.ads), step.first, step.places, zone, codes
            if not (line := lines.get(key)):
                line = lines[key] = Line(
                    zone, codes, len(step.ads.rows), step, waterfall.is_open, [], []
                )
            line.requests += requests
            line.left_out += [step.left_out] * len(requests)


def matrices(lines: Collection[Line], model: Model) -> Iterator[list[Line]]:
    """Lines share a matrix if they fill the same places and are scored in the same way."""
    by_kind: dict[Hashable, list[Line]] = {}
    for line in lines:
        # Amounts take their prior from the other ads in the matrix.
        if len(lines) == 1 or line.size * len(line.requests) >= _DRAWS_ALONE or model.takes_amounts:
            yield [line]
            continue
        step, scoring = line.step, line.step.ads.scoring
        kind = step.first, step.places, step.ads.bids is None, scoring and scoring.are_money
        by_kind.setdefault(kind, []).append(line)
    for alike in by_kind.values():
        for first in range(0, len(alike), _MOST_LINES):
            yield alike[first : first + _MOST_LINES]


def join(lines: list[Line], model: Model, evidence: Evidence) -> tuple[Tier, list[int]]:
    """Also returns the tier's requests."""
    line, spans = lines[0], None
    rows, bids, scoring = line.step.ads.rows, line.step.ads.bids, line.step.ads.scoring
    requests, left_out = line.requests, line.left_out
    if len(lines) > 1:
        parts = [each.step.ads for each in lines]
        rows = np.concatenate([ads.rows for ads in parts])
        if bids is not None:
            bids = np.concatenate([ads.bids for ads in parts if ads.bids is not None])
        if scoring:
            terms = np.concatenate([ads.scoring.terms for ads in parts if ads.scoring], axis=1)
            scoring = scoring._replace(terms=terms)
        requests, left_out, spans, start = [], [], [], 0
        for each in lines:
            requests += each.requests
            left_out += each.left_out
            spans += [slice(start, start := start + each.size)] * len(each.requests)

    posterior = model.posterior(evidence, rows, lines, bids)
    if scoring:
        slopes, levels = scoring.terms
        posterior, bids = Scores(posterior, slopes, levels, scoring.are_money), None
    left_out = left_out if any(left_out) else []
    return Tier(rows, bids, posterior, len(requests), line.step.places, left_out, spans), requests
