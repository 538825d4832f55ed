"""The adaptive model as the service sees it.

All the fitting happens in a review. A request adds the counts since then to its conclusions.
"""

import math
import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import special

from adpick.bandit.adaptive import constants, layout
from adpick.bandit.adaptive.arrays import resized, sum_by
from adpick.bandit.adaptive.audiences import Audiences
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.mix import Mix
from adpick.bandit.adaptive.objective import combine
from adpick.bandit.adaptive.periods import PRIORS
from adpick.bandit.adaptive.review import review
from adpick.bandit.adaptive.vocabulary import ZONE, attribute_names
from adpick.bandit.counts import Floats, Ints
from adpick.bandit.evidence import Evidence
from adpick.bandit.journal import Journal
from adpick.bandit.model import AttributeSummary, Audience, Model, Review, Segment
from adpick.bandit.posteriors import Beta, Gamma, LogitNormal
from adpick.definitions import PlacementSettings

# Between reviews, late clicks and withdrawals can undo more misses than a review kept.
_MIN_SHAPE = 0.1
# Fewer clicks than this never make a review due by themselves.
_FEWEST_CLICKS = 10
# Conversions make one due once they have moved their total by this share of its standard error.
_CONVERSION_ERRORS = 0.25
# What a review found is stale once this share of the clicks has come since.
_STALE_SHARE = 0.25
# A draw's variance is WIDTH² × (1 / clicks + 1 / misses), which is a product with this.
_WIDTHS = np.full(2, constants.WIDTH**2)
# The lines of a model's table. They come in pairs, so that one NumPy call serves both: the weights
# of a click and a miss; what the review adds to the clicks and the misses; and the first slot's
# effect less the bonus, with the square of the bonus. The pooled misses stand alone.
_WEIGHTS, _ADDED, _EFFECTS, _POOLED_MISSES = slice(0, 2), slice(2, 4), slice(4, 6), 6


