"""Requests for selections, and the queue in which they wait for their placement's next group."""

import asyncio
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from adpick import limits
from adpick.choice.decision import Page, Query
from adpick.errors import Unavailable
from adpick.tasks import settle

# These bound a group's memory, and how long it keeps the event loop from other placements.
_DRAWS_PER_GROUP = 400_000
_SLOTS_PER_GROUP = 500
_MOST_ATTEMPTS = 50


class Answer(Struct, gc=False):
    page: Page
    decision_ids: list[str]
    degraded: bool
    has_holdout: bool


class Request(Struct):
    query: Query
    draws: int
    # None if no ad is eligible.
    answer: asyncio.Future[Answer | None]
    # Set when Redis would not take the query's new ads.
    known_ads_only: bool = False
    attempts: int = 1


class Queue:
    def __init__(self) -> None:
        self.waiting: deque[Request] = deque()
        self._draws = 0

    def add(self, request: Request, *, admitted: bool) -> None:
        if self._draws > limits.QUEUED_DRAWS and not admitted:
            raise Unavailable("too many selections are waiting")
        self.waiting.append(request)
        self._draws += request.draws

    def take(self, most: int) -> list[Request]:
        group: list[Request] = []
        draws = slots = 0
        waiting = self.waiting
        while (
            waiting and len(group) < most and draws < _DRAWS_PER_GROUP and slots < _SLOTS_PER_GROUP
        ):
            group.append(request := waiting.popleft())
            self._draws -= request.draws
            query = request.query
            # Each attribute costs about a draw more, and a posterior of its own a few slots.
            draws += request.draws * (1 + len(query.context or ()))
            slots += query.slots + 3 * bool(query.ads or query.only or query.context)
        return group

    def put_back(self, requests: Sequence[Request]) -> None:
        """Puts requests that must be drawn again at the front, in their order."""
        for request in reversed(requests):
            request.attempts += 1
            if request.attempts > _MOST_ATTEMPTS:
                settle(request.answer, Unavailable("the candidates change faster than a choice"))
            else:
                self.waiting.appendleft(request)
                self._draws += request.draws
