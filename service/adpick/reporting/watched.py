"""The troubles that every placement is watched for."""

from adpick.engine.placement import Placement
from adpick.reporting.alerts import Alert, Findings

# Fewer successes than this go missing by chance, which would give every placement a series.
_FEWEST_MISSING = 10


async def _missing_successes(placement: Placement) -> Findings:
    missing = await placement.store.reports.missing_successes(placement.keys)
    return {(): missing} if missing >= _FEWEST_MISSING else {}


SILENCE = Alert(
    "adpick_missing_successes",
    "Successes that a placement would usually have had since its last one, "
    "or in an earlier silence that still shuts most of its ads out.",
    "silent",
    _missing_successes,
)
ALERTS = (SILENCE,)
