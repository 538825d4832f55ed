"""Tells which learnt figures are rough: they rest on too few clicks, or on stale ones."""

import numpy as np

from adpick.bandit.evidence import Evidence
from adpick.bandit.model import AttributeSummary, Model
from adpick.bandit.slots import fit_slots

# The standard error of a factor's logarithm. It takes at least 32 clicks in both slots.
_MOST_SLOT_ERROR = 0.25
# Clicks that are reported by ad have no slot, so a larger share of them would skew the factors.
_MOST_BY_AD = 0.1
# With fewer clicks, even an attribute that matters seldom gets a high importance.
_FEWEST_CLICKS = 100
# The model's count of recent selections levels off at 100,000, so it cannot be compared with the
# total. An attribute whose count is this high is taken to have come with every selection.
_MANY_SELECTIONS = 80_000


def rough_slots(model: Model, evidence: Evidence, zone: int = 0) -> list[bool]:
    """For each of the model's factors. The first slot's is 1 by definition."""
    slots = len(model.slot_factors(evidence, zone))
    errors = np.sqrt(fit_slots(evidence).covariance.diagonal()).tolist() if slots > 1 else []
    # A fit that had no clicks gives standard errors of 0.
    known = {slot for slot, error in enumerate(errors) if 0 < error <= _MOST_SLOT_ERROR}
    if (clicks := model.slot_clicks(zone)) is not None:
        variances = 1.0 / (clicks + 1e-9)
        known &= set(np.flatnonzero(variances + variances[0] <= _MOST_SLOT_ERROR**2).tolist())
    is_skewed = evidence.successes_by_ad().sum() > _MOST_BY_AD * evidence.successes
    if is_skewed or model.is_stale(evidence):
        known.clear()
    return [slot > 0 and slot not in known for slot in range(slots)]


def rough_attributes(
    model: Model, evidence: Evidence, attributes: list[AttributeSummary]
) -> list[bool]:
    """Goes by the clicks that came by decision id, and each attribute's share of the selections."""
    clicks = float(evidence.by_slot(np.arange(evidence.rows))[..., 1].sum())
    if model.settings.objective != "clicks":
        # The figures are then about conversions, so those are what must be plentiful.
        clicks = evidence.conversions * model.has_estimates

    def share(attribute: AttributeSummary) -> float:
        listed = sum(value.share for value in attribute.values)
        named = sum(value.selections for value in attribute.values) / (listed or 1)
        return 1.0 if named >= _MANY_SELECTIONS else named / max(evidence.selections, named, 1)

    is_stale = model.is_stale(evidence)
    return [is_stale or clicks * share(attribute) < _FEWEST_CLICKS for attribute in attributes]
