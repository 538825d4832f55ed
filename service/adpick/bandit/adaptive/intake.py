"""Adds a journal to the tables of evidence. Nothing here depends on what the model believes."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from adpick.bandit.adaptive.arrays import resized
from adpick.bandit.adaptive.cells import Codes
from adpick.bandit.adaptive.conversions import Conversions
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import PRIORS, with_delays
from adpick.bandit.adaptive.vocabulary import ZONE
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import NO_SLOT, Journal

# A change of `unanswered` that moves the trials by less than this share keeps the evidence.
_MOST_RECOUNTED = 0.1
# How many deleted ads are remembered for what they say of their labels.
_FEWEST_DELETED, _DELETED_AN_AD, _MOST_DELETED = 100, 2, 1000


def follow(memory: Memory, names: tuple[str, ...], evidence: Evidence) -> Memory:
    """Takes the ads, the attributes and the meaning of a trial that the placement has now."""
    if memory.unanswered_are_misses not in (None, evidence.unanswered_are_misses):
        trials, _ = memory.periods.totals()
        if abs(_totals(evidence)[1].sum() - trials) > _MOST_RECOUNTED * trials:
            memory = Memory.knowing_only(memory.vocabulary)
    _follow_ads(memory, evidence)
    for cells in memory.all_cells:
        slots, *codes = cells.features
        known = dict(zip(memory.vocabulary.names, codes, strict=True))
        cells.features = np.array([slots, *(known.get(name, 0 * slots) for name in names)])
    memory.vocabulary.follow(names)
    return memory


def _follow_ads(memory: Memory, evidence: Evidence) -> None:
    """The latest deleted ads that had labels keep their evidence, in rows after the others."""
    periods, numbers = memory.periods, evidence.all_counts().number
    same = (resized(periods.numbers, len(numbers)) == numbers) & (numbers != 0)
    labels = resized(memory.labels.codes.T, len(periods.numbers))
    is_kept = labels.any(axis=0) & (periods.counted[1] > 0) & ~resized(same, len(periods.numbers))
    deleted = np.flatnonzero(is_kept)
    room = min(max(_DELETED_AN_AD * len(numbers), _FEWEST_DELETED), _MOST_DELETED)
    deleted = deleted[np.argsort(periods.numbers[deleted] != 0, kind="stable")][-room:]

    sources = np.append(np.where(same, np.arange(len(numbers)), -1), deleted)
    periods.move_rows(sources, resized(numbers, len(sources)))
    memory.cells.move_rows(sources)
    if memory.conversions:
        memory.conversions.move_rows(sources)
    for term in memory.terms + (memory.conversion_fit.terms if memory.conversion_fit else []):
        term.move_rows(sources)
    parts = evidence.labels(), labels.T[deleted]
    width = max(part.shape[1] for part in parts)
    memory.labels.codes = np.vstack([resized(part, width) for part in parts])


def take_in(memory: Memory, evidence: Evidence, journal: Journal, zones: tuple[str, ...]) -> None:
    """There must be a row. `zones` has the names for the events' numbers."""
    periods, vocabulary, counts = memory.periods, memory.vocabulary, evidence.all_counts()
    priors = np.array((counts.prior_successes, counts.prior_successes + counts.prior_failures))
    periods.table[:, PRIORS, : evidence.rows] = priors * (counts.number != 0)
    is_first, last_code = not periods.counted.any(), vocabulary.last_code
    _add_events(memory, evidence, journal, zones)
    if not journal.has_more:
        if is_first:
            _add_earlier_counts(memory, evidence)
        # The counts have the last word, since events can be lost.
        lacking = np.maximum(
            resized(_totals(evidence), len(periods.numbers)) - periods.counted, 0.0
        )
        periods.table[:, PRIORS + 1 if is_first else -1] += lacking
        periods.counted += lacking
        if evidence.conversions:
            _add_lacking_conversions(memory, evidence)

    vocabulary.admit(Counter(journal.new_values), len(periods.numbers))
    if vocabulary.last_code != last_code:
        # A code that was given up may come round again, for another value.
        for cells in memory.all_cells:
            for attribute, line in zip(vocabulary.attributes, cells.features[1:], strict=True):
                line[:] = attribute.codes[attribute.indexes(line)]


def conversions_of(memory: Memory) -> Conversions:
    if not memory.conversions:
        blank = Memory.knowing_only(memory.vocabulary).cells
        memory.conversions = Conversions(blank, np.zeros_like(memory.periods.counted))
    return memory.conversions


