"""The rows that one fit may see, and the models of them that several candidates build on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, mean_one, subsample
from steelyard.core.auto.source.additive import Bends, Exponential, OfLogarithm
from steelyard.core.auto.source.models import BENT_COLUMNS, KERNEL_ROWS, RELEVANCE_ROWS, usual_linear
from steelyard.core.auto.source.spaces import KernelFeatures, centres, column_relevance, relevant_space
from steelyard.core.auto.source.views import with_columns
from steelyard.core.features.encoders.calendar import Calendar, Term, recalls_season
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.gbm import Gbm, StartedTrees
from steelyard.core.learners.level import Level, Summed, fit_level, fit_trend
from steelyard.core.learners.linear import Linear, LinearPredictor
from steelyard.core.learners.tails import NO_TAILS, Tails
from steelyard.core.sample import Sample
from steelyard.core.threads import worked_once

STEPS, STEP_SIZE = 24, 0.3  # by which a line follows the level while it learns the rest
ANCHORS, KERNEL_COST = 200, 3.0
LINE_ROWS, FEWEST_RECENT = 50_000, 30
FEWEST_TO_HALVE = 10  # target labels, of which the first half is tested on the second
OTHERS = -1
"""In place of a `Term`, for the columns that are not the calendar's."""


@dataclass(frozen=True)
class Past:
    rows: Sample
    """With their `time`."""
    ahead: Matrix
    """Some of the rows that are to be predicted."""
    calendar: Calendar
    layout: Layout
    tails: Tails
    seed: int
    target_time: Floats
    """Of all the target's labelled rows, which a stretch's fit may lack."""
    is_seasonless: bool = False
    plain: "Past | None" = None
    """If the labels are logarithms, the same rows with their own labels."""

    @worked_once
    def time(self) -> Floats:
        assert self.rows.time is not None
        return self.rows.time

    @worked_once
    def age(self) -> Floats:
        """From 0 for the last row to 1 for the first."""
        return np.asarray((self.time.max() - self.time) / np.ptp(self.time))

    @worked_once
    def far(self) -> float:
        """The time of the last row to be predicted."""
        return max(float(self.ahead[:, :1].max()), float(self.time.max()))

    @worked_once
    def has_season(self) -> bool:
        span, reach = np.array([np.ptp(self.time), self.far - self.time.min()]) * abs(self.calendar.span)
        return len(self.calendar.season) > 0 and not self.is_seasonless and recalls_season(span, reach)

    def columns(self, *terms: int) -> Ints:
        """Those with these terms, and all that are not the calendar's. The season counts once it recurs."""
        own = np.full(self.layout.width, OTHERS)
        own[: len(self.calendar.terms)] = self.calendar.terms
        is_read = np.isin(own, [*terms, Term.GAP, OTHERS])
        is_read[self.calendar.season] &= self.has_season
        return np.flatnonzero(is_read)

    def weighted(self, factor: Floats) -> Self:
        """Rows with a factor of 0 are left out."""
        if factor.min() == 1:
            return self
        rows = self.rows.with_weight(self.rows.weight * factor).take(factor > 0)
        return replace(self, rows=rows.with_weight(mean_one(rows.weight)))

    def trees(self, learner: Gbm, *terms: int) -> Predictor:
        """Of the places in the cycles, and of these terms."""
        ignored = np.setdiff1d(np.arange(self.layout.width), self.columns(Term.PLACE, *terms))
        return replace(learner, ignored=tuple(ignored.tolist()), seed=self.seed).fit(self.rows)

    @worked_once
    def line(self) -> Summed:
        """A curve for each column and cycle, and then the level."""
        rows = replace(self._some, X=only(self._some.X, self.columns(Term.MAIN_WAVE, Term.DETAIL)))
        tails = NO_TAILS if self.plain else self.tails
        rows = self._bends.sample(tails.sample(rows))
        cost = usual_linear(rows.X).C if sparse.issparse(rows.X) else 1.0
        shape, steps = self._beside_steps(Linear(cost, 1e-4), rows)
        return self._levelled(tails.wrap(self._bends.wrap(shape)), steps)

    @property
    def level(self) -> Predictor:
        """The line's, with its constant, for trees to start from."""
        shape, level = self.line.parts
        assert isinstance(level, Level)
        return replace(level, values=level.values + shape.scores(self._some.X[:1000]).mean(axis=0))

    @worked_once
    def kernel(self) -> Summed:
        """A smooth function of all the columns and cycles together, and then the level."""
        features, some, placed = (self.plain or self)._kernel_rows
        rows, cycles = self.rows.take(some), self.columns(Term.MAIN_WAVE, Term.DETAIL)
        cycles = cycles[cycles < len(self.calendar.terms)]
        both, steps = self._beside_steps(
            Linear(KERNEL_COST, 1e-4), replace(rows, X=np.hstack([placed, rows.X[:, cycles]]))
        )
        smooth = features.predictor(replace(both, coef=both.coef[: placed.shape[1]]))
        coef = np.zeros((self.layout.width, *both.coef.shape[1:]))
        coef[cycles] = both.coef[placed.shape[1] :]
        return self._levelled(Summed([smooth, LinearPredictor(coef, np.zeros_like(both.intercept))]), steps)

    @worked_once
    def trend(self) -> Level:
        return fit_trend(*self._misses(self.line.parts[0]), self._reach)

    @worked_once
    def of_logarithms(self) -> Self | None:
        if not OfLogarithm.suits(self.rows):
            return None
        return replace(self, rows=replace(self.rows, y=np.log(self.rows.y + self._offset)), plain=self)

    def unlogged(self, model: Predictor) -> Predictor:
        """A model `of_logarithms`, as one of the labels. Their mean is above that of the logarithms."""
        grown = Exponential(model, 0, 1, float(np.log(self.rows.y.max() + self._offset)) + 0.5)
        latest = np.argsort(self.age, kind="stable")[: min(len(self.age) // 2 + 1, 2000)]
        rows = self.rows.take(latest)
        factor = rows.weight @ (rows.y + self._offset) / (rows.weight @ grown.predict(rows.X))
        return replace(grown, offset=self._offset, factor=float(factor))

    @worked_once
    def recent(self) -> Self:
        """The last rows alone: as far back as the rows to predict lie ahead, but never just a handful."""
        last, order = self.time.max(), np.sort(self.time)
        start = min(2 * last - self.far, order[-min(FEWEST_RECENT, len(order))], order[order < last][-1])
        return self.weighted((self.time >= start).astype(np.float64))

    @worked_once
    def is_latest(self) -> NDArray[np.bool_]:
        """The rows since the target's first label or, if there are none yet, as many of the last."""
        start = self.target_time.min()
        if self.time.max() < start:
            start = np.sort(self.time)[-len(self.target_time) :][0]
        return self.time >= float(start)

    @worked_once
    def _some(self) -> Sample:
        return self.rows.at_most(LINE_ROWS, np.random.default_rng(self.seed))

    def _misses(self, shape: Predictor) -> tuple[Floats, Floats, Floats]:
        """Between the rows' times and their weights."""
        rows = self._some
        assert rows.time is not None
        return rows.time, rows.y - shape.predict(rows.X), rows.weight

    @property
    def _offset(self) -> float:
        return 0.0 if self.rows.y.min() > 0 else 0.1 * float(self.rows.y.mean())

    @property
    def _reach(self) -> float:
        """The level and the trend are flat from this time on."""
        return max(self.far, float(self.time.max() + np.ptp(self.time) / 2))

    def _levelled(self, shape: Predictor, steps: Level) -> Summed:
        return Summed([shape, steps if self.rows.n_classes else fit_level(*self._misses(shape), self._reach)])

    def _beside_steps(self, learner: Linear, rows: Sample) -> tuple[LinearPredictor, Level]:
        """A linear model, and the level that was fitted with it so that no column takes the level's part."""
        assert rows.time is not None
        count, width = int(np.clip(len(np.unique(rows.time)) // 4, 1, STEPS)), rows.X.shape[1]
        knots = np.linspace(self.time.min(), self.time.max(), count + 1)

        def steps(time: Floats) -> Floats:
            each = np.clip((time[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
            return np.asarray(np.column_stack([each * STEP_SIZE, each.mean(axis=1)]) / learner.C**0.5)

        fitted = learner.fit(replace(rows, X=with_columns(rows.X, steps(rows.time))))
        return replace(fitted, coef=fitted.coef[:width]), Level(knots, steps(knots) @ fitted.coef[width:])

    @worked_once
    def _bends(self) -> Bends:
        numbers = self.layout.of_kind(Kind.NUMBER)
        numbers = numbers[numbers >= len(self.calendar.terms)]
        if sparse.issparse(self.rows.X) or len(numbers) > BENT_COLUMNS // max(self.rows.n_classes - 1, 1):
            return Bends(numbers[:0], np.zeros(0))
        return Bends.of(subsample(self.rows.X, KERNEL_ROWS, np.random.default_rng(self.seed)), numbers)

    @worked_once
    def _kernel_rows(self) -> tuple[KernelFeatures, Ints, Floats]:
        """A space in which the columns count as quick trees use them; some rows, and their features."""
        rng = np.random.default_rng(self.seed)
        some = subsample(np.arange(len(self.rows)), KERNEL_ROWS, rng)
        few = replace(self, rows=self.rows.take(subsample(some, 2000, rng)))
        trees = few.trees(Gbm(20, 4, 0.3, start=self.level), Term.MAIN_WAVE)
        assert isinstance(trees, StartedTrees)
        read = self.columns(Term.PLACE, Term.MAIN_WAVE)
        relevance = column_relevance(trees, subsample(few.rows.X, RELEVANCE_ROWS, rng), rng)
        # Where the trees use nothing, all the columns count alike. The elapsed time never does.
        relevance = only(relevance if relevance[read].any() else relevance + 1, read)
        space = relevant_space(few.rows.X, relevance, self.seed)
        features = KernelFeatures(space, centres(space.place(few.rows.X), ANCHORS, rng))
        return features, some, features.of(self.rows.X[some])


def only(X: Matrix, columns: Ints) -> Matrix:
    """The other columns are 0, so that a linear model gives them no part."""
    kept = np.isin(np.arange(X.shape[-1]), columns).astype(X.dtype)
    return sparse.csr_array(X @ sparse.diags_array(kept)) if sparse.issparse(X) else X * kept
