"""Numbers a worker's decisions, so that Redis can keep two bits for each."""

import secrets
from collections.abc import Sequence

from adpick.choice.decision import Page
from adpick.engine.decision_id import BLOCK_NAME_BYTES
from adpick.engine.mirror import Mirror
from adpick.store.writes import Mode, SelectionRun

BLOCK_SIZE = 4_096


class Blocks:
    """Hands out indexes in one block after another. A block's runs must be stored in order."""

    def __init__(self) -> None:
        self._epoch = ""
        self._name = self._next = self._expires_ms = 0

    def begin(self, mode: Mode, mirror: Mirror, now_ms: int, pages: Sequence[Page]) -> SelectionRun:
        """An empty run with room for the pages. Its indexes stay free until `advance`."""
        head, end = mirror.head, self._next
        for page in pages:
            end += len(page.ads)
        if self._epoch != head.epoch or self._expires_ms <= now_ms or end > BLOCK_SIZE:
            # Random, so that neither another worker nor a failover can hand out the same id.
            self._epoch, self._name = head.epoch, secrets.randbits(8 * BLOCK_NAME_BYTES)
            self._next = self._expires_ms = 0
        window_ms = head.settings.reward_window_seconds * 1000
        if self._expires_ms < now_ms + window_ms:
            # A hundredth to spare, so that few writes need to move the key's expiry.
            self._expires_ms = now_ms + window_ms + window_ms // 100
        day = pages[0].decisions[0].day
        return SelectionRun(
            mode, head, mirror.cursor, now_ms, day, self._name, self._next, self._expires_ms
        )

    def advance(self, run: SelectionRun) -> None:
        """Marks the run's indexes as used."""
        self._next = run.end

    def abandon(self) -> None:
        """Leaves the current block to a run that is still to be stored."""
        self._epoch = ""
