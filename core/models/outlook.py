"""Drift for a model with a time column: what is only the passing of time, and what score to expect."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, cast

import numpy as np
import pyarrow as pa
from scipy import special

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.calendar import elapsed
from steelyard.core.models.drift import ColumnProfile, sampled_rows
from steelyard.core.models.intervals.by_site import SiteCoverage
from steelyard.core.models.intervals.conformal import Coverage, Judged
from steelyard.core.models.reports import DriftReport, ExpectedScore, TransferReport
from steelyard.core.selection.metrics import METRICS, MetricName
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table
from steelyard.core.wording import METRIC_WORDS, number

if TYPE_CHECKING:
    from steelyard.core.features.encoded import Encoded

SPELLS, FEWEST_IN_SPELL, BY_CHANCE = 12, 15, 1e-5
LEEWAY = 1.25  # one more spell may go a little further than a dozen did


@storable("dated_profile")
@dataclass(frozen=True)
class DatedProfile:
    columns: ColumnProfile | None
    """Of all but the time. None if there are no others."""
    swings: dict[str, float]
    """For each column that has always moved with time, as the weather does, its widest gap so far."""

    @classmethod
    def of(cls, data: "Encoded", time_names: list[str]) -> Self:
        if not (names := {name: name for name in data.target.sample.types if name not in time_names}):
            return cls(None, {})
        target = data.target.sample.select(names)
        own, source = ColumnProfile.of(replace(data.target, sample=target)), data.source
        rows = sampled_rows(source.sample, None)
        past = source.sample.take(rows)
        # A column that only the target has never moved before, so one value stands for its past.
        cells = {
            name: past.data[name] if name in past.types else target.data[name].take(0 * rows)
            for name in names
        }
        past = Table(pa.table(cells), target.types)
        time, scores = elapsed(source.features.X)[source.sampled[rows]], own.scores(past)
        spells = np.array_split(
            np.argsort(time, kind="stable"), min(SPELLS, 2 + len(rows) // FEWEST_IN_SPELL, len(rows))
        )
        means = np.array(
            [scores.sums(np.bincount(one, minlength=len(rows)) / len(one), (1,))[0] for one in spells]
        )
        # Pearson's test of whether a score's mean differs between the spells.
        mean, square = scores.sums(np.full(len(rows), 1 / len(rows)))
        spread = np.square(means - mean).mean(axis=0) * len(rows) / np.maximum(square - mean**2, 1e-9)
        moves = scores.owners[special.chdtrc(len(spells) - 1, spread) < BY_CHANCE]
        gaps = np.max([scores.gaps(one - dense(own.columns.moments)[0]) for one in means], axis=0)
        return cls(own, {name: float(gaps[at]) for at, name in enumerate(own.widths) if at in moves})

    def compare(
        self, encoder: Encoder, table: Table, weight: Floats | None, units: Ints | None
    ) -> DriftReport:
        if self.columns is None:
            return {"verdict": "no_shift", "rows": table.rows, "columns": [], "pairs": [], "warnings": []}
        found = self.columns.compare(encoder, table, weight, units)
        pairs = [pair for pair in found["pairs"] if self.swings.keys().isdisjoint(pair)]
        excused = {name for pair in found["pairs"] for name in pair}.difference(*pairs)
        for one in found["columns"]:
            is_usual = one["name"] in self.swings and one["gap"] <= LEEWAY * self.swings[one["name"]]
            one["shifted"] &= not is_usual and one["name"] not in excused
        has_moved = any(one["shifted"] for one in found["columns"])
        return {**found, "verdict": "shifted" if has_moved else "no_shift", "pairs": pairs}


@storable("outlook")
@dataclass(frozen=True)
class Outlook:
    """The forward score, and what it was the score of."""

    metric: MetricName
    score: float
    interval: list[float]
    hardness: float
    last: float
    """The elapsed time of the last label."""
    far: float
    """That up to which the interval holds as it is."""

    @classmethod
    def of(
        cls, transfer: TransferReport, judged: Judged, coverage: Coverage | SiteCoverage, far: float
    ) -> Self | None:
        own = transfer["model"]  # A target of new sites has another score than the judged rows.
        score, ends = own.get("source_score", own["score"]), own.get("source_interval", own["interval"])
        if score is None or ends is None:
            return None
        hardness = np.average(_hardness(judged.rows.X, judged.outputs, coverage), weights=judged.rows.weight)
        metric = cast(MetricName, transfer["metric"])
        return cls(
            metric,
            score,
            [end or 0.0 for end in ends],
            float(hardness),
            float(elapsed(judged.rows.X).max()),
            far,
        )

    def expected(
        self, X: Matrix, outputs: Floats, weight: Floats | None, coverage: Coverage | SiteCoverage
    ) -> ExpectedScore:
        """The score follows how hard the rows look, and its interval widens with their lead."""
        metric, words = METRICS[self.metric], METRIC_WORDS[self.metric]
        factor = (
            float(np.average(_hardness(X, outputs, coverage), weights=weight) / self.hardness)
            if self.hardness
            else 1.0
        )
        further = max(float(np.quantile(elapsed(X), 0.99) - self.last) / (self.far - self.last or 1), 1.0)
        value, ends = (
            metric.times(self.score, factor),
            metric.widened(self.interval, max(1 / factor, 1), max(factor, 1) * further),
        )
        now, low, high, before = (
            number(each**0.5 if self.metric == "mse" else each) for each in (value, *ends, self.score)
        )
        phrase = METRIC_WORDS["rmse"].phrase if self.metric == "mse" else words.phrase
        sentence = f"On these rows {phrase} should be about {now} ({low} to {high})."
        sentence += f" The backtest gave {before}."
        return {
            "metric": self.metric,
            "value": value,
            "interval": ends,
            "backtest": self.score,
            "sentence": sentence,
        }


def _hardness(X: Matrix, outputs: Floats, coverage: Coverage | SiteCoverage) -> Floats:
    """Each row's likely squared error, up to a factor."""
    if outputs.ndim > 1:
        return np.asarray(1 - np.square(outputs).sum(axis=1))
    size = coverage.difficulty.of(X, outputs) if coverage.difficulty else np.ones(len(outputs))
    return (size * coverage.wider_if_new(X, outputs) if isinstance(coverage, SiteCoverage) else size) ** 2
