"""Stores one placement's rewards in the order that they came, a group at a time."""

import asyncio
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from adpick import limits
from adpick.bandit.models import model_class
from adpick.engine.backlog import Backlog
from adpick.engine.decision_id import Claim
from adpick.engine.held import HeldSelections
from adpick.engine.held_counts import HeldCounts
from adpick.engine.mirror import Mirror
from adpick.engine.placement import DEFAULT, Placement
from adpick.errors import (
    AdpickError,
    Conflict,
    Expired,
    Invalid,
    NotFound,
    Unavailable,
    UnknownPlacement,
)
from adpick.store.calls import PAGE, Outdated
from adpick.store.writes import VOID, Conversion, Outcome, Reward, Ticket
from adpick.tasks import Tasks, group_size, settle

PLACEMENT_DELETED = "the decision's placement has been deleted"
_WHY_EXPIRED = {
    "e": "the decision's reward window has passed",
    "w": "the decision's conversion window has passed",
    "u": "the decision's ad has been deleted",
    "l": "Redis's clock has been past the decision's reward window, so it cannot count safely",
}
_NOT_A_CLICK = "reward must be 0 or 1, since the placement's reward_model is bernoulli"
_NOT_AN_AMOUNT = "conversions and voids need a placement whose reward_model is bernoulli"
_FINAL_REFUSALS = (Conflict, Expired, Invalid)
_MOST_ATTEMPTS = 10


class _Request(Struct):
    target: Claim | str
    outcome: Outcome
    answer: asyncio.Future[str]


