"""Any scikit-learn estimator as a learner. Its models live in the process only: they cannot be stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from steelyard.core.arrays import Floats, Ints, Matrix
from steelyard.core.errors import InputError
from steelyard.core.learners.base import Learner, Predictor, class_totals
from steelyard.core.learners.calibration import softmax
from steelyard.core.sample import Sample


@dataclass(frozen=True)
class EstimatorPredictor(Predictor):
    fitted: Any
    n_classes: int

    def predict(self, X: Matrix) -> Floats:
        fitted = self.fitted
        if not self.n_classes:
            return np.asarray(fitted.predict(X), np.float64).ravel()
        if hasattr(fitted, "predict_proba"):
            known = fitted.predict_proba(X)
        elif hasattr(fitted, "decision_function"):
            scores = fitted.decision_function(X)
            known = softmax(scores if scores.ndim == 2 else np.column_stack([np.zeros_like(scores), scores]))
        else:
            known = fitted.predict(X)[:, None] == fitted.classes_
        probabilities = np.zeros((X.shape[0], self.n_classes))
        probabilities[:, fitted.classes_] = known
        return probabilities


@dataclass(frozen=True)
class Estimator(Learner):
    """An estimator that takes no `sample_weight` is fitted on rows drawn by weight (Zadrozny 2004)."""

    estimator: Any
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        if (is_regressor if sample.n_classes else is_classifier)(self.estimator):
            wanted = "classifier" if sample.n_classes else "regressor"
            raise InputError(f"learner must be a {wanted} for these labels; got {self.estimator!r}.")
        one_class = sample.n_classes and np.count_nonzero(class_totals(sample)) == 1
        estimator = DummyClassifier() if one_class else clone(self.estimator)
        unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
        estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        if not sample.weight.all():
            sample = sample.take(sample.weight > 0)
        if has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(sample.X, sample.y, sample_weight=sample.weight)
        else:
            rows = resample(sample, np.random.default_rng(self.seed))
            estimator.fit(sample.X[rows], sample.y[rows])
        return EstimatorPredictor(estimator, sample.n_classes)


def resample(sample: Sample, rng: np.random.Generator) -> Ints:
    """As many rows as the sample has, drawn by weight, and one more for each class that would vanish.

    The draws are evenly spaced: a row's count is within 1 of its due, and equal weights keep each row once.
    """
    ends = np.cumsum(sample.weight)
    points = (np.arange(len(sample)) + rng.uniform(0.001, 0.999)) * (ends[-1] / len(sample))
    rows = np.searchsorted(ends, points)
    lost = np.setdiff1d(np.flatnonzero(class_totals(sample)), sample.y[rows]) if sample.n_classes else ()
    return np.append(rows, [np.argmax(sample.weight * (sample.y == label)) for label in lost]).astype(np.intp)