def _add_events(
    memory: Memory, evidence: Evidence, journal: Journal, zones: tuple[str, ...]
) -> None:
    periods, vocabulary, numbers = memory.periods, memory.vocabulary, memory.periods.numbers
    events, order = journal.events, numbers.argsort()
    wanted = events["number"].astype(float)
    rows = order.take(numbers.searchsorted(wanted, sorter=order), mode="clip")
    if not (exists := numbers[rows] == wanted).all():
        events, rows = events[exists], rows[exists]
    selections, clicks = events["selections"].astype(float), events["successes"].astype(float)
    trials = selections if evidence.unanswered_are_misses else clicks + events["failures"]
    times, has_slot = events["time_ms"].astype(float), events["slot"] != NO_SLOT
    codes, is_outdated = vocabulary.sort_codes(events["codes"].astype(np.uint16))
    if ZONE in vocabulary.names:
        codes[0] = vocabulary.code_zones(events["zone"].astype(np.uint16), zones, len(numbers))

    # A click that brings no trial of its own belongs to an earlier one. A reward by ad does not
    # say to which, and one with an outdated code would not find it.
    follows = (clicks > 0) & (trials == 0)
    untraced = clicks * (follows & (is_outdated | ~has_slot))
    converts = (events["conversions"] != 0) | (events["value"] != 0)
    # Conversions and refunds have a table of their own.
    has_slot &= ~converts
    is_dated = has_slot | (trials != 0)
    aimed_at = evidence.conversions if memory.conversion_fit else 0
    periods.advance(times[is_dated], follows[is_dated], journal.now_ms, aimed_at)
    when, added = periods.of(times), np.array((clicks - untraced, trials, untraced))
    periods.add(when, rows, added)

    if vocabulary.attributes or evidence.slots > 1:
        kept = np.flatnonzero(has_slot)
        features = np.vstack((events["slot"], codes)).take(kept, 1)
        vocabulary.count_traffic(features[1:], np.maximum(selections[kept], 0.0))
        memory.cells.add(rows[kept], features, when[kept], added[:2].take(kept, 1))
    if converts.any():
        features = np.vstack((np.where(is_outdated, NO_SLOT, events["slot"]), codes))
        _add_conversions(
            memory, events[converts], rows[converts], features[:, converts], journal.now_ms
        )


def _add_conversions(
    memory: Memory, events: NDArray[np.void], rows: Ints, features: Codes, now_ms: int
) -> None:
    conversions, times = conversions_of(memory), events["time_ms"].astype(float)
    counts = np.array((events["conversions"], events["value"]), float)
    conversions.add(rows, features, memory.periods.of(times), counts)
    conversions.delays = with_delays(conversions.delays, now_ms - times[counts[0] > 0])


def _add_lacking_conversions(memory: Memory, evidence: Evidence) -> None:
    """Those that no journal told of are dated to where their ad had most trials."""
    conversions = conversions_of(memory)
    lacking = (
        evidence.converted(np.arange(evidence.rows)).T - conversions.counted[:, : evidence.rows]
    )
    if len(rows := np.flatnonzero(lacking[0] > 0)):
        features = np.zeros((len(conversions.cells.features), len(rows)), np.uint16)
        features[0] = NO_SLOT
        when = PRIORS + 1 + memory.periods.table[1, PRIORS + 1 :][:, rows].argmax(axis=0)
        conversions.add(rows, features, when, np.maximum(lacking[:, rows], 0.0))


def _add_earlier_counts(memory: Memory, evidence: Evidence) -> None:
    """What was counted before there was a journal has its slot, but no time and no context."""
    periods, cells, exists = memory.periods, memory.cells, memory.periods.numbers != 0
    if evidence.unanswered_are_misses:
        by_ad = np.maximum(evidence.successes_by_ad() * exists - periods.untraced.sum(axis=0), 0.0)
        periods.untraced[PRIORS + 1] += by_ad
        periods.counted[0] += by_ad
    if not (memory.vocabulary.attributes or evidence.slots > 1):
        return
    by_slot = evidence.by_slot(np.arange(evidence.rows))
    earlier = np.array((by_slot[..., 1], evidence.trials(by_slot)))
    slots = np.minimum(cells.features[0], evidence.slots - 1)
    for table, known in zip(earlier, cells.counts, strict=True):
        np.subtract.at(table, (cells.rows, slots), known)
    rows, slots = np.nonzero((earlier[1] > 0) & exists[:, None])
    features = np.zeros((len(cells.features), len(rows)), np.uint16)
    features[0] = slots
    cells.add(rows, features, np.full(len(rows), PRIORS + 1), earlier[:, rows, slots])


def _totals(evidence: Evidence) -> Floats:
    """Clicks and trials by row."""
    counts = evidence.all_counts()
    return np.where(counts.number != 0, (counts.successes, counts.successes + counts.misses), 0.0)