class Rewarder:
    """In an outage it holds the rewards that it can verify, and stores them later itself."""

    def __init__(
        self,
        placement: Placement,
        selections: HeldSelections,
        held_counts: HeldCounts,
        backlog: Backlog,
        tasks: Tasks,
    ) -> None:
        self.busy = False
        self._placement = placement
        self._selections = selections
        self._held_counts = held_counts
        self._backlog = backlog
        self._tasks = tasks
        self._waiting: list[_Request] = []
        # What can still change each decision, in its order. A conversion has an entry to itself.
        self._held: dict[tuple[Claim, Conversion | None], list[Outcome]] = {}
        self._loop = asyncio.get_running_loop()

    @property
    def held(self) -> tuple[int, int]:
        return 0, len(self._held)

    def reward(self, target: Claim | str, outcome: Outcome) -> asyncio.Future[str]:
        """Counts the outcome of a decision, or a reward for an ad id.

        The result is "recorded" or "duplicate", and comes only once Redis has said so.
        """
        if len(self._waiting) >= limits.QUEUED_REWARDS:
            raise Unavailable("too many rewards are waiting")
        answer = self._loop.create_future()
        self._waiting.append(_Request(target, outcome, answer))
        if not self.busy:
            self.busy = True
            self._tasks.start(self._serve())
        return answer

    async def store_held(self) -> None:
        # One alone goes first, so that a try in vain costs little.
        for most in (1, PAGE):
            some = {key: [*outcomes] for key, outcomes in islice(self._held.items(), most)}
            answers = [self.reward(key[0], outcome) for key in some for outcome in some[key]]
            for status in await asyncio.gather(*answers, return_exceptions=True):
                if isinstance(status, Exception) and not isinstance(status, _FINAL_REFUSALS):
                    raise status
            for key, outcomes in some.items():
                if self._held[key] == outcomes:
                    del self._held[key]
        if not self._held:
            self._held_counts.forget(rewards=True)

    async def _serve(self) -> None:
        while group := self._waiting[: min(group_size(len(self._waiting)), PAGE)]:
            del self._waiting[: len(group)]
            try:
                await self._store(group)
            except Exception as error:
                for request in group:
                    if isinstance(error, Unavailable):
                        self._hold(request)
                    settle(request.answer, self._explain(error, request.target))
        self.busy = False

    async def _store(self, group: list[_Request]) -> None:
        placement = self._placement
        if self._selections.count and any(isinstance(each.target, str) for each in group):
            # A reward by ad cannot mark its selection, which would then be added a second time.
            await self._selections.store_held()
        # The mirror at hand will do, unless it finds fault with a reward or Redis has moved on.
        if mirror := placement.mirror:
            verdicts = [_verify(mirror, request) for request in group]
            if not any(isinstance(verdict, AdpickError) for verdict in verdicts):
                with suppress(Outdated):
                    return await self._count(mirror, group, verdicts)
        for _ in range(_MOST_ATTEMPTS):
            mirror = await placement.refresh()
            with suppress(Outdated):
                return await self._count(mirror, group, [_verify(mirror, each) for each in group])
        raise Unavailable("the placement's settings change faster than a reward")

    async def _count(
        self, mirror: Mirror, group: list[_Request], verdicts: list[Reward | AdpickError]
    ) -> None:
        placement, letters = self._placement, ""
        if rewards := [verdict for verdict in verdicts if isinstance(verdict, Reward)]:
            now_ms = mirror.now_ms()
            placement.note_change()
            letters = await placement.store.counting.reward(
                placement.keys, mirror.head, now_ms, mirror.catalogue.day(now_ms), rewards
            )
        letter = iter(letters)
        for request, verdict in zip(group, verdicts, strict=True):
            status = _status(next(letter), request) if isinstance(verdict, Reward) else verdict
            settle(request.answer, status)

    def _hold(self, request: _Request) -> None:
        mirror, claim, outcome = self._placement.mirror, request.target, request.outcome
        if mirror is None or isinstance(claim, str) or not self._backlog.has_room_for_rewards:
            return
        key = claim, outcome if isinstance(outcome, Conversion) else None
        earlier = self._held.get(key, [])
        # After a click or a void, only a first void can change the decision.
        if outcome in earlier or (any(earlier) and outcome != VOID):
            return
        verdict = _verify(mirror, request)
        if isinstance(verdict, Reward) and isinstance(ticket := verdict.target, Ticket):
            self._held[key] = [*earlier, outcome]
            if isinstance(outcome, float | int):
                self._held_counts.note_reward(mirror, ticket.decision.number, outcome)
            self._backlog.track(self)

    def _explain(self, error: Exception, target: Claim | str) -> Exception:
        if isinstance(error, UnknownPlacement):
            if isinstance(target, Claim):
                return Expired(PLACEMENT_DELETED)
            if self._placement.name == DEFAULT:
                return _unknown_ad(target)
        return error


def _verify(mirror: Mirror, request: _Request) -> Reward | AdpickError:
    target, outcome = request.target, request.outcome
    verified: Ticket | str | None
    if isinstance(target, str):
        verified = target
    elif not mirror.head.epoch.startswith(target.epoch):
        return Expired(
            "the placement has been reset, or deleted and made again, since the decision"
        )
    elif (verified := mirror.sealer.verify(target)) is None:
        return Invalid("decision_id was not issued by this service, or has been altered")
    if outcome not in (0, 1, None):
        is_amount = isinstance(outcome, float | int)
        if is_amount != model_class(mirror.head.settings).takes_amounts:
            return Invalid(_NOT_A_CLICK if is_amount else _NOT_AN_AMOUNT)
    if isinstance(target, Claim) and mirror.head.settings.log_megabytes:
        return Reward(verified, outcome, target.clear + target.sealed)
    return Reward(verified, outcome)


def _status(letter: str, request: _Request) -> str | AdpickError:
    if letter in "rd":
        return "recorded" if letter == "r" else "duplicate"
    if letter == "c":
        return Conflict("this conversion was counted with another value; a refund needs its own id")
    target = request.target
    return _unknown_ad(target) if isinstance(target, str) else Expired(_WHY_EXPIRED[letter])


def _unknown_ad(ad: str) -> NotFound:
    return NotFound(f"the placement has no ad {ad!r}")
