"""Words for Redis's refusals, and a log that tells of each episode once."""

import logging
import math
import re
import time

from adpick import metrics
from adpick.errors import Unavailable
from adpick.store.transport import internals

log = logging.getLogger("adpick")

# Refusals closer together than this are one episode.
_EPISODE_SECONDS = 5.0
# Redis 6.2 puts this before a script's error, and later versions after it. Valkey 9.1 has no hash.
_PLACE_IN_SCRIPT = re.compile(
    r"^(ERR )?Error running script \(call to \w+\): (@user_script: ?\d+: )+-?"
    r"| script: (\w+, )?on @user_script:\d+\.$"
)


def parse_error(text: str) -> Exception:
    """The same exception for a refusal, whether or not a script met it."""
    return internals.parse_error(_PLACE_IN_SCRIPT.sub("", text))


def explain(refusal: Exception) -> str:
    """Redis's whole error, but for a script's hash and line."""
    text = _PLACE_IN_SCRIPT.sub("", str(refusal))
    # Redis gives the system's error for its append-only file, and none for a snapshot.
    return f"its disk is full or cannot be written: {text}" if "MISCONF" in text else text


class RefusalLog:
    def __init__(self, server: str) -> None:
        self._server = server
        self._kind: type[Exception] | None = None
        self._last_at = -math.inf

    def report(self, refusal: Exception) -> Unavailable:
        """Counts and logs a refusal, and returns the error for its caller."""
        metrics.REDIS_ERRORS.inc()
        cause, now = explain(refusal), time.monotonic()
        if type(refusal) is not self._kind or now > self._last_at + _EPISODE_SECONDS:
            log.warning("%s refuses commands: %s", self._server, cause)
        self._kind, self._last_at = type(refusal), now
        return Unavailable(f"Redis refused: {cause}")

    def end_episode(self) -> None:
        self._kind = None
