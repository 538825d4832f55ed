"""The ads' labels, and which ads share one."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from adpick.bandit.counts import Bools, Floats, Ints
from adpick.bandit.evidence import KEY_SHIFT, LabelCodes

MOST_KEYS = 16
# There is room for as many shared labels as there are ads, or else for this many.
_FEWEST_SHARED = 2048


@dataclass
class Labels:
    # By row, as `Evidence.labels` has them, and their digest there.
    codes: LabelCodes = field(default_factory=lambda: np.zeros((0, 0), np.uint64))
    digest: int = 0
    # By term and key, the variance of its labels' weights. The intercepts' term has no name.
    variances: dict[str, dict[int, float]] = field(default_factory=dict)


class Membership:
    """Only a label that several ads have needs a weight. Any other is part of its ad's own.

    It is false, and of no further use, where no label is shared.
    """

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        rows, places = np.nonzero(labels.codes)
        codes, code_of, counts = np.unique(
            labels.codes[rows, places], return_inverse=True, return_counts=True
        )
        keys, key_of = np.unique(codes >> np.uint64(KEY_SHIFT), return_inverse=True)
        counts *= counts > 1
        counts *= _largest(np.bincount(key_of, counts), MOST_KEYS)[key_of]
        is_shared = _largest(counts, max(len(labels.codes), _FEWEST_SHARED))
        # The keys that have a shared label, and each such label's place among them.
        kept, self.key_of = np.unique(key_of[is_shared], return_inverse=True)
        self.keys: list[int] = keys[kept].tolist()
        if not self.keys:
            return

        rows, code_of = rows[is_shared[code_of]], code_of[is_shared[code_of]]
        shared = (is_shared.cumsum() - 1)[code_of]
        # By row and shared label, 1 where the ad has it.
        shape = len(labels.codes), len(self.key_of)
        self._matrix = sparse.csr_array((np.ones(len(rows)), (rows, shared)), shape)
        # SciPy would make this anew for each product from the left, which costs far more.
        self._transposed = self._matrix.T
        # By key and row, the ad's shared label, or -1.
        self.places = np.full((len(kept), len(labels.codes)), -1)
        self.places[self.key_of[shared], rows] = shared

    def __bool__(self) -> bool:
        return bool(self.keys)

    def by_label(self, by_row: Floats) -> Floats:
        """For each shared label, the sum over its ads."""
        return np.asarray(self._transposed @ by_row.T).T

    def by_row(self, by_label: Floats) -> Floats:
        """For each ad, the sum over its shared labels."""
        return np.asarray(self._matrix @ by_label.T).T


def _largest(sizes: Floats | Ints, count: int) -> Bools:
    """Marks the largest, but none that is 0."""
    marks = np.zeros(len(sizes), bool)
    marks[np.argsort(-sizes, kind="stable")[:count]] = True
    return marks & (sizes > 0)
