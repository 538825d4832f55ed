"""How many selections each campaign will have had when its flight ends."""

from typing import NamedTuple

import numpy as np

from adpick.choice.catalogue import Catalogue
from adpick.choice.pacing.lines import BUDGET, DAILY_BUDGET, GOAL
from adpick.choice.pacing.traffic import calendar_time
from adpick.definitions import CampaignState

# A campaign is taken to be keeping up with this share of its band in hand, or while it is no more
# than this other share of the band, and a busy hour, behind an even delivery.
_IN_HAND, _GRACE = 0.05, 0.25
_ON_TRACK = 0.98


class Projection(NamedTuple):
    # What an even delivery would have given it by now.
    due: int
    at_end: int
    state: CampaignState


def project(catalogue: Catalogue, now_ms: int) -> dict[str, Projection]:
    """By campaign id. The figures mean something only where there is a goal.

    One that keeps up will meet its goal. Any other is getting all that it can, so its pace since
    yesterday began is carried forward.
    """
    lines, curve = catalogue.campaigns.pacer.lines, catalogue.campaigns.pacer.curve
    progress = lines.progress(now_ms, curve, catalogue.evidence)
    goals, band, left = lines.amounts[GOAL], progress.bands[GOAL], progress.left[GOAL]
    keeps_up = progress.surplus[GOAL] >= 1 + _IN_HAND * band
    busiest_hour = curve.peak * progress.lines[2, GOAL] * left.clip(None, 1)
    keeps_up |= progress.shortfalls * goals <= 1 + _GRACE * band + busiest_hour

    now = calendar_time(now_ms, lines.zone)
    yesterday = now // 1 - 1
    elapsed = (curve.clock(now) - np.maximum(progress.starts, yesterday)).clip(1e-12)
    more = np.where(keeps_up, np.inf, lines.selections_since(yesterday) / elapsed * left)

    # What a budget buys is known beforehand only under `cpm`.
    later_days = np.ceil(progress.lines[1, GOAL]) - np.ceil(progress.lines[1, DAILY_BUDGET])
    by_days = progress.remaining[DAILY_BUDGET] + lines.amounts[DAILY_BUDGET] * later_days
    money = np.minimum(progress.remaining[BUDGET], by_days)
    bought = np.divide(
        1000 * money, lines.cpm, out=np.full_like(money, np.inf), where=lines.cpm > 0
    )
    more = np.minimum(np.minimum(more, bought), goals - lines.delivered)
    at_end = np.rint(lines.delivered + more.clip(0) * progress.goes_on)
    due = np.rint(lines.delivered + progress.shortfalls * goals)

    projections = {}
    for campaign in catalogue.settings.campaigns:
        at = lines.column_of[campaign.number]
        state: CampaignState = catalogue.campaign_state(campaign, now_ms)
        if state == "serving" and at_end[at] < _ON_TRACK * goals[at]:
            state = "behind"
        projections[campaign.id] = Projection(int(due[at]), int(at_end[at]), state)
    return projections
