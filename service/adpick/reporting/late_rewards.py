"""Rates for periods whose rewards may belong to the selections of earlier ones."""

from collections.abc import Sequence

from adpick.store.readings import Tally


def pooled_rates(tallies: Sequence[Tally | None], real_valued: bool) -> list[float | None]:
    """A period with more rewards than selections shares one rate with those before it."""

    def is_overfull(tally: Tally) -> bool:
        return (tally.successes if real_valued else tally.reward) > tally.counted

    # Each is the sum of some periods in a row, and their number.
    pools: list[tuple[Tally | None, int]] = []
    for tally in tallies:
        length = 1
        while tally and pools and (earlier := pools[-1][0]) and is_overfull(tally):
            tally, length = Tally.total([earlier, tally]), length + pools.pop()[1]
        pools.append((tally, length))

    rates: list[float | None] = []
    for pool, length in pools:
        rate = (
            pool.reward / pool.counted if pool and pool.counted and not is_overfull(pool) else None
        )
        rates += [rate] * length
    return [rate if its and its.counted else None for rate, its in zip(rates, tallies, strict=True)]
