"""What a user is told: errors that stop the work, and notices that do not."""

from dataclasses import dataclass, field


class InputError(ValueError):
    """Something that the user can mend. The message names the cause; `code` is stable."""

    def __init__(self, message: str, *, code: str = "invalid_input") -> None:
        super().__init__(message)
        self.code = code


class LimitError(InputError):
    """An input past a stated size limit."""

    def __init__(self, message: str, *, code: str = "limit_exceeded") -> None:
        super().__init__(message, code=code)


@dataclass(frozen=True)
class Notice:
    """An assumption made or a caution, for a data set's `notes` or a report's `warnings`."""

    code: str
    message: str
    columns: list[str] = field(default_factory=list)
