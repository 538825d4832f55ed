"""Opens the memories of formats 1 and 2, which held conclusions and not the evidence for them.

Each becomes one period of evidence from which a fit draws the same conclusions.
"""

import json
import math
import struct
from typing import Any

import numpy as np
from scipy import special

from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.periods import PRIORS, Periods
from adpick.bandit.adaptive.review import refit
from adpick.bandit.adaptive.terms import Term, find_lines
from adpick.bandit.adaptive.vocabulary import Attribute, Vocabulary
from adpick.bandit.counts import Floats

_CELLS_A_CLICK, _MOST_CELLS = 10, 40_000


def read_format_1(data: bytes) -> Memory:
    """Little-endian, with no padding:

    uint16     format version, 1
    int16      the direction of the last alarm
    uint32     rows
    8 doubles  figures that are not needed
    doubles    3 lines of rows + 1: the ads' numbers, and two lines that are not needed
    doubles    11 lines of rows: clicks and trials at the last alarm, the clicks and trials that
               were kept from before it, 1 for each ad that raised it, and six that are not needed
    """
    header = struct.Struct("<HhI64x")
    _, _, rows = header.unpack_from(data)
    numbers, log = np.split(np.frombuffer(data, "<f8", offset=header.size), [3 * (rows + 1)])
    log = log.reshape(11, rows)
    # What came after the alarm is found in the counts.
    return _fitted(Memory(_one_period(numbers[:rows], log[0:2], log[2:4] * (1.0 - log[4]))))


def read_format_2(data: bytes) -> Memory:
    """Little-endian:

    uint16   format version, 2, and two spare bytes
    uint32   the length of the arrays
    arrays   one after another
    JSON     nested objects. An array is one with its type in "is", its "shape" and its "start".
    """
    header = struct.Struct("<HxxI")

    def with_arrays(part: dict[str, Any]) -> Any:
        if "shape" not in part:
            return part
        start, shape = header.size + part["start"], part["shape"]
        return np.frombuffer(data, part["is"], math.prod(shape), start).reshape(shape)

    old = json.loads(data[header.size + header.unpack_from(data)[1] :], object_hook=with_arrays)
    history = old["history"]
    rates = special.expit(history["levels"][:, None] + history["merits"] + history["offsets"])
    clicks, expected = (t[1:].sum(axis=0) for t in (history["clicks"], history["trials"] * rates))
    log_odds = history["merits"] - history["wear"] * np.log1p(history["counted"][0] / 1000.0)
    counts = np.array((clicks, expected / special.expit(log_odds)))

    memory = Memory(_one_period(history["numbers"], history["counted"], counts))
    periods = memory.periods
    periods.latest, periods.table[:, PRIORS] = history["latest"], history["given"]
    # A prior that had been forgotten.
    periods.changes[PRIORS + 1, :-1] = history["given"][1] > history["trials"][PRIORS]
    memory.vocabulary, memory.terms = _vocabulary_and_terms(old)
    memory.cells.features = np.zeros((1 + len(memory.vocabulary.names), 0), np.uint16)
    if expected.any() and (memory.vocabulary.names or len(memory.terms[0].keys) > 1):
        _make_up_cells(memory, clicks, expected, log_odds)
    return _fitted(memory)


READERS = {1: read_format_1, 2: read_format_2}


def _one_period(numbers: Floats, counted: Floats, counts: Floats) -> Periods:
    periods = Periods()
    periods.move_rows(np.full(len(numbers), -1), numbers)
    periods.counted, periods.table[:, PRIORS + 1] = counted.copy(), counts
    return periods


def _fitted(memory: Memory) -> Memory:
    if memory.periods.numbers.any():
        refit(memory)
    else:
        memory.terms = []
    memory.reviewed = memory.periods.totals()
    return memory


def _vocabulary_and_terms(old: dict[str, Any]) -> tuple[Vocabulary, list[Term]]:
    def term(names: list[str], effects: dict[str, Any]) -> Term:
        new = Term.new(tuple(names), 0)
        for name in ("keys", "shared", "affinities", "information"):
            setattr(new, name, effects[name].copy())
        new.variance = effects["variance"] if names else 0.0
        return new

    context = old["context"]
    attributes = [
        Attribute(each["name"], each["values"], *(each["effects"][n] for n in ("keys", "traffic")))
        for each in context["attributes"]
    ]
    return Vocabulary(attributes, context["last_code"]), [
        term([], old["slots"]),
        *(term([each["name"]], each["effects"]) for each in context["attributes"]),
        *(term(each["names"], each["effects"]) for each in context["pairs"]),
    ]


def _make_up_cells(memory: Memory, clicks: Floats, expected: Floats, log_odds: Floats) -> None:
    """Spreads each ad's clicks over the slots and values that it had been shown in."""
    rng = np.random.default_rng(0)
    wanted = np.minimum(
        _CELLS_A_CLICK * expected, _MOST_CELLS * expected**0.5 / (expected**0.5).sum()
    )
    sizes = np.ceil(wanted).astype(np.intp)
    rows = np.arange(len(sizes)).repeat(sizes)
    quantiles = (np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows] + 0.5) / sizes[rows]

    features = []
    for term in memory.terms[: 1 + len(memory.vocabulary.names)]:
        information = term.information.T.astype(float)
        information[:, 0] += 1e-9
        bounds = (information / information.sum(axis=1, keepdims=True)).cumsum()
        shuffled = quantiles[np.lexsort((rng.random(len(rows)), rows))]
        features.append(term.keys[bounds.searchsorted(rows + shuffled) % len(term.keys)])
    codes = np.array(features, np.uint16)

    lines = find_lines(memory.terms, memory.vocabulary, codes)
    terms = zip(memory.terms, lines, strict=True)
    effects = sum(term.shared[line] + term.affinities[line, rows] for term, line in terms)
    trials = expected[rows] / special.expit(log_odds[rows] + effects) / sizes[rows]
    counts = np.array((np.minimum(clicks[rows] / sizes[rows], trials), trials))
    memory.cells.add(rows, codes, np.full(len(rows), PRIORS + 1), counts)
    memory.periods.table[1, PRIORS + 1] = np.bincount(rows, trials, len(sizes))
