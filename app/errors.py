"""The service's own refusals. Mistakes in a user's data are `steelyard.core.errors.InputError`."""


class Refusal(Exception):
    def __init__(self, message: str, *, code: str) -> None:
        super().__init__(message)
        self.code = code


class NotFound(Refusal):
    def __init__(self, what: str, name: str) -> None:
        super().__init__(f"There is no {what} {name[:100]!r}.", code="not_found")


class Conflict(Refusal):
    """The request is sound, but the present state does not allow it."""


class Unauthenticated(Refusal):
    pass


class Forbidden(Refusal):
    pass


class QueueFull(Refusal):
    pass


class StartupError(Exception):
    """The process cannot start as it is configured."""
