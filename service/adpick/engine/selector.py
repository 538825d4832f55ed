"""Selects ads for one placement, a group of requests at a time."""

import asyncio

from msgspec import Struct

from adpick import limits
from adpick.choice.chooser import Chooser
from adpick.choice.decision import Query
from adpick.engine.blocks import Blocks
from adpick.engine.cohort import Cohort
from adpick.engine.drawing import Drawn, draw
from adpick.engine.held import HeldSelections
from adpick.engine.held_counts import HeldCounts
from adpick.engine.joining import start_joining
from adpick.engine.mirror import Mirror, row_of
from adpick.engine.placement import Placement
from adpick.engine.queue import Answer, Queue, Request
from adpick.engine.reviewer import Reviewer
from adpick.errors import Unavailable, Unconfirmed
from adpick.store.log_entries import selection_bodies
from adpick.store.writes import Mode, SelectionRun
from adpick.tasks import Tasks, group_size, settle

# Fewer requests than this wait for the next cohort, in which they may find company.
_WORTH_A_TRIP = 8


class _Unstored(Struct):
    drawn: Drawn
    run: SelectionRun


class Selector:
    """One round trip stores a group's selections and brings the counts for the next group.

    A request joins a group before that group's counts are asked for, so it sees all that was
    acknowledged before it. It is answered once its own selection is stored. If Redis refuses a
    group's selections, nobody has seen them, and its requests are drawn again.

    While the mirror is probably current, a group draws ahead from it, and Redis refuses the
    selections unless it was. That saves the group one of its two round trips.
    """

    def __init__(
        self,
        placement: Placement,
        chooser: Chooser,
        reviewer: Reviewer,
        held: HeldSelections,
        held_counts: HeldCounts,
        cohort: Cohort,
        tasks: Tasks,
    ) -> None:
        self.busy = False
        # The task that serves the queue, while there is one. It ends when the store closes.
        self._serving: asyncio.Task[None] | None = None
        self._placement = placement
        self._chooser = chooser
        self._reviewer = reviewer
        self._held = held
        self._held_counts = held_counts
        self._cohort = cohort
        self._tasks = tasks
        self._queue = Queue()
        self._blocks = Blocks()
        # While it is set, each group is searched for new ads before its counts are asked for.
        self._ads_are_joining = False
        self._loop = asyncio.get_running_loop()

    def select(self, query: Query, *, admitted: bool = False) -> asyncio.Future[Answer | None]:
        """The result is None if no ad is eligible. A batch is `admitted` with its first query."""
        mirror = self._placement.mirror
        if query.ads is not None:
            draws = len(query.ads)
        elif query.only and mirror:
            index = mirror.catalogue.labels.index
            draws = min([index(key).count(values) for key, values in query.only.items()])
        else:
            draws = len(mirror.catalogue.row_of) if mirror else limits.CANDIDATES
        if query.explain:
            # An explanation takes about as long as this many draws.
            draws = 4 * draws + 12_000
        request = Request(query, draws, self._loop.create_future())
        self._queue.add(request, admitted=admitted)
        self._placement.requests += 1
        if not self.busy:
            self.busy = True
            self._cohort.join(self._start)
        return request.answer

    def _start(self) -> None:
        self._serving = self._loop.create_task(self._serve())

    async def _serve(self) -> None:
        unstored, waiting = None, self._queue.waiting
        while True:
            group = self._queue.take(group_size(len(waiting)))
            in_hand = [*group, *unstored.drawn.served] if unstored else [*group]
            try:
                unstored = await self._round(unstored, group, in_hand)
            except Exception as error:
                unstored = None
                for request in in_hand:
                    settle(request.answer, error)
            if unstored is None and len(waiting) < _WORTH_A_TRIP:
                break
        self._serving, self.busy = None, bool(waiting)
        if waiting:
            self._cohort.join(self._start)

    async def _round(
        self, unstored: _Unstored | None, group: list[Request], in_hand: list[Request]
    ) -> _Unstored | None:
        """Stores and answers `unstored`. Returns what it has drawn for `group` after that."""
        placement, reviewer, joins = self._placement, self._reviewer, []
        if not (unstored or self._ads_are_joining) and (mirror := placement.probably_current()):
            unstored, group = self._draw_ahead(mirror, group)
        if self._ads_are_joining and group and (mirror := placement.mirror):
            joins = start_joining(placement, mirror, reviewer.model(mirror), group, self._tasks)
            self._ads_are_joining = bool(joins)
            # Lets them reach Redis ahead of the exchange, which then brings the new ads.
            await asyncio.sleep(0)

        try:
            stored = await placement.exchange(unstored.run if unstored else None)
            again, unstored = self._answer(unstored, stored=stored) if unstored else [], None
            if again:
                self._queue.put_back([*again, *group])
                group = self._queue.take(len(again) + len(group))
                in_hand += group
            if not group:
                return None
            mirror = await placement.finish_loading()
        except Unavailable as cause:
            self._answer_without_redis([*self._hold(unstored, cause), *group], cause)
            return None
        if joins:
            await asyncio.wait(joins)
        if reviewer.needs_attending(mirror):
            await reviewer.attend(mirror)
        drawn = self._draw(mirror, group)
        drawn.answer_refused()
        self._queue.put_back(drawn.early)
        return self._number(drawn, "fresh")

    def _draw_ahead(
        self, mirror: Mirror, group: list[Request]
    ) -> tuple[_Unstored | None, list[Request]]:
        """Also returns the requests that must wait for fresh counts."""
        if self._reviewer.needs_attending(mirror):
            return None, group
        drawn = self._draw(mirror, group)
        # A refusal has no write to confirm it, so it is judged again.
        return self._number(drawn, "ahead"), [request for request, _ in drawn.refused] + drawn.early

    def _draw(self, mirror: Mirror, group: list[Request]) -> Drawn:
        drawn = draw(self._chooser, mirror, self._reviewer.model(mirror), group, degraded=False)
        if drawn.early:
            self._ads_are_joining = True
        return drawn

    def _number(self, drawn: Drawn, mode: Mode) -> _Unstored | None:
        if not drawn.served:
            return None
        run = self._blocks.begin(mode, drawn.mirror, drawn.now_ms, drawn.pages)
        if run.head.settings.log_megabytes:
            run.log += selection_bodies(drawn.mirror.catalogue, run, drawn.pages)
        run.add(drawn.pages, journal=drawn.journal)
        return _Unstored(drawn, run)

    def _answer(self, unstored: _Unstored, *, stored: bool) -> list[Request]:
        """Returns the requests that must be drawn again."""
        drawn, run = unstored.drawn, unstored.run
        if not stored:
            return drawn.served
        self._blocks.advance(run)
        drawn.answer(run.block, run.first, degraded=False)
        return []

    def _hold(self, unstored: _Unstored | None, cause: Unavailable) -> list[Request]:
        """Deals with selections whose write failed. Returns the requests still unanswered."""
        if unstored is None:
            return []
        drawn, run = unstored.drawn, unstored.run
        if isinstance(cause, Unconfirmed):
            # Redis may have them, so they must be sent again just as they are. But an ad with a
            # cap cannot be shown without Redis's word.
            run.mode = "cancelled" if _has_caps(drawn.mirror, run) else "held"
            self._blocks.abandon()
            self._held.add_unconfirmed(run)
            if run.mode == "held":
                drawn.answer(run.block, run.first, degraded=True)
        return drawn.served

    def _answer_without_redis(self, group: list[Request], cause: Unavailable) -> None:
        mirror, held = self._placement.last_known(), self._held
        if not (mirror and mirror.catalogue.row_of and held.has_room):
            lack = "knows no ads for it" if held.has_room else "can hold no more selections"
            refusal = Unavailable(f"{cause}, and this worker {lack}")
            for request in group:
                settle(request.answer, None if request.query.ads == [] else refusal)
            return
        catalogue, model = mirror.catalogue, self._reviewer.model(mirror)
        stored, catalogue.evidence = catalogue.evidence, self._held_counts.evidence(mirror)
        try:
            drawn = draw(self._chooser, mirror, model, group, degraded=True)
        finally:
            catalogue.evidence = stored
        drawn.answer_refused()
        if drawn.served:
            place = held.add(mirror, drawn.now_ms, drawn.pages, journal=drawn.journal)
            drawn.answer(*place, degraded=True)


def _has_caps(mirror: Mirror, run: SelectionRun) -> bool:
    return any(row_of(number) in mirror.catalogue.capped for number, *_ in run.cells)
