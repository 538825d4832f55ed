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


async def _unread_log(placement: Placement) -> Findings:
    if placement.mirror and not placement.mirror.head.settings.log_megabytes:
        return {}
    unread = await placement.store.log.trim(placement.keys)
    return {(): unread} if unread else {}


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
UNREAD_LOG = Alert(
    "adpick_log_unread_share",
    "The share of a decision log's room that no reader has fetched. At 1, events are lost.",
    "unread",
    _unread_log,
)
ALERTS = (SILENCE, UNREAD_LOG, BEHIND)
