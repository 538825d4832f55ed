"""The two calls that count: one for rewards, and one for selections that also brings changes."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import Literal

import msgspec
import orjson
from msgspec.structs import astuple

from adpick import limits
from adpick.bandit.journal import NO_SLOT
from adpick.bandit.models import model_class
from adpick.clock import steady_ms
from adpick.store import lua
from adpick.store.calls import PAGE, call, on_refusal
from adpick.store.journal import describe, describe_conversion, taken_back
from adpick.store.keys import PlacementKeys
from adpick.store.log_entries import outcome_body, shared_of
from adpick.store.records import Changes, Definition, Head
from adpick.store.transport.command import Prefix
from adpick.store.transport.link import Link
from adpick.store.writes import Conversion, Pacing, Reward, SelectionRun, cell_of

# Twice a group of rewards, so one page usually catches up. `Mirror.pages` grows when it does not.
_CHANGES_AT_ONCE = 2 * PAGE

_read_changes = msgspec.json.Decoder(Changes).decode


class _MoreKeys:
    """The keys of the blocks and days that rewards need, each with its place in Lua's KEYS."""

    def __init__(self, place: PlacementKeys, kept_days: int, today: int) -> None:
        self.keys: list[bytes] = []
        self._place = place
        self._blocks: dict[int, int] = {}
        self._days: dict[int, int] = {}
        self._first_day = today - kept_days + 1 if kept_days else inf

    def block(self, name: int) -> int:
        if name not in self._blocks:
            self._blocks[name] = self._add(self._place.block(name))
        return self._blocks[name]

    def report(self, day: int) -> int | Literal[False]:
        """False for a day that is not kept, such as the day 0 of a decision id of format 1."""
        if day >= self._first_day and day not in self._days:
            self._days[day] = self._add(*self._place.reports(day))
        return self._days.get(day, False)

    def _add(self, *keys: bytes) -> int:
        first = len(lua.REWARD.own_keys(self._place.all)) + len(self.keys) + 1
        self.keys += keys
        return first


class Counting:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._sync_prefix = lru_cache(maxsize=4_096)(self._new_sync_prefix)

    async def sync(
        self,
        place: PlacementKeys,
        head: Head | None,
        cursor: int,
        run: SelectionRun | None,
        pacing: Pacing | None = None,
        pages: int = 1,
    ) -> Changes:
        """Stores the selections of `run`, each at most once, and returns what follows `cursor`."""
        epoch, revision = (head.epoch, head.revision) if head else ("", "")
        weight = 0 if cursor else PAGE // 4
        if run:
            prefix, (write, texts) = self._sync_prefix(place, run.block, run.day), _sent_of(run)
            weight += len(run.picks) + 2 * len(run.cells)
        else:
            prefix, write, texts = self._sync_prefix(place), (), ()
        page_size = pages * _CHANGES_AT_ONCE
        request = orjson.dumps(
            (epoch, revision, cursor, page_size, write, astuple(pacing) if pacing else False)
        )
        while isinstance(reply := await self._link.send(prefix, (request, *texts), weight), bytes):
            await on_refusal(self._link, place, reply)
        changes = _read_changes(reply[0])
        if definitions := reply[1]:
            changes.definitions = list(map(Definition.parse, definitions.decode().split("\n")))
        if len(reply) > 2:
            changes.head = Head.parse(reply[2])
        return changes

    def _new_sync_prefix(
        self, place: PlacementKeys, block: int | None = None, day: int = 0
    ) -> Prefix:
        more = () if block is None else (place.block(block), *place.reports(day))
        return self._link.prefix(lua.SYNC, (*lua.SYNC.own_keys(place.all), *more))

    async def reward(
        self, place: PlacementKeys, head: Head, now_ms: int, today: int, rewards: Sequence[Reward]
    ) -> str:
        """Returns a letter for each, as in scripts/reward.lua. Redis checks that `head` stands."""
        model = model_class(head.settings)
        more = _MoreKeys(place, head.settings.report_days, today)
        items: list[tuple[object, ...]] = []
        descriptions = []
        for reward in rewards:
            target, outcome = reward.target, reward.outcome
            if isinstance(target, str):
                items.append(("ad", outcome, target))
                if model.reads_journal:
                    descriptions.append(describe(0, now_ms, NO_SLOT))
                continue
            decision = target.decision
            number, *rest = cell_of(decision, "")
            day, time_ms = decision.day, decision.time_ms
            cell = (str(number), *rest, day, more.report(day), time_ms)
            event = number, min(time_ms, now_ms), decision.slot, decision.codes, decision.zone
            mark = more.block(target.block), target.at, target.expires_ms
            if isinstance(outcome, Conversion):
                described, ending = b"", b""
                if model.reads_journal:
                    described, ending = describe_conversion(outcome.value, *event)
                terms = outcome.id, repr(outcome.value), time_ms + _window_ms(head, outcome)
                items.append(("conversion", *terms, cell, *mark, *ending))
            else:
                described = describe(*event) if model.reads_journal else b""
                value, price = outcome is not None and outcome, decision.price
                items.append(("decision", value, cell, price, *mark))
            descriptions.append(described)
        prices = (head.settings.default_bid or 0, limits.REVENUE_MAGNITUDE)
        day_now = (today, more.report(today))
        request = (head.revision, steady_ms(), model.takes_amounts, *prices, day_now, items)
        log = []
        if head.settings.log_megabytes:
            log = [shared_of(head), *(outcome_body(head.settings, it, now_ms) for it in rewards)]
        (letters,) = await call(
            self._link,
            lua.REWARD,
            place,
            orjson.dumps(request),
            b"".join(descriptions),
            *log,
            more_keys=more.keys,
            weight=2 * len(items),
            replicated=True,
        )
        return str(letters, "ascii")

    async def forget_conversions(self, place: PlacementKeys, now_ms: int) -> None:
        """Frees the ids that have been remembered for long enough, a page at a time."""
        before = now_ms // 1000 - limits.CONVERSION_WINDOW_SECONDS
        forgotten = PAGE
        while forgotten == PAGE:
            (forgotten,) = await call(
                self._link, lua.FORGET_CONVERSIONS, place, before, PAGE, weight=PAGE
            )


def _sent_of(run: SelectionRun) -> tuple[tuple[object, ...], tuple[bytes, ...]]:
    """The `write` of scripts/_commit.lua, and the texts that follow the request."""
    head = run.head
    write = (
        run.mode,
        run.version,
        run.drawn_ms,
        steady_ms(),
        head.first_epoch,
        head.epoch,
        run.first,
        run.expires_ms,
        run.day,
        head.settings.report_days > 0,
        list(run.cells),
        run.picks,
    )
    events = taken_back(run.events) if run.mode == "cancelled" else bytes(run.events)
    journal = events, bytes(run.new_values)
    if not run.log:
        return write, journal
    spans = [(body.first, body.events) for body in run.log]
    return (*write, spans), (*journal, shared_of(head), *(body.data for body in run.log))


def _window_ms(head: Head, conversion: Conversion) -> int:
    if conversion.value < 0:
        return 1000 * limits.CONVERSION_WINDOW_SECONDS
    return 1000 * head.settings.conversion_window_seconds
