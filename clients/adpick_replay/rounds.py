"""The replay itself: a selection and its reward for each row, one after another."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from click import ClickException
from tqdm import tqdm

from adpick_client import AsyncClient
from adpick_client.messages import Reward
from adpick_replay.recording import Recording

# The seconds from the start at which a row is due.
Pace = Callable[[int], float]

_MISSES_PER_BATCH = 200


@dataclass
class Played:
    """What a replay has selected and earned so far."""

    # Rounds played with each ad, in the recording's order.
    selections: dict[str, int]
    rows_read: int = 0
    rounds: int = 0
    total_reward: int = 0
    # The same for each zone, if the recording has zones. These list only the ads that were played.
    zones: dict[str | None, "Played"] = field(default_factory=dict)

    def add(self, ad: str, reward: int | None) -> None:
        self.rows_read += 1
        if reward is not None:
            self.selections[ad] = self.selections.get(ad, 0) + 1
            self.total_reward += reward
            self.rounds += 1


async def play_rounds(
    client: AsyncClient,
    placement: str,
    recording: Recording,
    max_rounds: int | None = None,
    pace: Pace | None = None,
) -> Played:
    """Plays the rows in order.

    A row that cannot say how the selected ad would have done is no round, and its selection is
    withdrawn: the replay method of Li, Chu, Langford and Wang (2011).
    """
    positions = {ad: position for position, ad in enumerate(recording.ads)}
    played = Played(dict.fromkeys(recording.ads, 0))
    rows = len(recording)
    if max_rounds is not None and recording.shown is None:
        rows = min(rows, max_rounds)
    # A selection counts as a miss until it is answered, so the next round need not wait for a 0.
    misses: list[Reward] = []
    clock = asyncio.get_running_loop().time
    started = clock()
    # disable=None draws the bar only on a terminal.
    with tqdm(range(rows), unit=" rows", disable=None, leave=False) as progress:
        for row in progress:
            if pace is not None:
                await asyncio.sleep(started + pace(row) - clock())
            context, zone = recording.context.of(row) or None, recording.context.zone_of(row)
            selection = await client.select(placement, context=context, zone=zone)
            if selection is None or selection.decision_id is None or selection.ad not in positions:
                raise ClickException(
                    f"the ads of placement {placement} were changed during the run"
                )
            reward = recording.reward(row, positions[selection.ad])
            played.add(selection.ad, reward)
            if recording.context.zone_column:
                played.zones.setdefault(zone, Played({})).add(selection.ad, reward)
            if reward is None:
                await client.withdraw(selection.decision_id)
                continue
            if reward:
                await client.reward(selection.decision_id, reward)
            else:
                misses.append({"decision_id": selection.decision_id, "reward": 0})
            if len(misses) == _MISSES_PER_BATCH:
                await _send(client, misses)
            if played.rounds == max_rounds:
                break
    await _send(client, misses)
    return played


async def _send(client: AsyncClient, misses: list[Reward]) -> None:
    if misses and "unavailable" in await client.reward_batch(misses):
        raise ClickException("the service could not store the rewards")
    misses.clear()
