"""What a worker's round trip tells Redis for the sake of pacing."""

import math

from adpick.choice.pacing.traffic import HOURS, calendar_time
from adpick.engine.mirror import Mirror
from adpick.store.writes import Pacing, SelectionRun


def pacing_for(mirror: Mirror, requests: int, run: SelectionRun | None) -> Pacing:
    catalogue, now_ms = mirror.catalogue, mirror.now_ms()
    campaigns, pacer = catalogue.campaigns, catalogue.campaigns.pacer
    hour = int(HOURS * calendar_time(now_ms, catalogue.settings.timezone))
    pacing = Pacing(hour, requests, wants_traffic=pacer.curve_day != catalogue.day(now_ms))
    # Selections that were held are of ads that are not paced.
    if not run or run.mode not in ("ahead", "fresh"):
        return pacing

    progress = pacer.progress(run.drawn_ms, run.day, catalogue.evidence)
    pacing.paces_revenue = catalogue.settings.holdout > 0 and progress.paces_revenue
    for number in run.campaigns:
        campaign = campaigns.by_number.get(number)
        if not (campaign and campaign.is_paced):
            continue
        delivery = campaigns.delivery(number)
        room = campaigns.room(campaign, run.day) if campaign.cpm else math.inf
        lines = progress.lines[..., pacer.lines.column_of[number]].ravel().tolist()
        have_moved = tuple(lines) != delivery.lines
        if have_moved or room < math.inf:
            most = room < math.inf and delivery.selections + int(room)
            pacing.by_campaign[str(number)] = most, have_moved and lines
    return pacing
