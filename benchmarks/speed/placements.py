"""The placements that are measured, and the calls that make them."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

# Keeps the body of a PUT under the limit.
_ADS_PER_PUT = 5_000
SIZES, _ADVERTISERS = 6, 30


@dataclass(frozen=True)
class Placement:
    name: str
    size: int
    # In a large catalogue, only every so many ads are ever candidates and need a history.
    stride: int = 1
    context: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    # Whether each ad has a size and an advertiser.
    has_labels: bool = False
    # About half are paced, by a goal or a budget that a run is too short to reach.
    campaigns: int = 0
    # Every so many ads have a total and a daily cap, too high to be reached.
    capped_every: int | None = None
    settings: tuple[tuple[str, object], ...] = ()

    @cached_property
    def ads(self) -> list[str]:
        return [f"ad-{number}" for number in range(self.size)]

    @cached_property
    def history(self) -> dict[str, tuple[int, int]]:
        """Successes and failures by ad: about 2,000 selections, at click rates around 2%."""
        rng = random.Random(self.name)
        history = {}
        for ad in self.ads[:: self.stride]:
            selections = rng.randint(1800, 2200)
            successes = round(selections * 0.02 * rng.lognormvariate(0, 0.5))
            history[ad] = (successes, selections - successes)
        return history

    def puts(self) -> Iterator[dict[str, object]]:
        campaigns = list(map(_campaign, range(self.campaigns)))
        named = {"context": self.context, "zones": self.zones, "campaigns": campaigns}
        yield named | dict(self.settings)
        for start in range(0, self.size, _ADS_PER_PUT):
            yield {"ads": list(map(self._ad, range(self.size)[start : start + _ADS_PER_PUT]))}

    def _ad(self, number: int) -> dict[str, object]:
        ad: dict[str, object] = {"id": self.ads[number]}
        if history := self.history.get(self.ads[number]):
            ad["prior"] = {"successes": history[0], "failures": history[1]}
        if self.capped_every and number % self.capped_every == 0:
            ad |= {"max_selections": 10**9, "max_daily_selections": 10**8}
        if self.has_labels:
            advertiser = number * _ADVERTISERS // self.size
            ad["labels"] = {"size": f"size-{number % SIZES}", "advertiser": f"firm-{advertiser}"}
        if self.campaigns:
            ad["campaign"] = f"campaign-{number * self.campaigns // self.size}"
        return ad


def _campaign(number: int) -> dict[str, object]:
    cpc = round(random.Random(number).uniform(0.2, 0.6), 2)
    ends_at = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    paced: list[dict[str, object]] = [
        {"cpm": 20 * cpc, "goal": 1_000_000, "ends_at": ends_at},
        {"cpc": cpc, "daily_budget": 200_000},
    ]
    return {"id": f"campaign-{number}", **(paced[number % 4] if number % 4 < 2 else {"cpc": cpc})}
