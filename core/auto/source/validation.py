"""The source rows on which the source's models are compared, and what each learner showed there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Ints, subsample
from steelyard.core.auto.source.views import View
from steelyard.core.learners.base import Learner, Predictor
from steelyard.core.learners.calibration import softmax
from steelyard.core.learners.expansion import Expanded
from steelyard.core.learners.linear import Linear, LinearPredictor
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold
from steelyard.core.selection.metrics import row_losses, squared_loss
from steelyard.core.selection.schemes import RowFolds, Scheme

FEWEST_TRIAL_ROWS, TRIAL_ROWS = 500, 12_000  # on which models are compared and penalties chosen
SOURCE_FOLDS, ROWS_FOR_ONE_FOLD = 4, 1200  # from so many rows, one fold holds out enough
DEAR_FIT = 5_000_000  # values times classes, from which half the folds have to do
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Family:
    learner: Learner
    view: View
    rows: Sample
    """The source in that view."""
    fold_models: list[Predictor]
    held_out: Floats
    """Their outputs on the judged rows, which gave the `losses`."""
    losses: Floats

    def fit(self, rows: Sample) -> Predictor:
        """From rows in the family's view, a model of whole rows."""
        return self.view.wrap(self.learner.fit(rows))

    def narrowed(self, rows: Ints, guide: Predictor) -> Self:
        """With only these rows and, if it reads a guide, one that has seen no others."""
        view = replace(self.view, guides=[guide] * len(self.view.guides))
        return replace(self, rows=self.rows.take(rows), view=view)


@dataclass(frozen=True)
class Validation:
    source: Sample
    rows: Ints
    """All of a small source, else a part. The folds index these."""
    folds: list[Fold]
    final_rows: int
    """How many rows the time limit allows a fit that is made after the trials."""

    @classmethod
    def of(cls, source: Sample, scheme: Scheme, rng: np.random.Generator, affordable: float = np.inf) -> Self:
        most = int(np.clip(affordable, FEWEST_TRIAL_ROWS, TRIAL_ROWS))
        rows = subsample(np.arange(len(source)), most, rng)
        sample, count = source.take(rows), SOURCE_FOLDS
        folds = scheme.folds(sample, count, rng) or RowFolds().folds(sample, count, rng)
        one_will_do = most < TRIAL_ROWS or len(rows) > ROWS_FOR_ONE_FOLD
        is_dear = sample.X.size * (sample.n_classes - 1) >= DEAR_FIT
        count = 1 if one_will_do else count // 2 if is_dear else count
        final_rows = int(min(max(2 * affordable, most), len(source)))
        # A single row can only be judged on itself.
        return cls(source, rows, folds[:count] or [(np.arange(1),) * 2], final_rows)

    @cached_property
    def judged(self) -> Ints:
        return np.concatenate([self.rows[held_out] for _, held_out in self.folds])

    @cached_property
    def judges(self) -> Sample:
        return self.source.take(self.judged)

    def kept(self, fold: int) -> Ints:
        return self.rows[self.folds[fold][0]]

    def losses(self, outputs: Floats) -> Floats:
        return row_losses(squared_loss(self.source), self.judges.y, outputs)

    def thinned(self, most: int, rng: np.random.Generator) -> Self:
        """The same judged rows, with fewer to fit on."""
        if len(self.rows) <= most:
            return self
        [(kept, held_out)] = self.folds
        rows = self.rows[np.r_[held_out, subsample(kept, most, rng)]]
        return replace(
            self, rows=rows, folds=[(np.arange(len(held_out), len(rows)), np.arange(len(held_out)))]
        )

    def trial(self, learner: Learner, rows: Sample, view: View) -> Family:
        """`learner` on the source's `rows` in `view`."""
        return self._trials(learner, rows, view, (1,))[0]

    def best_linear(
        self, rows: Sample, costs: tuple[float, ...], view: View, *forms: Callable[[Learner], Learner]
    ) -> Family:
        """The best of these values of C, in the best of a linear learner's `forms`, if any are given."""
        trials = [
            # A factor on a linear model's weights is its C.
            replace(family, learner=form(Linear(cost, TOLERANCE, _classifier(family.fold_models[0]))))
            for form in forms or [lambda learner: learner]
            for cost, family in zip(
                costs, self._trials(form(Linear(1, TOLERANCE)), rows, view, costs), strict=True
            )
        ]
        return min(trials, key=lambda family: family.losses @ self.judges.weight)

    def _trials(self, learner: Learner, rows: Sample, view: View, factors: tuple[float, ...]) -> list[Family]:
        """One for each factor on the rows' weights."""
        sample, models = rows.take(self.rows), []
        fitter = learner.prepare(sample)

        def predict(kept: Ints, held_out: Ints) -> Floats:
            fits = [fitter.fit(sample.weight_of(kept) * factor) for factor in factors]
            models.append([fit.predictor for fit in fits])
            return np.stack([fit.scores[held_out] for fit in fits], axis=1)

        scores = np.concatenate([predict(*fold) for fold in self.folds]).swapaxes(0, 1)
        return [
            Family(learner, view, rows, [each[at] for each in models], output, self.losses(output))
            for at, output in enumerate(softmax(scores) if sample.n_classes else scores)
        ]


def _classifier(model: Predictor) -> LinearPredictor | None:
    """A trial's linear model, from which later fits start. A regression has no search to shorten."""
    while isinstance(model, Expanded):
        model = model.inner
    return model if isinstance(model, LinearPredictor) and model.coef.ndim > 1 else None
