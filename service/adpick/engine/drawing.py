"""Gives each request of a group its page, or the reason that it gets none."""

from collections.abc import Sequence
from itertools import filterfalse

from msgspec import Struct
from msgspec.structs import replace

from adpick import metrics
from adpick.bandit.model import Model
from adpick.choice.chooser import Chooser, check_slots
from adpick.choice.decision import Page, Query
from adpick.choice.eligibility import NewAds, check_prices
from adpick.choice.pages import write_pages
from adpick.definitions import PlacementSettings
from adpick.engine.decision_id import Sealer
from adpick.engine.mirror import Mirror
from adpick.engine.queue import Answer, Request
from adpick.errors import Invalid, Unavailable
from adpick.tasks import settle


class Drawn(Struct):
    """A group after its draws. No request has been answered yet."""

    mirror: Mirror
    sealer: Sealer
    has_holdout: bool
    now_ms: int
    journal: bool
    served: list[Request] = []
    pages: list[Page] = []
    # Each with its error, or with None if no ad is eligible.
    refused: list[tuple[Request, Exception | None]] = []
    # Those that name ads which have to join first.
    early: list[Request] = []

    def answer(self, block: int, at: int, *, degraded: bool) -> None:
        """Answers the served requests, whose decisions stand in `block` from index `at` on."""
        issue = self.sealer.issue
        for place, request in enumerate(self.served):
            page, ids = self.pages[place], []
            for decision in page.decisions:
                ids.append(issue(decision, block, at))
                at += 1
            if without_redis := degraded or request.known_ads_only:
                metrics.DEGRADED_SELECTIONS.inc(len(ids))
            settle(request.answer, Answer(page, ids, without_redis, self.has_holdout))

    def answer_refused(self) -> None:
        for request, outcome in self.refused:
            settle(request.answer, outcome)


def draw(
    chooser: Chooser, mirror: Mirror, model: Model, group: Sequence[Request], *, degraded: bool
) -> Drawn:
    now_ms, settings = mirror.now_ms(), mirror.head.settings
    drawn = Drawn(mirror, mirror.sealer, settings.holdout > 0, now_ms, model.reads_journal)
    ready, queries = [], []
    for request in group:
        if request.answer.done():
            continue
        query = request.query
        try:
            _check_names(settings, query)
        except Invalid as fault:
            drawn.refused.append((request, fault.with_traceback(None)))
            continue
        ready.append(request)
        goes_without = degraded or request.known_ads_only
        queries.append(replace(query, waits_for_new_ads=False) if goes_without else query)

    choices = chooser.choose(mirror.catalogue, model, queries, now_ms, degraded=degraded)
    outcomes = write_pages(mirror.catalogue, choices, now_ms)
    for place, request in enumerate(ready):
        outcome = outcomes[place]
        if isinstance(outcome, Page) and outcome.ads:
            drawn.served.append(request)
            drawn.pages.append(outcome)
            if settings.log_megabytes:
                outcome.context, outcome.degraded = request.query.context, request.known_ads_only
        elif isinstance(outcome, NewAds):
            drawn.early.append(request)
        elif isinstance(outcome, Invalid):
            drawn.refused.append((request, outcome))
        elif new_ads(mirror, request.query):
            lack = Unavailable("Redis is away, and this worker knows no eligible candidate")
            drawn.refused.append((request, lack))
        else:
            drawn.refused.append((request, None))
    return drawn


def new_ads(mirror: Mirror, query: Query) -> tuple[str, ...]:
    known = mirror.catalogue.row_of
    return tuple(dict.fromkeys(filterfalse(known.__contains__, query.ads or ())))


def check_query(mirror: Mirror, model: Model, query: Query) -> None:
    """Raises all that drawing would, so that an invalid request makes no ad join."""
    _check_names(mirror.head.settings, query)
    check_slots(model, query)
    check_prices(mirror.catalogue, query, mirror.now_ms())


def _check_names(settings: PlacementSettings, query: Query) -> None:
    for name in query.context or ():
        if name not in settings.known_attributes:
            raise Invalid(f"the placement has no attribute {name!a:.40}; name it in its context")
    for key in query.only or ():
        if key not in settings.known_labels:
            raise Invalid(f"only names the label {key!r}, which no ad of the placement has had")
    if query.zone:
        settings.zone_number(query.zone)
