"""The troubles that every placement is watched for."""

from adpick.engine.placement import Placement
from adpick.reporting.alerts import Alert, Findings
from adpick.reporting.campaigns import shortfalls

# Fewer successes than this go missing by chance, which would give every placement a series.
_FEWEST_MISSING = 10


async def _missing_successes(placement: Placement) -> Findings:
    missing = await placement.store.reports.missing_successes(placement.keys)
    return {(): missing} if missing >= _FEWEST_MISSING else {}


async def _campaigns_behind(placement: Placement) -> Findings:
    mirror = await placement.refresh()
    if not mirror.head.settings.campaigns:
        return {}
    return {(its_id,): it for its_id, it in shortfalls(mirror.catalogue, mirror.now_ms()).items()}


SILENCE = Alert(
    "adpick_missing_successes",
    "Successes that a placement would usually have had since its last one, "
    "or in an earlier silence that still shuts most of its ads out.",
    "silent",
    _missing_successes,
)
BEHIND = Alert(
    "adpick_campaign_shortfall",
    "The share of its goal that a campaign which is behind is projected to miss.",
    "behind",
    _campaigns_behind,
    ("campaign",),
)
ALERTS = (SILENCE, BEHIND)
