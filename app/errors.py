"""The service's own refusals. Mistakes in a user's data are `steelyard.core.errors.InputError`."""

from steelyard.core.errors import SteelyardError


class NotFound(SteelyardError):
    def __init__(self, what: str, name: str) -> None:
        super().__init__(f"There is no {what} {name[:100]!r}.", code="not_found")


class Conflict(SteelyardError):
    """The request is sound, but the present state does not allow it."""


class Unauthenticated(SteelyardError):
    pass


class Forbidden(SteelyardError):
    pass


class QueueFull(SteelyardError):
    pass


class Busy(SteelyardError):
    """The request waited too long for its turn, and nothing of it was done."""

    code = "busy"


class StartupError(SteelyardError):
    """The process cannot start as it is configured."""

    code = "cannot_start"