class Adaptive(Model):
    reads_journal = True

    def __init__(self, settings: PlacementSettings, memory: bytes | Memory = b"") -> None:
        super().__init__(settings)
        if not isinstance(memory, Memory):
            memory = layout.decode(memory) if memory else Memory()
        self._memory = memory
        # The weights to serve from. They are the clicks' until a review has fitted the objective.
        self._served, conversions, fit = memory, memory.conversions, memory.conversion_fit
        self._fit = fit = fit if fit and fit.objective == settings.objective else None
        self.has_estimates = settings.objective == "clicks"
        if conversions and fit:
            self._served, self.unit = combine(memory, conversions, fit)
            self.has_estimates = bool(conversions.successes(fit.objective).any())
        periods, estimates, terms = memory.periods, self._served.estimates, self._served.terms
        is_current = set(memory.vocabulary.names) == set(attribute_names(settings))
        is_current &= memory.unanswered_are_misses == settings.unanswered_are_misses
        is_current &= bool(fit) or settings.objective == "clicks"
        self._interval = memory.interval if is_current else 0.0
        # Clicks that come long after their selections make a review due too.
        selections, successes = memory.reviewed
        usual = self._interval * successes / max(selections, 1)
        self._click_interval = 2.0 * usual + _FEWEST_CLICKS
        self._audiences = Audiences(self._served, settings)
        clicks, trials = resized(periods.counted + periods.table[:, PRIORS], len(estimates.bonuses))
        # What the live counts stood at, in the estimates' terms.
        # Under another objective a click is no success, and only a review reads conversions.
        weights = np.array((np.full(len(clicks), not fit), estimates.miss_weights))
        self._seen = weights * (clicks, trials - clicks)
        # No row's number matches these: a row with no ad, and every row beyond the last.
        self._numbers = np.append(np.where(periods.numbers, periods.numbers, -1.0), -1.0)
        # Slots are rated by their clicks, unless conversions are the commoner.
        slots = fit if fit and not fit.slopes else memory
        self._slot_effects = slots.terms[0].shared if slots.terms else np.zeros(1)
        self._zone_slots = slots.zone_slots
        self._factors: dict[int, Floats] = {}
        # By column, all that a request reads, in the order of the slices above.
        self._table = np.array(
            (
                *weights,
                *(estimates.optimistic - self._seen),
                (terms[0].shared[0] if terms else 0.0) - estimates.bonuses,
                estimates.bonuses**2,
                estimates.pooled_misses,
            )
        )

    def posterior(
        self, evidence: Evidence, rows: Ints, segments: Sequence[Segment], bids: Floats | None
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
            of_audience = self._audiences.look_up(segments, columns)
            effects += of_audience
            variance += constants.AFFINITY_WIDTH**2 * of_audience[1]
        # The bonuses are standard deviations, so their squares add.
        location += effects[0]
        location += np.sqrt(effects[1])
        return LogitNormal(location, np.sqrt(variance))

    def belief(self, evidence: Evidence, rows: Ints) -> Beta | Gamma:
        if not self.has_estimates:
            return Gamma(np.ones(len(rows)), np.ones(len(rows)))
        columns, intercepts, variances = self._intercepts(evidence, rows)
        rates = np.clip(self._mix.rates(columns, intercepts), 1e-18, 1.0 - 1e-12)
        variances += self._mix.variances(columns)
        if self._fit:
            return Gamma(1.0 / variances, self.unit * rates * variances)
        alpha = 1.0 / ((1.0 - rates) * variances)
        return Beta(alpha, alpha * (1.0 - rates) / rates)

    def describe_context(self, evidence: Evidence, rows: Ints) -> list[AttributeSummary]:
        columns, intercepts, _ = self._intercepts(evidence, rows)
        unit = self.unit * self.has_estimates
        learnt = {each.name: each for each in self._mix.describe(rows, columns, intercepts, unit)}
        # The zone keeps its inner name only beside an attribute that is called `zone`.
        shown = {} if "zone" in self.settings.context else {ZONE: "zone"}
        return [
            learnt.get(name, AttributeSummary(name, 0.0, []))._replace(name=shown.get(name, name))
            for name in attribute_names(self.settings)
        ]

    def encode(self, context: Mapping[str, str]) -> Audience:
        return self._audiences.encode(context)

    def slot_factors(self, evidence: Evidence, zone: int = 0) -> Floats:
        code = self._audiences.zone_code(zone)
        if (factors := self._factors.get(code)) is None:
            factors = self._factors[code] = self._slot_factors(code)
        if (unreviewed := evidence.slots - len(factors)) > 0:
            return np.append(factors, np.full(unreviewed, factors.min()))
        return factors

    def slot_clicks(self, zone: int) -> Floats | None:
        if not zone:
            return None
        cells, code = self._memory.cells, self._audiences.zone_code(zone)
        # Its code is 0 until a review has seen that the placement has zones.
        clicks = cells.counts[0] * (cells.features[1] == code if code else False)
        return sum_by(cells.features[0], clicks, len(self._slot_effects))

    def review_due(self, evidence: Evidence) -> bool:
        selections, successes = self._memory.reviewed
        return (
            abs(evidence.selections - selections) >= self._interval
            or abs(evidence.successes - successes) >= self._click_interval
            # What its labels say of an ad reaches it only in a review.
            or evidence.label_digest != self._memory.labels.digest
            or (self._fit is not None and _conversions_moved(self._fit.reviewed, evidence))
        )

    def is_stale(self, evidence: Evidence) -> bool:
        unreviewed = abs(evidence.successes - self._memory.reviewed[1])
        return unreviewed > _STALE_SHARE * evidence.successes

    def review(self, evidence: Evidence, journal: Journal) -> Self:
        # A copy, made in a third of the time that `deepcopy` takes.
        memory = pickle.loads(pickle.dumps(self._memory))
        return self._reviewed(self.settings, memory, evidence, journal)

    def portable_review(self) -> Review:
        return partial(self._reviewed, self.settings, self._memory)

    def memory(self) -> bytes:
        return layout.encode(self._memory)

    @classmethod
    def _reviewed(
        cls, settings: PlacementSettings, memory: Memory, evidence: Evidence, journal: Journal
    ) -> Self:
        return cls(settings, review(memory, settings, evidence, journal))

    @cached_property
    def _mix(self) -> Mix:
        return Mix(self._served)

    @cached_property
    def _slot_traffic(self) -> tuple[float, Floats]:
        """The usual rate, and each slot's trials."""
        cells = self._memory.cells
        trials = sum_by(cells.features[0], cells.counts[1], len(self._slot_effects))
        return min(cells.rate(), 0.9), trials + 1e-9

    def _slot_factors(self, zone_code: int) -> Floats:
        """The effects are on log odds, and the factors are ratios of rates, at the usual rate."""
        (usual, shares), log_odds = self._slot_traffic, self._slot_effects.copy()
        codes, slots = np.divmod(self._zone_slots.keys, 1 << 16)
        log_odds[slots[codes == zone_code]] += self._zone_slots.shared[codes == zone_code]
        for _ in range(5):
            mean = np.clip(shares @ special.expit(log_odds) / shares.sum(), 1e-18, 1.0 - 1e-12)
            log_odds += special.logit(usual) - special.logit(mean)
        log_rates = special.log_expit(log_odds)
        return np.asarray(np.exp(np.clip(log_rates - log_rates[0], -50.0, 50.0)))

    def _columns(self, rows: Ints, numbers: Floats) -> Ints:
        """The ads' columns in the estimates: the row, or -1 if the review saw another ad there."""
        return np.where(self._numbers.take(rows, mode="clip") == numbers, rows, -1)

    def _intercepts(self, evidence: Evidence, rows: Ints) -> tuple[Ints, Floats, Floats]:
        """The ads' columns, and the mean and variance of their log odds before any effects."""
        clicks, misses, numbers = evidence.outcomes(rows)
        columns, estimates = self._columns(rows, numbers), self._served.estimates
        alpha, beta = estimates.believed[:, columns]
        # Selections since the review have had no time to convert.
        if not self._fit:
            alpha, beta = (estimates.believed - self._seen)[:, columns]
            alpha = np.maximum(alpha + clicks, _MIN_SHAPE)
            beta = np.maximum(beta + misses * estimates.miss_weights[columns], _MIN_SHAPE)
        variances = 1.0 / alpha + 1.0 / beta + estimates.variances[columns]
        return columns, np.log(alpha / beta), variances


def _conversions_moved(reviewed: tuple[int, float], evidence: Evidence) -> bool:
    conversions, value = reviewed
    share = _CONVERSION_ERRORS / math.sqrt(conversions + 1)
    # Sums of the same values can differ in their last digits.
    return (
        abs(evidence.conversions - conversions) > share * conversions
        or abs(evidence.value - value) > share * abs(value) + 1e-6
    )
