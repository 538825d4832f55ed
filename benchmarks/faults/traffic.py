"""Ad servers that select, reward and retry, and keep their own books of what was acknowledged."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import httpx
import orjson
import uvloop

from benchmarks.faults.connections import Connections
from harness.servers import PATIENCE_SECONDS, wait_for

ADS = [f"ad-{number}" for number in range(10)]
_SELECTORS, _REWARDERS = 64, 32
_RETRY_SECONDS = 0.05
_BATCH_SHARE, _BATCH_SIZE = 0.1, 50
# The share of acknowledged rewards that are sent again, as by an at-least-once queue.
_REPEAT_SHARE = 0.05
# Stands for the reply to a request that the service may have carried out.
_CUT_OFF = ()

# The body of a call to /select.
Request = dict[str, Any]


class Outcome(NamedTuple):
    placement: str
    ad: str
    reward: int


class Reward(NamedTuple):
    """Anything that is sent to /reward about a decision."""

    placement: str
    ad: str
    decision_id: str
    # The rest of the body, such as {"reward": 1} or {"shown": False}.
    says: Mapping[str, Any]


class Visitors:
    """Decides what is asked for, and what follows each selection. A subclass can keep a log."""

    def __init__(self, reward_share: float = 1.0, seed: int = 0) -> None:
        self._reward_share, self._random = reward_share, random.Random(seed)

    def request(self, placement: str) -> Request:
        return {"placement": placement}

    def react(self, request: Request, reply: Any, waited: float) -> list[Reward]:
        """They may reach the service in any order."""
        if self._random.random() >= self._reward_share:
            return []
        says = {"reward": int(self._random.random() < 0.3)}
        return [Reward(request["placement"], reply["ad"], reply["decision_id"], says)]

    def note_answer(self, reward: Reward, status: str) -> None:
        """Called once for each reward."""

    def note_cut_off(self, request: Request, waited: float) -> None:
        """A selection was asked for, and the connection broke."""


@dataclass
class Books:
    decisions: int = 0
    degraded: int = 0
    failed_selects: int = 0
    retried_rewards: int = 0
    expired_rewards: int = 0
    # Acknowledged, sent again, and not known as a duplicate: Redis had lost them.
    recorded_twice: int = 0
    acknowledged: Counter[Outcome] = field(default_factory=Counter)
    longest_select_seconds: float = 0.0


class Traffic:
    """Runs in the background for a `with` block, whose end waits for every reward's answer."""

    def __init__(
        self,
        url: str,
        placements: Sequence[str],
        *,
        other_replicas: Sequence[str] = (),
        visitors: Visitors | None = None,
        overdue: Sequence[Reward] = (),
        most_waiting: int = 2_000,
        seed: int = 0,
    ) -> None:
        """Selecting pauses while `most_waiting` rewards are yet to be sent.

        `overdue` rewards, for earlier decisions, are sent among the others.
        """
        self._most_waiting = most_waiting
        self.books = Books()
        self._replicas = [Connections(each) for each in (url, *other_replicas)]
        self._placements, self._overdue = placements, overdue
        self._visitors = visitors or Visitors(seed=seed)
        self._random = random.Random(seed)
        self._selecting = True

    def __enter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1)
        self._running = self._thread.submit(uvloop.run, self._run())
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._grace_seconds = 0 if error_type else PATIENCE_SECONDS
        self._selecting = False
        self._thread.shutdown()
        if not error_type:
            self._running.result()

    def wait_for_decisions(self, total: int) -> None:
        while (made := self.books.decisions) < total:
            self._wait_until_past(made)

    def wait_for_rewards(self, more: int) -> None:
        total = self._acknowledged() + more
        wait_for(lambda: self._is_alive() and self._acknowledged() >= total, "rewards to be stored")

    def _wait_until_past(self, made: int) -> None:
        wait_for(lambda: self._is_alive() and self.books.decisions > made, "another decision")

    def _acknowledged(self) -> int:
        return sum(list(self.books.acknowledged.values()))

    def _is_alive(self) -> bool:
        if self._running.done():
            self._running.result()
        return True

    async def _run(self) -> None:
        rewards: asyncio.Queue[Reward] = asyncio.Queue(self._most_waiting)
        with ExitStack() as stack:
            for connections in self._replicas:
                stack.enter_context(closing(connections))
            async with asyncio.timeout(None) as giving_up, asyncio.TaskGroup() as tasks:
                rewarders = [tasks.create_task(self._reward(rewards)) for _ in range(_REWARDERS)]
                selectors = [tasks.create_task(self._select(rewards)) for _ in range(_SELECTORS)]
                selectors.append(tasks.create_task(self._send_overdue(rewards)))
                while self._selecting:
                    await asyncio.sleep(_RETRY_SECONDS)
                giving_up.reschedule(asyncio.get_running_loop().time() + self._grace_seconds)
                await asyncio.wait(selectors)
                await rewards.join()
                for rewarder in rewarders:
                    rewarder.cancel()

    async def _send_overdue(self, rewards: asyncio.Queue[Reward]) -> None:
        for reward in self._overdue:
            await rewards.put(reward)

    async def _select(self, rewards: asyncio.Queue[Reward]) -> None:
        books = self.books
        while self._selecting:
            request = self._visitors.request(self._random.choice(self._placements))
            started = time.monotonic()
            reply = await self._post("/select", request)
            waited = time.monotonic() - started
            books.longest_select_seconds = max(books.longest_select_seconds, waited)
            if reply is _CUT_OFF:
                self._visitors.note_cut_off(request, waited)
            if not reply:
                books.failed_selects += 1
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if not reply["ad"]:
                continue
            books.decisions += 1
            books.degraded += reply["degraded"]
            for reward in self._visitors.react(request, reply, waited):
                await rewards.put(reward)

    async def _reward(self, rewards: asyncio.Queue[Reward]) -> None:
        while True:
            group = [await rewards.get()]
            if self._random.random() < _BATCH_SHARE:
                group += [rewards.get_nowait() for _ in range(min(_BATCH_SIZE, rewards.qsize()))]
            for reward, status in zip(group, await self._deliver(group), strict=True):
                self._visitors.note_answer(reward, status)
                if status == "expired":
                    self.books.expired_rewards += 1
                elif (value := reward.says.get("reward")) is not None:
                    self.books.acknowledged[Outcome(reward.placement, reward.ad, value)] += 1
            if self._random.random() < _REPEAT_SHARE:
                repeated = await self._deliver(group)
                self.books.recorded_twice += repeated.count("recorded")
            for _ in group:
                rewards.task_done()

    async def _deliver(self, group: list[Reward]) -> list[str]:
        """Sends the whole group until each of its rewards has a final answer."""
        bodies = [{"decision_id": reward.decision_id, **reward.says} for reward in group]
        while True:
            if len(bodies) == 1:
                reply = await self._post("/reward", bodies[0])
            else:
                reply = await self._post("/reward/batch", {"rewards": bodies})
            statuses = [each["status"] for each in reply.get("results", [reply])] if reply else []
            if "invalid" in statuses:
                raise RuntimeError(f"A genuine reward was refused: {reply}")
            if statuses and "unavailable" not in statuses:
                return statuses
            self.books.retried_rewards += len(group)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _post(self, path: str, body: object) -> Any:
        """The reply, which is empty if the request is worth sending again."""
        replica = self._random.choice(self._replicas)
        try:
            status, content = await replica.post(path, orjson.dumps(body))
        except ConnectionRefusedError:
            return None
        except (OSError, EOFError):
            return _CUT_OFF
        if status == 200:
            return orjson.loads(content)
        if status == 204:
            return {"ad": None}
        if status == 410:
            return {"status": "expired"}
        if status == 503:
            return None
        raise RuntimeError(f"{path} gave {status} {content!r}")


def call(url: str, method: str, path: str, body: object = None) -> Any:
    """Makes a call that is safe to repeat, until the service is there to answer it."""

    def attempt() -> httpx.Response | None:
        with suppress(httpx.TransportError):
            response = httpx.request(method, url + path, json=body, trust_env=False, timeout=60)
            return None if response.status_code == 503 else response
        return None

    return wait_for(attempt, f"an answer to {method} {path}").raise_for_status().json()


def create(url: str, placements: Sequence[str], **settings: object) -> None:
    for name in placements:
        call(url, "PUT", f"/placements/{name}", {"ads": ADS, **settings})


def stored_rewards(url: str, placements: Sequence[str]) -> Counter[Outcome]:
    stored: Counter[Outcome] = Counter()
    for name in placements:
        for ad in call(url, "GET", f"/placements/{name}")["ads"]:
            stored[Outcome(name, ad["id"], 1)] = ad["successes"]
            stored[Outcome(name, ad["id"], 0)] = ad["failures"]
    return stored


def stored_selections(url: str, placements: Sequence[str]) -> int:
    replies = (call(url, "GET", f"/placements/{name}") for name in placements)
    return sum(reply["totals"]["selections"] for reply in replies)
