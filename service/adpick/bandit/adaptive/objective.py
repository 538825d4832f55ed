"""Adds up the fits of clicks, conversions and orders into one set of weights to serve from."""

from copy import copy
from dataclasses import replace

import numpy as np

from adpick.bandit.adaptive.conversions import ConversionFit, Conversions
from adpick.bandit.adaptive.estimates import Estimates
from adpick.bandit.adaptive.exposure import TRIALS, click_intercepts
from adpick.bandit.adaptive.memory import Memory
from adpick.bandit.adaptive.orders import fit_orders
from adpick.bandit.adaptive.terms import Term
from adpick.bandit.counts import Floats


def combine(memory: Memory, conversions: Conversions, fit: ConversionFit) -> tuple[Memory, float]:
    """A memory whose rates are in proportion to the objective, and what a rate of 1 is worth."""
    terms, unit = list(map(copy, fit.terms)), TRIALS
    effects, variances = np.zeros((2, len(fit.estimates.bonuses)))
    served = replace(memory, labels=replace(memory.labels, variances=fit.label_variances))
    if fit.slopes:
        slope, *slopes = fit.slopes
        for term, of_clicks, its in zip(terms, memory.terms, (0.0, *slopes), strict=True):
            _add_clicks(term, of_clicks, its)
        # What is unknown about an ad's clicks matters only as far as its prior still does.
        reliance = slope * fit.estimates.pool.clicks / fit.estimates.believed[0]
        effects += slope * click_intercepts(memory)
        variances += np.minimum(reliance, 1.0) ** 2 / memory.estimates.believed[0]
    of_orders = np.zeros_like(effects)
    if terms and fit.objective == "value" and conversions.are_orders.any():
        singles = terms[: 1 + len(memory.vocabulary.names)]
        orders = fit_orders(conversions, singles, memory.vocabulary)
        for term, shared, own in zip(singles[1:], orders.shared, orders.affinities, strict=True):
            term.shared, term.affinities = term.shared + shared, term.affinities + own.astype("f4")
        unit, of_orders = unit * orders.usual, orders.effects
        variances += orders.variances
    served.terms, served.estimates = terms, _moved(fit.estimates, effects + of_orders, variances)
    return served, unit


def _add_clicks(term: Term, of_clicks: Term, slope: float) -> None:
    term.shared = term.shared + of_clicks.shared
    if not term.names:
        return
    term.affinities = term.affinities + np.float32(slope) * of_clicks.affinities
    # The sum gets the information that would leave it as uncertain as its two parts are.
    unknown = 1.0 / (1.0 / term.variance + term.information)
    unknown += slope**2 / (1.0 / of_clicks.variance + of_clicks.information)
    term.variance += slope**2 * of_clicks.variance
    information = np.maximum(1.0 / unknown - 1.0 / term.variance, 0.0)
    term.information = information * (term.information > 0)
    term.importance = float(np.hypot(term.importance, slope * of_clicks.importance))


def _moved(estimates: Estimates, effects: Floats, variances: Floats) -> Estimates:
    """With these added to the log odds. The bonus stays as many standard deviations."""
    bonuses = estimates.bonuses * np.sqrt(1.0 + variances * estimates.believed[0])
    believed, optimistic = estimates.believed.copy(), estimates.optimistic.copy()
    scales = np.exp(estimates.bonuses - bonuses - effects)
    believed[1] /= np.exp(effects)
    optimistic[1] *= scales
    return replace(
        estimates,
        believed=believed,
        optimistic=optimistic,
        variances=estimates.variances + variances,
        bonuses=bonuses,
        miss_weights=estimates.miss_weights * scales,
    )
