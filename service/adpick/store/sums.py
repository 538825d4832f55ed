"""What the reports and the lift add up. Their records and the report's columns follow from this."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import orjson


class Sums(NamedTuple):
    """Stored in this order as a JSON array, which may end early, so a new field goes last.

    `X_remainder` is what rounding has left out of X so far. Only the lift keeps `X_squares`,
    which are those of each selection's total, and `converted_selections`.
    """

    selections: int = 0
    successes: int = 0
    reward: float = 0
    revenue: float = 0
    revenue_remainder: float = 0
    reward_squares: float = 0
    revenue_squares: float = 0
    conversions: int = 0
    value: float = 0
    value_remainder: float = 0
    conversions_squares: int = 0
    value_squares: float = 0
    value_squares_remainder: float = 0
    converted_selections: int = 0

    @classmethod
    def parse(cls, record: bytes) -> "Sums":
        return cls(*orjson.loads(record))

    @classmethod
    def total(cls, many: Iterable[Sequence[Any]]) -> "Sums":
        """What rounding leaves out of a total goes to its remainder."""
        columns = list(zip_longest(cls(), *many, fillvalue=0))
        total: list[Any] = list(map(sum, columns))
        for at, remainder_at in REMAINDERS.items():
            if any(amounts := columns[at] + columns[remainder_at]):
                total[at] = math.fsum(amounts)
                total[remainder_at] = math.fsum((*amounts, -total[at]))
        return cls._make(total)

    def plus(self, other: "Sums") -> "Sums":
        return self.total((self, other))

    def figures(self) -> dict[str, float]:
        """The measures as users see them."""
        return {
            "selections": self.selections,
            "successes": self.successes,
            "reward": tidy(self.reward),
            "revenue": tidy(self.revenue + self.revenue_remainder),
            "conversions": self.conversions,
            "value": tidy_value(self.value + self.value_remainder),
        }


def tidy(amount: float) -> float:
    """Without the last digit's noise: 3 × 0.1 is written 0.3."""
    if isinstance(amount, int) and abs(amount) < 10**15:
        return amount
    short = float(f"{amount:.15g}")
    return int(short) if short.is_integer() and abs(short) < 2**53 else short


def tidy_value(value: float) -> float:
    """Refunds move the noise into earlier digits: 79.9 - 70 is 9.900000000000006."""
    return tidy(round(value, 9))


def _companions(suffix: str) -> dict[int, int]:
    return {at: FIELDS[name + suffix] for name, at in FIELDS.items() if name + suffix in FIELDS}


# Each field's index.
FIELDS = {name: at for at, name in enumerate(Sums._fields)}
MEASURES = tuple(Sums().figures())
# By a field's index, the index of its remainder, and that of its squares.
REMAINDERS, SQUARES = _companions("_remainder"), _companions("_squares")
