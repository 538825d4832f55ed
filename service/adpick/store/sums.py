"""What the reports and the lift add up. Their records and the report's columns follow from this."""

from operator import add
from typing import NamedTuple

import orjson


class Sums(NamedTuple):
    """Stored in this order as a JSON array, which may end early, so a new field goes last.

    `X_remainder` is what rounding has left out of X so far. Only the lift keeps `X_squares`.
    """

    selections: int = 0
    successes: int = 0
    reward: float = 0
    revenue: float = 0
    revenue_remainder: float = 0
    reward_squares: float = 0
    revenue_squares: float = 0

    @classmethod
    def parse(cls, record: bytes) -> "Sums":
        return cls(*orjson.loads(record))

    def plus(self, other: "Sums") -> "Sums":
        """What rounding leaves out of a total goes to its remainder (Knuth's two-sum)."""
        total = list(map(add, self, other))
        for name, remainder_at in REMAINDERS.items():
            at = MEASURES[name]
            taken = total[at] - self[at]
            total[remainder_at] += (self[at] - (total[at] - taken)) + (other[at] - taken)
        return Sums._make(total)

    def figures(self) -> dict[str, float]:
        """The measures as users see them."""
        figures = {name: getattr(self, name) for name in MEASURES}
        for name, at in REMAINDERS.items():
            figures[name] += self[at]
        return {name: tidy(amount) for name, amount in figures.items()}


def tidy(amount: float) -> float:
    """Without the last digit's noise: 3 × 0.1 is written 0.3."""
    if isinstance(amount, int) and abs(amount) < 10**15:
        return amount
    short = float(f"{amount:.15g}")
    return int(short) if short.is_integer() and abs(short) < 2**53 else short


def _indexes(suffix: str) -> dict[str, int]:
    fields = enumerate(Sums._fields)
    return {name.removesuffix(suffix): at for at, name in fields if name.endswith(suffix)}


# By measure, the index of its field.
REMAINDERS, SQUARES = _indexes("_remainder"), _indexes("_squares")
MEASURES = {name: at for at, name in enumerate(Sums._fields) if "_" not in name}
