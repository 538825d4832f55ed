"""Keeps the scores of the requests that ask for an explanation, and writes it from them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np

from adpick.bandit.counts import Floats
from adpick.choice.catalogue import Catalogue
from adpick.choice.decision import Explanation, Leader, Page
from adpick.choice.eligibility import price
from adpick.choice.explain import ROUGH, Odds, SampledOdds
from adpick.choice.ranking import Leaderboard, Tier, highest
from adpick.choice.scores import Scores
from adpick.choice.slate import Entry, SlateRules, is_separated

_LEADERS = 5


class Workings:
    def __init__(self, rng: np.random.Generator, rules: SlateRules, unit: float) -> None:
        """`unit` is the model's."""
        self.requests: set[int] = set()
        self._rng, self._rules, self._unit = rng, rules, unit
        # By request, and by the first place that the tier fills.
        self._scores: defaultdict[int, dict[int, tuple[Tier, Floats]]] = defaultdict(dict)
        self._latest: tuple[Hashable, Odds | SampledOdds] | None = None

    def leaderboard(self, requests: list[int], first: int) -> Leaderboard:
        """For a tier that fills these requests' places from `first` on."""
        asking = ((at, each) for at, each in enumerate(requests) if each in self.requests)
        return Leaderboard(self._rng, {at: partial(self._note, each, first) for at, each in asking})

    def explain(
        self, catalogue: Catalogue, request: int, entry: Entry, page: Page
    ) -> list[Explanation]:
        noted = [each for _, each in sorted(self._scores[request].items())]
        kind = SampledOdds if is_separated(entry, self._rules) else Odds
        asked = id(entry.waterfall), entry.zone, entry.audience.codes
        if not self._latest or self._latest[0] != asked:
            self._latest = asked, kind(self._rng, entry, [tier for tier, _ in noted], self._rules)
        chances = self._latest[1].of_page([catalogue.row_of[ad] for ad in page.ads])
        leaders: list[Leader] = []
        for tier, scores in noted:
            if room := min(_LEADERS - len(leaders), len(scores)):
                leaders += self._leaders(catalogue, entry, tier, scores, room)
        return [
            Explanation(decision.reason, chance, chance < ROUGH or kind is SampledOdds, leaders)
            for decision, chance in zip(page.decisions, chances, strict=True)
        ]

    def _note(self, request: int, first: int, tier: Tier, scores: Floats) -> None:
        self._scores[request][first] = tier, scores

    def _leaders(
        self, catalogue: Catalogue, entry: Entry, tier: Tier, scores: Floats, count: int
    ) -> Iterator[Leader]:
        scored, prices_rank = tier.posterior, catalogue.settings.prices_rank
        # Beside priced ads, one with no price is fill. Where none has a price, a click is worth 1.
        unpriced = float(not any(step.ads.highest for step in entry.waterfall.steps))
        for at in highest(scores[None], count)[0].tolist():
            ad, score = catalogue.ad(tier.rows.item(at)), scores.item(at)
            bid = (prices_rank and price(catalogue, entry.query, ad)) or unpriced
            if not isinstance(scored, Scores):
                draw = score if tier.bids is None else score / tier.bids.item(at)
                yield Leader(ad.id, draw * self._unit, bid)
                continue
            draw = (score - scored.levels.item(at)) / scored.slopes.item(at) * self._unit
            score, campaign = score * self._unit, catalogue.campaign_of(ad)
            worth = draw * bid + (campaign.cpm or 0) / 1000 if scored.are_money else draw
            yield Leader(ad.id, draw, bid, score, score - worth if campaign.is_paced else 0.0)
