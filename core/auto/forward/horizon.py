"""How far ahead the rows to predict lie, and the stretches of the past that stand in for them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Ints, Matrix, dense, subsample
from steelyard.core.auto.forward.past import FEWEST_TO_HALVE, Past
from steelyard.core.auto.source.fitted import as_models_read
from steelyard.core.auto.verdict.estimate import EXPECTED_ROWS
from steelyard.core.features.encoders.calendar import Calendar, elapsed
from steelyard.core.learners.tails import Tails
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold
from steelyard.core.selection.metrics import MetricName
from steelyard.core.selection.schemes import STRAYS, LeadFolds
from steelyard.core.transfer.base import Problem

STRETCHES, STRETCH_FIT_ROWS, STRETCH_ROWS = 3, 10_000, 2000
BEYOND_LABELS = 0.3  # of the rows to predict; with less, the target's own labels can judge them


@dataclass(frozen=True)
class Horizon:
    """The labelled rows of both sides, and the stretches of them that stand in for the rows to predict."""

    problem: Problem
    whole: Past
    rows: Ints
    """The places of its rows in the pooled problem."""
    scheme: LeadFolds
    folds: list[Fold]

    @classmethod
    def of(cls, problem: Problem, metric: MetricName, seed: int) -> Self | None:
        """None if there is no time column, the target does not lie ahead, or no stretch can be tested."""
        if (calendar := problem.calendar) is None:
            return None
        pooled, rng = problem.pooled(), np.random.default_rng(seed)
        rows = np.flatnonzero(pooled.weight)
        sample = _timed(as_models_read(pooled.take(rows), None, metric), calendar)
        ahead = _rows_ahead(problem, calendar, rng)
        assert sample.time is not None
        sides = [sample.time[rows < len(problem.source)], sample.time[rows >= len(problem.source)]]
        beyond = [np.mean(elapsed(ahead) >= np.quantile(own, 1 - STRAYS)) for own in sides if len(own)]
        if beyond[0] <= 0.5 or beyond[-1] < BEYOND_LABELS:
            return None
        units = problem.unlabelled_units
        new_units = (
            units is not None and len(units) > 0 and np.isin(units, np.asarray(pooled.groups)).mean() < 0.5
        )
        scheme = LeadFolds.of(sample.time, elapsed(ahead), bool(new_units))
        is_dated = ~_lacks_time(sample.X, calendar)
        found, own = scheme.folds(sample, STRETCHES, rng), sides[1]
        if len(own) >= FEWEST_TO_HALVE and np.ptp(own):
            # Only a fit on the first of the target's labels can show that the rule changed with the target.
            found = LeadFolds(0, 2 * float(own.max() - np.median(own))).folds(sample, 1, rng) + found
        folds = [
            (subsample(kept, STRETCH_FIT_ROWS, rng), subsample(own[is_dated[own]], STRETCH_ROWS, rng))
            for kept, own in found
        ]
        folds = [(kept, own) for kept, own in folds if len(own) and np.ptp(sample.time[kept])]
        whole = Past(
            sample, ahead, calendar, problem.layout, Tails.of(problem.layout, sample, ahead), seed, sides[1]
        )
        return cls(problem, whole, rows, scheme, folds) if folds else None

    def seen_in(self, fold: Fold, most: int, rng: np.random.Generator) -> Past:
        rows = self.whole.rows.take(fold[0]).at_most(most, rng)
        return replace(self.whole, rows=rows, ahead=self.whole.rows.X[fold[1]])


def _lacks_time(X: Matrix, calendar: Calendar) -> NDArray[np.bool_]:
    return dense(X[:, 1:2])[:, 0] > 0 if calendar.has_gaps else np.zeros(X.shape[0], bool)


def _timed(sample: Sample, calendar: Calendar) -> Sample:
    """A labelled row with no time is taken to be from the middle of the past, and not from the target."""
    X, gaps = sample.X, np.flatnonzero(_lacks_time(sample.X, calendar))
    if len(gaps):
        moves = np.median(np.delete(elapsed(X), gaps)) - elapsed(X)[gaps]
        X = X + sparse.csr_array((moves.astype(X.dtype), (gaps, 0 * gaps)), X.shape)
    return replace(sample, X=X, time=elapsed(X))


def _rows_ahead(problem: Problem, calendar: Calendar, rng: np.random.Generator) -> Matrix:
    """The unlabelled rows. If every row has its label, the target over again, after its own end."""
    if problem.unlabelled.shape[0]:
        return problem.typical_unlabelled(EXPECTED_ROWS, rng)
    X = subsample(problem.target.X, EXPECTED_ROWS, rng)
    time, every = elapsed(X), np.arange(X.shape[0])
    moves = np.full(
        len(time), np.clip(time.max() - 1, 0, np.ptp(time) + calendar.step / abs(calendar.span)), X.dtype
    )
    return X + sparse.csr_array((moves, (every, 0 * every)), X.shape)
