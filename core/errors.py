"""What a user is told: errors that stop the work, and notices that do not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


def as_typed(message: str) -> str:
    """With the joiners and direction marks that `repr` spelled out, which Persian and emoji need."""
    return re.sub(
        r"\\\\|\\u(200[c-f])", lambda found: chr(int(found[1], 16)) if found[1] else found[0], message
    )


class SteelyardError(Exception):
    """The root of the tree. The message names the cause, and `code` is stable."""

    code = "invalid_input"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(as_typed(message))
        self.code = code or self.code


class InputError(SteelyardError, ValueError):
    """Something that the user can mend."""


class LimitError(InputError):
    """An input past a stated size limit."""

    code = "limit_exceeded"


class TooCostlyToCheck(Exception):
    """Ends a job's check where the rest would be the job's own work. The job then finds any mistake."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """An `InputError` that passes begins with the subject, such as a file's name."""
    try:
        yield
    except InputError as error:
        error.args = (f"{subject}: {error}",)
        raise


class NotInstalled(SteelyardError, ImportError):
    """A light install was asked for more than it holds."""

    code = "not_installed"


@contextmanager
def needing(subject: str, packages: str = ".") -> Iterator[None]:
    """Say how to get a package that turns out to be missing. `packages` are pip's arguments."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"In a clone of Steelyard, run `pip install {packages}`."
        raise NotInstalled(f"{subject} needs {error.name}, which is not installed. {remedy}") from error


@dataclass(frozen=True)
class Notice:
    """An assumption made or a caution, for a data set's `notes` or a report's `warnings`."""

    code: str
    message: str
    columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", as_typed(self.message))
