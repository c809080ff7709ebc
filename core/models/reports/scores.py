"""A report's scores as people read them: errors in the label's own units, and gains in percent."""

import math
from dataclasses import dataclass

from steelyard.core.models.reports import TransferReport
from steelyard.core.wording import METRIC_WORDS, Interval, change, number


@dataclass(frozen=True)
class TransferScores:
    transfer: TransferReport

    @property
    def title(self) -> str:
        return self.title_of(self.transfer["metric"])

    @property
    def higher_is_better(self) -> bool:
        return METRIC_WORDS[self.transfer["metric"]].higher_is_better

    @property
    def are_of_source(self) -> bool:
        """Whether the candidates could be scored only on source rows."""
        return any(one.get("source_score") is not None for one in self.transfer["candidates"])

    @property
    def meaning(self) -> str:
        """Of the metric that the report leads with."""
        return METRIC_WORDS[(self.transfer.get("estimate") or self.transfer)["metric"]].meaning

    @property
    def is_lopsided(self) -> bool:
        """Whether the gain's interval reaches twice as far to one side as to the other."""
        gain, (low, high) = self.transfer["gain"], self.transfer["interval"] or (None, None)
        if gain is None or low is None or high is None:
            return False
        near, far = sorted(abs(end - gain) for end in (low, high))
        return far > 2 * near

    @staticmethod
    def title_of(metric: str) -> str:
        return "typical error (RMSE)" if metric in ("mse", "rmse") else METRIC_WORDS[metric].title

    def value(self, score: float | None, metric: str | None = None) -> float | None:
        """Nobody can picture a squared price, so a squared error is shown as its root."""
        is_squared = (metric or self.transfer["metric"]) == "mse"
        return math.sqrt(max(score, 0)) if is_squared and score is not None else score

    def ends(self, interval: Interval, metric: str | None = None) -> list[float] | None:
        known = [value for end in interval or () if (value := self.value(end, metric)) is not None]
        return known if len(known) == 2 else None

    def gain(self, amount: float | None) -> str | None:
        """The share of the error that is removed, or else the points of a score that are won."""
        if amount is None:
            return None
        if self.higher_is_better:
            return f"{100 * amount:+.1f}"
        rival = self.transfer["target_only"]["score"] if "target_only" in self.transfer else None
        if not rival:
            return "+" * (amount >= 0) + number(amount)
        return change(1 - (self.value(rival - amount) or 0) / (self.value(rival) or 1))
