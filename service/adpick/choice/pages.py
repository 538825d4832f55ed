"""Writes out what was chosen: each request's ads, decisions and explanations."""

from adpick.choice.catalogue import Catalogue
from adpick.choice.chooser import Choice
from adpick.choice.decision import EMPTY, Decision, Page, Reason, holdout_parts
from adpick.choice.eligibility import price
from adpick.errors import Invalid


def write_pages(catalogue: Catalogue, choices: list[Choice], now_ms: int) -> list[Page | Invalid]:
    """The answers in the order of the queries. The catalogue must be as `choose` left it."""
    day = catalogue.day(now_ms)
    answers: list[Page | Invalid] = []
    for choice in choices:
        parts = holdout_parts(catalogue.settings) if choice.overrides else 0
        held_out, taken = choice.overrides or ({}, {})
        for request, rows in enumerate(choice.rows.tolist()):
            entry, promised = choice.entries[request], taken.get(request)
            if error := entry.waterfall.error:
                answers.append(type(error)(*error.args))
                continue
            codes, holdout = entry.audience.codes, parts if promised is None else 0
            rotation = held_out.get(request)
            usual: Reason = "holdout" if rotation else "draw"
            page = Page([], [], None, entry.audience.new_values, rotation)
            for slot, row in enumerate(rows):
                if row == EMPTY:
                    break
                ad = catalogue.ad(row)
                reason: Reason = "min_share" if row == promised else usual
                earns = price(catalogue, entry.query, ad) or 0.0
                decision = Decision(
                    ad.number, now_ms, day, slot, codes, reason, holdout, earns, entry.zone
                )
                if ad.campaign:
                    campaign = catalogue.campaign_of(ad)
                    decision.campaign, decision.cpm = campaign.number, campaign.cpm or 0.0
                page.ads.append(ad.id)
                page.decisions.append(decision)
            if choice.workings and entry.query.explain and page.ads:
                page.explanations = choice.workings.explain(catalogue, request, entry, page)
            answers.append(page)
    return answers
