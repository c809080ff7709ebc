"""What is left of a time limit. With no limit, nothing that it answers depends on the time."""

import math
import time

from steelyard.core.errors import Notice


class Clock:
    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.start = time.monotonic()
        self.skipped: list[str] = []

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def left(self, until: float) -> float:
        """The seconds before the share `until` of the limit is spent."""
        return until * self.limit - self.elapsed

    def allows(self, work: str, until: float = 0.75) -> bool:
        """Whether any such time is left. If not, `work` is noted as left out.

        By default a quarter is kept for fitting the chosen models.
        """
        allowed = self.left(until) > 0
        if not allowed:
            self.leave_out(work)
        return allowed

    def leave_out(self, work: str) -> None:
        if work not in self.skipped:
            self.skipped.append(work)

    def notices(self) -> list[Notice]:
        message = f"To keep within the time limit, these were left out: {', '.join(self.skipped)}."
        return [Notice("time_limit", message)] if self.skipped else []
