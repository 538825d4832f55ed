"""Each ad's clicks and trials over time.

Time is cut into epochs, short near the present and long in the past. The first epoch holds the
ads' priors. In each cell of the table

    log odds of a click = the epoch's level + the ad's merit + the cell's offset

where the offset stands for the audiences and slots in which the ad was shown then, and its wear.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from adpick.bandit.counts import Floats, Ints

PRIORS = 0
_MOST_EPOCHS = 24
_FEWEST_EPOCHS = 5
_MOST_CELLS = 50_000
# An epoch with fewer clicks than this says too little to stand alone.
_EPOCH_CLICKS = 8.0
# An ad's usage is log(1 + its clicks over this), so wear is quick at first and then slows.
_WEAR_CLICKS = 1000.0
# Keeps log odds finite.
_SUREST = 1.0 - 1e-9


@dataclass
class History:
    # By row: the ad's number, 0 for none, and its log odds at the latest level, unworn.
    numbers: Floats = field(default_factory=lambda: np.zeros(0))
    merits: Floats = field(default_factory=lambda: np.zeros(0))
    # The clicks that were expected of the ad when the effects last learnt from it.
    taught: Floats = field(default_factory=lambda: np.zeros(0))
    # Clicks and trials by row, forgotten ones included: of its selections, and of its prior.
    counted: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    given: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    # By epoch: the time of its first selection, its level, and whether the level jumped there.
    starts: Floats = field(default_factory=lambda: np.zeros(2))
    levels: Floats = field(default_factory=lambda: np.zeros(2))
    jumps: Floats = field(default_factory=lambda: np.zeros(2))
    # By epoch, the clicks that have been forgotten. With the others, they measure its length.
    forgotten: Floats = field(default_factory=lambda: np.zeros(2))
    # By epoch and row.
    clicks: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    trials: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    offsets: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    # The time of the latest selection.
    latest: float = 0.0
    # How much log odds an ad loses for each unit of its usage. It is part of the offsets.
    wear: float = 0.0
    # How many changes have led to forgetting: of one ad, and of all.
    changes_of_ads: int = 0
    changes_of_all_ads: int = 0

    def rates(self) -> Floats:
        return special.expit(self.levels[:, None] + self.merits + self.offsets)

    def expected_clicks(self) -> Floats:
        """By row, those still to come included, and the priors left out."""
        return np.asarray((self.trials * self.rates())[PRIORS + 1 :].sum(axis=0))

    def usage(self) -> Floats:
        """By epoch and row, the ad's usage at the middle of the epoch."""
        later = self.clicks[::-1].cumsum(axis=0)[::-1] - self.clicks / 2.0
        usage: Floats = np.log1p(np.maximum(self.counted[0] - later, 0.0) / _WEAR_CLICKS)
        usage[PRIORS] = 0.0
        return usage

    def worn(self) -> Floats:
        """By row, the log odds that the ad has lost to wear by now."""
        usage: Floats = np.log1p(self.counted[0] / _WEAR_CLICKS)
        return self.wear * usage

    def align(self, numbers: Floats, merit: float) -> Ints:
        """Takes the ads that are in the rows now. Returns the rows whose ad is a new one."""
        for name in (
            "numbers",
            "merits",
            "taught",
            "counted",
            "given",
            "clicks",
            "trials",
            "offsets",
        ):
            setattr(self, name, with_columns(getattr(self, name), len(numbers)))
        new = np.flatnonzero(self.numbers != numbers)
        for table in (self.counted, self.given, self.clicks, self.trials, self.offsets):
            table[:, new] = 0.0
        self.numbers[new], self.merits[new], self.taught[new] = numbers[new], merit, 0.0
        return new

    def set_priors(self, given: Floats) -> None:
        """A prior that was forgotten stays so until it is changed."""
        changed = (given != self.given).any(axis=0)
        self.clicks[PRIORS, changed], self.trials[PRIORS, changed] = given[:, changed]
        self.given = given

    def epochs_of(self, times: Floats) -> Ints:
        return np.maximum(self.starts.searchsorted(times, side="right") - 1, PRIORS + 1)

    def add(self, epochs: Ints, rows: Ints, clicks: Floats, trials: Floats, rates: Floats) -> None:
        """`rates` are those that the model expects of these trials."""
        shape, cells = self.trials.shape, epochs * len(self.numbers) + rows
        shown = np.maximum(trials, 0.0)
        expected = self.trials * self.rates() + tabulate(cells, shown * rates, shape)
        self._set_offsets(expected, self.trials + tabulate(cells, shown, shape))
        self.clicks += tabulate(cells, clicks, shape)
        self.trials += tabulate(cells, trials, shape)
        self.counted += (np.bincount(rows, clicks, shape[1]), np.bincount(rows, trials, shape[1]))
        self._keep_valid()

    def top_up(self, totals: Floats) -> None:
        """Adds to the latest epoch what it takes to have counted `totals`."""
        lacking = np.maximum(totals - self.counted, 0.0)
        self.clicks[-1] += lacking[0]
        self.trials[-1] += lacking[1]
        self.counted += lacking
        # Their audiences are unknown, so they must add nothing to what the effects have learnt.
        self.taught += lacking[1] * self.rates()[-1]

    def trim(self, totals: Floats) -> None:
        """Takes away, the latest first, what has been counted beyond `totals`."""
        excess = np.maximum(self.counted - totals, 0.0)
        rows = np.flatnonzero(excess.any(axis=0))
        for table, surplus in zip((self.clicks, self.trials), excess[:, rows], strict=True):
            sums = table[PRIORS + 1 :, rows].cumsum(axis=0)
            table[PRIORS + 1 :, rows] = np.diff(
                np.clip(sums[-1] - surplus, 0.0, sums), axis=0, prepend=0.0
            )
        self.counted -= excess
        self._keep_valid()

    def forget(self, rows: Ints, epoch: int) -> None:
        """Drops what these ads did before `epoch`."""
        # The earlier levels may have been measured by these ads alone, so they are fixed first.
        self.offsets[:epoch] += (self.levels[:epoch] - self.levels[epoch - 1])[:, None]
        self.levels[:epoch] = self.levels[epoch - 1]
        self.forgotten[:epoch] += self.clicks[:epoch, rows].sum(axis=1)
        self.clicks[:epoch, rows] = self.trials[:epoch, rows] = 0.0

    def advance(self, times: Floats, now_ms: int) -> Floats:
        """Makes room for a journal's events. Returns how long after its selection each one came."""
        # Should the clock have been set back, new selections must still reach the latest epoch.
        if self.latest > times.max(initial=now_ms):
            self.latest = float(times.min()) - 1.0
            self.starts = np.minimum(self.starts, self.latest)
        self.open_epoch()
        if not self.latest:
            self.starts[-1] = times.min()
        # The latest selection before it in the journal tells when an event came. One that reaches
        # the same review as its selection was never missed.
        clock = np.maximum(np.maximum.accumulate(times), self.latest)
        delays = np.where(times > self.latest, 0.0, np.maximum(clock - times, 1.0))
        self.latest = float(clock[-1])
        return delays

    def open_epoch(self) -> None:
        """Starts a new epoch after the latest selection, if the current one has had enough."""
        expected = (self.trials * self.rates()).sum(axis=1)
        if max(expected[-1], self.clicks[-1].sum()) < _EPOCH_CLICKS:
            return
        if self.latest and self.latest < self.starts[-1]:
            return
        most = min(max(_MOST_CELLS // len(self.numbers), _FEWEST_EPOCHS), _MOST_EPOCHS)
        while len(self.starts) >= most:
            self._merge(self._least_missed_boundary())
        self.starts = np.append(self.starts, self.latest + 1.0 if self.latest else 0.0)
        self.levels = np.append(self.levels, self.levels[-1])
        self.jumps, self.forgotten = np.append(self.jumps, 0.0), np.append(self.forgotten, 0.0)
        blank = np.zeros((1, len(self.numbers)))
        self.clicks = np.concatenate((self.clicks, blank))
        self.trials = np.concatenate((self.trials, blank))
        self.offsets = np.concatenate((self.offsets, self.offsets[-1:]))

    def _least_missed_boundary(self) -> int:
        """The one between the shortest epochs for their age, and not at a jump if possible."""
        sizes = self.trials[PRIORS + 1 :].sum(axis=1) + 1.0
        ages = sizes[::-1].cumsum()[::-1]
        costs = (sizes[:-1] + sizes[1:]) / ages[:-1] + 0.5 * self.jumps[PRIORS + 2 :]
        return PRIORS + 2 + int(costs.argmin())

    def _merge(self, epoch: int) -> None:
        """Joins `epoch` to the one before. A difference of level passes into the offsets."""
        expected = self.trials * self.rates()
        pair = slice(epoch - 1, epoch + 1)
        weights = expected[pair].sum(axis=1) + 1e-9
        self.levels[epoch - 1] = weights @ self.levels[pair] / weights.sum()
        for table in (expected, self.clicks, self.trials, self.forgotten):
            table[epoch - 1] += table[epoch]
        self._set_offsets(expected, self.trials)
        kept = np.arange(len(self.starts)) != epoch
        for name in ("starts", "levels", "jumps", "forgotten", "clicks", "trials", "offsets"):
            setattr(self, name, getattr(self, name)[kept])

    def _set_offsets(self, expected: Floats, trials: Floats) -> None:
        rates = np.clip(expected / np.maximum(trials, 1e-9), 1e-18, _SUREST)
        offsets = special.logit(rates) - self.levels[:, None] - self.merits
        np.copyto(self.offsets, offsets, where=trials > 0)

    def _keep_valid(self) -> None:
        np.maximum(self.trials, 0.0, out=self.trials)
        np.maximum(self.clicks, 0.0, out=self.clicks)


def tabulate(cells: Ints, weights: Floats, shape: tuple[int, ...]) -> Floats:
    """Sums the weights into a table, whose cells are numbered row by row."""
    return np.bincount(cells, weights, shape[0] * shape[1]).astype(float, copy=False).reshape(shape)


def with_columns(table: Floats, columns: int) -> Floats:
    """The table cut, or padded with zeros, along its last axis."""
    if table.shape[-1] >= columns:
        return table[..., :columns]
    blank = np.zeros((*table.shape[:-1], columns - table.shape[-1]), table.dtype)
    return np.concatenate((table, blank), axis=-1)
