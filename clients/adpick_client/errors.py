"""The ways a call can fail, one class for each thing a caller should do about it."""


class AdpickError(Exception):
    """A call failed. `status` is the HTTP status, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Refused(AdpickError):
    """The service turned the request down and changed nothing. Sending it again will not help."""


class Expired(Refused):
    """The decision's reward or conversion window has passed, or its ad was reset or deleted."""


class Unavailable(AdpickError):
    """No usable answer came in time. The request may or may not have taken effect."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after
