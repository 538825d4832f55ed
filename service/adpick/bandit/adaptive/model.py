"""The adaptive model as the service sees it.

All the thinking happens in a review. A request adds the counts since then to its conclusions.
"""

import pickle
from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from adpick.bandit.adaptive.audiences import Audiences
from adpick.bandit.adaptive.history import with_columns
from adpick.bandit.adaptive.hope import AFFINITY_WIDTH, WIDTH
from adpick.bandit.adaptive.logit_normal import LogitNormal
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.mixes import describe, mixed_log_odds, mixed_variances
from adpick.bandit.adaptive.review import review
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import Journal
from adpick.bandit.model import AttributeSummary, Audience, Model
from adpick.bandit.posteriors import Beta
from adpick.definitions import PlacementSettings

# Between reviews, late clicks and withdrawals can undo more misses than a review kept.
_MIN_SHAPE = 0.1
# A draw's variance is WIDTH² × (1 / clicks + 1 / misses), which is a product with this.
_WIDTHS = np.full(2, WIDTH**2)
# The lines of a model's table. They come in pairs, so that one NumPy call serves both: the weights
# of a click and a miss; what the review adds to the clicks and the misses; and the first slot's
# effect less the hope, with the square of the hope. The pooled misses stand alone.
_WEIGHTS, _ADDED, _EFFECTS, _POOLED_MISSES = slice(0, 2), slice(2, 4), slice(4, 6), 6


class Adaptive(Model):
    reads_journal = True

    def __init__(self, settings: PlacementSettings, memory: bytes | Memory = b"") -> None:
        super().__init__(settings)
        if not isinstance(memory, Memory):
            memory = Memory.from_bytes(memory) if memory else Memory()
        self._memory = memory
        names = {attribute.name for attribute in memory.context.attributes}
        self._interval = memory.interval if names == set(settings.context) else 0.0
        self._audiences = Audiences(memory, settings.context)
        history, outlook = memory.history, memory.outlook
        clicks, trials = with_columns(history.counted + history.given, len(outlook.hopes))
        # What the live counts stood at, in the outlook's terms.
        self._seen = np.array((clicks, (trials - clicks) * outlook.miss_weights))
        # No row's number matches these: a row with no ad, and every row beyond the last.
        self._numbers = np.append(np.where(history.numbers, history.numbers, -1.0), -1.0)
        # By column, all that a request reads, in the order of the slices above.
        self._table = np.array(
            (
                np.ones_like(outlook.miss_weights),
                outlook.miss_weights,
                *(outlook.hoped - self._seen),
                memory.slots.shared[0] - outlook.hopes,
                outlook.hopes**2,
                outlook.pooled_misses,
            )
        )

    def posterior(
        self, evidence: Evidence, rows: Ints, codes: tuple[int, ...], bids: Floats | None
    ) -> LogitNormal:
        outcomes = evidence.outcomes(rows)
        columns = self._columns(rows, outcomes[2])
        table = self._table.take(columns, 1)
        shapes = outcomes[:2] * table[_WEIGHTS]
        shapes += table[_ADDED]
        if bids is not None:
            # A cheap ad is often cheap because it is clicked more. It sheds pooled misses until it
            # starts out worth as much as a dear one, or it would never be tried.
            shapes[1] -= table[_POOLED_MISSES] * (1.0 - bids)
        np.maximum(shapes, _MIN_SHAPE, out=shapes)
        location, variance = np.log(shapes[0] / shapes[1]), _WIDTHS.dot(np.reciprocal(shapes))
        effects = table[_EFFECTS]
        if self._audiences:
            of_audience = self._audiences.look_up(codes, columns)
            effects += of_audience
            variance += AFFINITY_WIDTH**2 * of_audience[1]
        # Hopes add up as the doubts behind them do, in squares.
        location += effects[0]
        location += np.sqrt(effects[1])
        return LogitNormal(location, np.sqrt(variance))

    def belief(self, evidence: Evidence, rows: Ints) -> Beta:
        columns, merits, variances = self._merits(evidence, rows)
        odds = np.exp(mixed_log_odds(self._memory, columns, merits))
        alpha = (1.0 + odds) / (variances + mixed_variances(self._memory, columns))
        return Beta(alpha, alpha / odds)

    def describe_context(self, evidence: Evidence, rows: Ints) -> list[AttributeSummary]:
        columns, merits, _ = self._merits(evidence, rows)
        return describe(self._memory, self.settings.context, rows, columns, merits)

    def encode(self, context: Mapping[str, str]) -> Audience:
        return self._audiences.encode(context)

    def slot_factors(self, evidence: Evidence) -> Floats:
        factors = self._slot_factors
        if (unreviewed := evidence.slots - len(factors)) > 0:
            return np.append(factors, np.full(unreviewed, factors.min()))
        return factors

    def review_due(self, evidence: Evidence) -> bool:
        return abs(evidence.selections - self._memory.reviewed_at) >= self._interval

    def review(self, evidence: Evidence, journal: Journal) -> Self:
        # A copy, made in a third of the time that `deepcopy` takes.
        memory = pickle.loads(pickle.dumps(self._memory, protocol=4))
        review(memory, self.settings.context, evidence, journal)
        return type(self)(self.settings, memory)

    def memory(self) -> bytes:
        return self._memory.to_bytes()

    @cached_property
    def _slot_factors(self) -> Floats:
        """The effects are on log odds, and the factors are ratios of rates, at the usual rate."""
        history, slots = self._memory.history, self._memory.slots
        usual = min((history.clicks.sum() + 0.5) / (history.trials.sum() + 1.0), 0.9)
        log_odds = slots.shared.copy()
        for _ in range(5):
            log_odds += special.logit(usual) - special.logit(
                slots.shares() @ special.expit(log_odds)
            )
        rates = special.expit(log_odds)
        return np.asarray(rates / rates[0])

    def _columns(self, rows: Ints, numbers: Floats) -> Ints:
        """The ads' columns in the outlook: the row, or -1 if the review saw another ad there."""
        columns = rows.copy()
        columns[self._numbers.take(rows, mode="clip") != numbers] = -1
        return columns

    def _merits(self, evidence: Evidence, rows: Ints) -> tuple[Ints, Floats, Floats]:
        """The ads' columns, and the mean and variance of their log odds before any effects."""
        clicks, misses, numbers = evidence.outcomes(rows)
        columns, outlook = self._columns(rows, numbers), self._memory.outlook
        alpha, beta = (outlook.believed - self._seen)[:, columns]
        alpha = np.maximum(alpha + clicks, _MIN_SHAPE)
        beta = np.maximum(beta + misses * outlook.miss_weights[columns], _MIN_SHAPE)
        return columns, np.log(alpha / beta), 1.0 / alpha + 1.0 / beta
