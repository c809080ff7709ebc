"""What every learner and every predictor offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.sample import Sample
from steelyard.core.selection.folds import Fold, out_of_fold

SMALLEST_PROBABILITY = 1e-12


def log_probabilities(output: Floats) -> Floats:
    """Scores from a predictor's output. Regression values pass unchanged."""
    return np.log(np.maximum(output, SMALLEST_PROBABILITY)) if output.ndim > 1 else output


class Predictor(ABC):
    """A fitted model, as a `@storable` dataclass. A row's answer never depends on the rest of its batch."""

    @abstractmethod
    def predict(self, X: Matrix) -> Floats:
        """Probabilities with one column for each class, or one value per row for regression."""

    def scores(self, X: Matrix) -> Floats:
        """One column for each class, whose softmax is the probabilities; for regression, the values."""
        return log_probabilities(self.predict(X))

    def for_serving(self) -> "Predictor":
        """The same model in the form that answers soonest, which need not be storable."""
        return self

    @classmethod
    def side_by_side(cls, members: Sequence[Self]) -> Callable[[Matrix], Floats]:
        """A function for all the members' scores, on axis 1. Subclasses share work between members."""
        return lambda X: np.stack([member.scores(X) for member in members], axis=1)


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    """Its decisions are final, but its probabilities may be uncalibrated."""
    scores: Floats
    """The predictor's scores on the prepared rows."""
    dual: Floats | None = None
    """An SVM's dual coefficients: between 0 and the row's cost, with a column per class beyond two."""


class Fitter(ABC):
    """Rows prepared once for many fits, each of which may start from the one before."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    def fit(self, weight: Floats, y: NDArray[Any] | None = None) -> Fit:
        """Fit under new weights, where 0 leaves a row out. New labels stay for later fits."""
        self.sample = replace(self.sample, weight=weight, y=self.sample.y if y is None else y)
        return self._fit(self.sample)

    @abstractmethod
    def _fit(self, sample: Sample) -> Fit: ...


class Learner(ABC):
    """A frozen dataclass, listed in `registry.LEARNERS`. Its class attributes tell methods how it behaves."""

    max_rows: ClassVar[float] = np.inf
    is_linear: ClassVar[bool] = False
    is_local: ClassVar[bool] = False
    """A row, however light, rules its own neighbourhood."""
    is_erratic: ClassVar[bool] = False
    """Its models gain more from being averaged than from being chosen among."""

    @abstractmethod
    def fit(self, sample: Sample) -> Predictor:
        """Fit with the sample's weights as they are: their scale sets the strength of any penalty."""

    def prepare(self, sample: Sample) -> Fitter:
        return FromScratch(sample, self.fit)


class FromScratch(Fitter):
    def __init__(self, sample: Sample, learn: Callable[[Sample], Predictor]) -> None:
        super().__init__(sample)
        self.learn = learn

    def _fit(self, sample: Sample) -> Fit:
        predictor = self.learn(sample)
        return Fit(predictor, predictor.scores(sample.X))


def held_out_scores(scores: Callable[[Floats], Floats], sample: Sample, folds: Iterable[Fold]) -> Floats:
    """Each row's scores from a fit that gave its fold no weight; 0 where no such fit is possible.

    `scores` fits under the given weights for the sample's rows, and scores them all.
    """

    def predict(_: Ints, held_out: Ints) -> Floats:
        weight = sample.weight.copy()
        weight[held_out] = 0
        return scores(weight)[held_out]

    fill = np.zeros((len(sample), sample.n_classes) if sample.n_classes else len(sample))
    return out_of_fold((fold for fold in folds if sample.weight[fold[0]].any()), predict, fill)


def class_totals(sample: Sample) -> Floats:
    """The weight of each class."""
    return np.bincount(sample.y, sample.weight, sample.n_classes).astype(np.float64)


def label_scale(sample: Sample) -> tuple[float, float]:
    """A centre and a positive spread of regression labels, so that solvers always see unit scale."""
    total = sample.weight.sum()
    centre = float(sample.weight @ sample.y / total)
    return centre, float(sample.weight @ np.abs(sample.y - centre) / total) or 1.0
