"""Writes out what was chosen: each request's ads, decisions and explanations."""

from collections.abc import Sequence
from typing import Any

from adpick.choice.catalogue import Catalogue
from adpick.choice.chooser import Choice
from adpick.choice.decision import (
    EMPTY,
    Decision,
    Explanation,
    Leader,
    Page,
    Query,
    Reason,
    holdout_parts,
)
from adpick.choice.eligibility import price
from adpick.choice.explain import ROUGH, Odds, SampledOdds
from adpick.choice.ranking import LEADERS, Waterfall
from adpick.choice.scores import Scores
from adpick.errors import Invalid


def write_pages(
    catalogue: Catalogue, choices: list[Choice], now_ms: int
) -> Sequence[Page | Invalid]:
    """The answers in the order of the queries. The catalogue must be as `choose` left it."""
    if len(choices) == 1:
        return _answers(catalogue, choices[0], now_ms)
    answers: list[Any] = [None] * sum(len(choice.rows) for choice in choices)
    for choice in choices:
        for at, answer in enumerate(_answers(catalogue, choice, now_ms)):
            answers[choice.bucket.requests[at]] = answer
    return answers


def _answers(catalogue: Catalogue, choice: Choice, now_ms: int) -> Sequence[Page | Invalid]:
    members = choice.bucket.members
    if error := choice.error:
        return [type(error)(*error.args) for _ in members]
    day, parts = catalogue.day(now_ms), holdout_parts(catalogue.settings) if choice.overrides else 0
    held_out, taken = choice.overrides or ({}, {})
    pages = []
    for request, rows in enumerate(choice.rows.tolist()):
        member, promised = members[request], taken.get(request)
        codes, holdout = member.audience.codes, parts if promised is None else 0
        rotation = held_out.get(request)
        usual: Reason = "holdout" if rotation else "draw"
        ids, decisions = [], []
        for slot, row in enumerate(rows):
            if row == EMPTY:
                break
            ad = catalogue.ad(row)
            reason: Reason = "min_share" if row == promised else usual
            earns = price(catalogue, member.query, ad) or 0.0
            ids.append(ad.id)
            decision = Decision(
                ad.number, now_ms, day, slot, codes, reason, holdout, earns, member.zone
            )
            if ad.campaign:
                campaign = catalogue.campaign_of(ad)
                decision.campaign, decision.cpm = campaign.number, campaign.cpm or 0.0
            decisions.append(decision)
        pages.append(Page(ids, decisions, None, member.audience.new_values, rotation))
    if choice.workings:
        _add_explanations(catalogue, choice, pages)
    return pages


def _add_explanations(catalogue: Catalogue, choice: Choice, pages: list[Page]) -> None:
    assert choice.workings
    waterfall, rules, board, unit = choice.workings
    odds: Odds | SampledOdds | None = None
    kind, odds_left_out = SampledOdds if rules.separations else Odds, None
    for request, (member, page) in enumerate(zip(choice.bucket.members, pages, strict=True)):
        if not member.query.explain:
            continue
        if odds is None or member.left_out != odds_left_out:
            odds, odds_left_out = kind(board.rng, waterfall, request, rules), member.left_out
        best = board.leaders[request][:LEADERS]
        leaders = [_leader(catalogue, member.query, waterfall, unit, *each) for each in best]
        chances = odds.of_page([catalogue.row_of[ad] for ad in page.ads])
        page.explanations = [
            Explanation(decision.reason, chance, chance < ROUGH or kind is SampledOdds, leaders)
            for decision, chance in zip(page.decisions, chances, strict=True)
        ]


def _leader(
    catalogue: Catalogue, query: Query, waterfall: Waterfall, unit: float, row: int, draw: float
) -> Leader:
    ad, tier = catalogue.ad(row), next(tier for tier in waterfall.tiers if row in tier.rows)
    # Beside priced ads, one with no price is fill. Where none has a price, a click is worth 1.
    bid = price(catalogue, query, ad) if catalogue.settings.prices_rank else None
    draw *= unit
    leader = Leader(ad.id, draw, bid or float(not waterfall.has_prices))
    if isinstance(scores := tier.posterior, Scores):
        at, campaign = (tier.rows == row).argmax(), catalogue.campaign_of(ad)
        leader.score = float(draw * scores.slopes[at] + scores.levels[at] * unit)
        worth = draw * leader.bid + (campaign.cpm or 0) / 1000 if scores.are_money else draw
        leader.pacing = leader.score - worth if campaign.is_paced else 0.0
    return leader
