"""What is left of a time limit. With no limit, nothing that it answers depends on the time."""

import math
import time


class Clock:
    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.start = time.monotonic()
        self.skipped: list[str] = []

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def allows(self, work: str, until: float) -> bool:
        """Whether less than the share `until` of the limit is spent. If not, `work` is noted as left out."""
        allowed = self.elapsed < until * self.limit
        if not allowed and work not in self.skipped:
            self.skipped.append(work)
        return allowed

    def rows_allowed(self, rows: int, seconds_per_row: float, until: float) -> int:
        """How many of `rows` can be fitted before the share `until` of the limit is spent."""
        allowed = int(max(min(rows, (until * self.limit - self.elapsed) / max(seconds_per_row, 1e-12)), 0))
        if allowed < rows and "some source rows" not in self.skipped:
            self.skipped.append("some source rows")
        return allowed
