"""A report's scores as people read them: errors in the label's own units, and gains in percent."""

import math
from dataclasses import dataclass
from typing import Any

from steelyard.app.pages.wording import METRIC_MEANINGS, metric_title
from steelyard.core.selection.metrics import METRICS


@dataclass(frozen=True)
class ScoreLine:
    name: str
    role: str
    """The class that gives it a colour."""
    score: float
    interval: list[float] | None
    dropped: bool


@dataclass(frozen=True)
class ScoreChart:
    transfer: dict[str, Any]

    @property
    def title(self) -> str:
        return self.title_of(self.transfer["metric"])

    @property
    def higher_is_better(self) -> bool:
        return METRICS[self.transfer["metric"]].sign > 0

    @property
    def are_of_source(self) -> bool:
        """Whether the candidates could be scored only on source rows."""
        return any(one.get("source_score") is not None for one in self.transfer["candidates"])

    @property
    def meaning(self) -> str:
        """Of the metric that the report leads with."""
        return METRIC_MEANINGS[(self.transfer.get("estimate") or self.transfer)["metric"]]

    @property
    def is_lopsided(self) -> bool:
        """Whether the gain's interval reaches twice as far to one side as to the other."""
        gain, ends = self.transfer.get("gain"), self.transfer.get("interval")
        if gain is None or not ends or None in ends:
            return False
        near, far = sorted(abs(end - gain) for end in ends)
        return bool(far > 2 * near)

    @staticmethod
    def title_of(metric: str) -> str:
        return "typical error (RMSE)" if metric in ("mse", "rmse") else metric_title(metric)

    def value(self, score: float | None, metric: str | None = None) -> float | None:
        """Nobody can picture a squared price, so a squared error is shown as its root."""
        is_squared = (metric or self.transfer["metric"]) == "mse"
        return math.sqrt(max(score, 0)) if is_squared and score is not None else score

    def ends(self, interval: list[float | None] | None, metric: str | None = None) -> list[float] | None:
        known = [value for end in interval or () if (value := self.value(end, metric)) is not None]
        return known if len(known) == 2 else None

    def gain(self, amount: float | None) -> str | None:
        """The share of the error that is removed, or else the points of a score that are won."""
        if amount is None:
            return None
        if self.higher_is_better:
            return f"{100 * amount:+.1f}"
        rival = self.transfer.get("target_only", {}).get("score")
        if not rival:
            return f"{amount:+.3g}"
        share = 1 - (self.value(rival - amount) or 0) / (self.value(rival) or 1)
        return f"{share:+,.0%}" if abs(share) >= 0.0095 else f"{share:+.1%}"

    def entry(self, name: str, role: str, scored: dict[str, Any]) -> ScoreLine | None:
        prefix = "source_" if self.are_of_source else ""
        if (score := self.value(scored.get(f"{prefix}score"))) is None:
            return None
        return ScoreLine(
            name, role, score, self.ends(scored.get(f"{prefix}interval")), scored.get("dropped", False)
        )

    @property
    def entries(self) -> list[ScoreLine]:
        """The served model and the target's labels alone, then the scored candidates, best first."""
        transfer, sign = self.transfer, -1 if self.higher_is_better else 1
        leaders = [
            self.entry("The served blend", "weighted", transfer.get("model", {})),
            self.entry("Target labels alone", "target", transfer.get("target_only", {})),
        ]
        others = (self.entry(one["name"].replace("_", " "), "source", one) for one in transfer["candidates"])
        ranked = sorted(filter(None, others), key=lambda one: (one.dropped, sign * one.score))
        return [*filter(None, leaders), *ranked]
