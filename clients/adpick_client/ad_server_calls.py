"""The calls that take the API key: selections and rewards."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Unpack, cast

from adpick_client.encoding import batch_result_of, id_text, select_body, selection_of
from adpick_client.errors import AdpickError, Refused, Unavailable
from adpick_client.messages import (
    BatchStatus,
    Reward,
    RewardStatus,
    Selection,
    SelectOptions,
    SelectRequest,
)
from adpick_client.transport import Call, Caller

_log = logging.getLogger("adpick_client")


class AdServerCalls(Caller):
    async def select(
        self,
        placement: str = "default",
        *,
        fallback: str | None = None,
        timeout: float | None = None,
        **options: Unpack[SelectOptions],
    ) -> Selection | None:
        """The ad to show, or None if none is eligible. Never retried.

        With `fallback`, that ad is returned in place of raising `Unavailable`.
        """
        body = select_body(placement, **options)
        try:
            answer = await self._call(timeout).json("POST", "/select", body, expect="decision_id")
        except Unavailable as error:
            if fallback is None:
                raise
            _log.warning("Showing the fallback ad: %s", error)
            return Selection(fallback, decision_id=None, degraded=True)
        return None if answer is None else selection_of(answer)

    async def select_batch(
        self, selections: Iterable[SelectRequest], *, timeout: float | None = None
    ) -> list[Selection | Refused | Unavailable | None]:
        """For each of up to 1,000 requests, what `select` would return or raise. Never retried."""
        call = self._call(timeout)
        body = {"selections": [select_body(**request) for request in selections]}
        answer = await call.json("POST", "/select/batch", body, expect="results")
        return [batch_result_of(result) for result in answer["results"]]

    async def reward(
        self, decision_id: str, reward: float = 1, *, timeout: float | None = None
    ) -> RewardStatus:
        """Reports a selection's outcome. It counts once, so it is retried until the deadline."""
        return await self._send({"decision_id": decision_id, "reward": reward}, timeout)

    async def withdraw(self, decision_id: str, *, timeout: float | None = None) -> RewardStatus:
        """Takes back a selection that nobody saw. Retried until the deadline."""
        return await self._send({"decision_id": decision_id, "shown": False}, timeout)

    async def void(self, decision_id: str, *, timeout: float | None = None) -> RewardStatus:
        """Makes a selection a miss for good, taking back any click. Retried until the deadline."""
        return await self._send({"decision_id": decision_id, "void": True}, timeout)

    async def convert(
        self, decision_id: str, conversion: str, value: float = 0, *, timeout: float | None = None
    ) -> RewardStatus:
        """Reports a conversion by your own id for it, or with a negative value a refund.

        The id counts once in the placement, so it is retried until the deadline.
        """
        return await self._send(
            {"decision_id": decision_id, "conversion": id_text(conversion), "value": value}, timeout
        )

    async def reward_ad(
        self,
        ad: str,
        reward: float = 1,
        *,
        placement: str = "default",
        timeout: float | None = None,
    ) -> RewardStatus:
        """Reports an outcome without a decision id. Every copy would count, so it is sent once."""
        return await self._send({"placement": placement, "ad": ad, "reward": reward}, timeout)

    async def reward_batch(
        self, rewards: Iterable[Reward], *, timeout: float | None = None
    ) -> list[BatchStatus]:
        """A status for each of up to 1,000 rewards. Only those with a decision id are retried."""
        call = self._call(timeout)
        batch = list(rewards)
        statuses = await _send_batch(call, batch)
        # Some are stored by now, so a later failure must not hide the statuses.
        with suppress(AdpickError):
            while (unsent := _worth_resending(batch, statuses)) and await call.pause():
                resent = await _send_batch(call, [batch[index] for index in unsent])
                for index, status in zip(unsent, resent, strict=True):
                    statuses[index] = status
        return statuses

    async def _send(self, reward: Reward, timeout: float | None) -> RewardStatus:
        call = self._call(timeout)
        answer = await call.json(
            "POST", "/reward", reward, retry=_counts_once(reward), expect="status"
        )
        return cast(RewardStatus, answer["status"])


async def _send_batch(call: Call, batch: list[Reward]) -> list[BatchStatus]:
    body = {"rewards": batch}
    retry = all(map(_counts_once, batch))
    answer = await call.json("POST", "/reward/batch", body, retry=retry, expect="results")
    return [result["status"] for result in answer["results"]]


def _counts_once(reward: Reward) -> bool:
    return bool(reward.get("decision_id"))


def _worth_resending(batch: list[Reward], statuses: list[BatchStatus]) -> list[int]:
    return [
        index
        for index, status in enumerate(statuses)
        if status == "unavailable" and _counts_once(batch[index])
    ]
