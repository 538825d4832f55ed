"""The calls that take the API key: selections and rewards."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import cast

from adpick_client.encoding import batch_result_of, id_text, select_body, selection_of
from adpick_client.errors import AdpickError, Refused, Unavailable
from adpick_client.messages import (
    BatchStatus,
    Context,
    LabelValues,
    Reward,
    RewardStatus,
    Selection,
    SelectRequest,
)
from adpick_client.transport import Deadline, Transport

_log = logging.getLogger("adpick_client")


class AdServerCalls:
    _transport: Transport

    async def select(
        self,
        placement: str = "default",
        *,
        ads: Iterable[str] | None = None,
        exclude: Iterable[str] | None = None,
        bids: Mapping[str, float] | None = None,
        context: Context | None = None,
        count: int | None = None,
        explain: bool = False,
        zone: str | None = None,
        only: LabelValues | None = None,
        without: LabelValues | None = None,
        fallback: str | None = None,
        timeout: float | None = None,
    ) -> Selection | None:
        """The ad to show, or None if none is eligible. Never retried.

        With `fallback`, that ad is returned in place of raising `Unavailable`.
        """
        deadline = self._transport.deadline(timeout)
        body = select_body(
            placement, ads, exclude, bids, context, count, explain, zone, only, without
        )
        try:
            answer = await self._transport.call(
                "POST", "/select", body, deadline, expect="decision_id"
            )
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
        deadline = self._transport.deadline(timeout)
        body = {"selections": [select_body(**request) for request in selections]}
        answer = await self._transport.call(
            "POST", "/select/batch", body, deadline, expect="results"
        )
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
        deadline = self._transport.deadline(timeout)
        batch = list(rewards)
        statuses = await self._send_batch(batch, deadline)
        # Some are stored by now, so a later failure must not hide the statuses.
        with suppress(AdpickError):
            while (unsent := _worth_resending(batch, statuses)) and (
                await self._transport.pause(deadline)
            ):
                resent = await self._send_batch([batch[index] for index in unsent], deadline)
                for index, status in zip(unsent, resent, strict=True):
                    statuses[index] = status
        return statuses

    async def _send(self, reward: Reward, timeout: float | None) -> RewardStatus:
        deadline = self._transport.deadline(timeout)
        answer = await self._transport.call(
            "POST", "/reward", reward, deadline, retry=_counts_once(reward), expect="status"
        )
        return cast(RewardStatus, answer["status"])

    async def _send_batch(self, batch: list[Reward], deadline: Deadline) -> list[BatchStatus]:
        retry = all(map(_counts_once, batch))
        answer = await self._transport.call(
            "POST", "/reward/batch", {"rewards": batch}, deadline, retry=retry, expect="results"
        )
        return [result["status"] for result in answer["results"]]


def _counts_once(reward: Reward) -> bool:
    return bool(reward.get("decision_id"))


def _worth_resending(batch: list[Reward], statuses: list[BatchStatus]) -> list[int]:
    return [
        index
        for index, status in enumerate(statuses)
        if status == "unavailable" and _counts_once(batch[index])
    ]
