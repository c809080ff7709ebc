"""The SVM with a Gaussian kernel: a linear SVM on Nyström features (Williams and Seeger 2001)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from steelyard.core.arrays import Floats, Matrix
from steelyard.core.kernels import (
    Nystrom,
    centre_of,
    centred,
    gaussian_kernel,
    kernel_blocks,
    median_distance,
)
from steelyard.core.learners.base import Fit, Fitter, Learner, Predictor
from steelyard.core.learners.calibration import prediction_of
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.learners.svm.linear import Svm
from steelyard.core.sample import Sample
from steelyard.core.storable import storable

MAX_FEATURE_CELLS = 20_000_000
FEWEST_LANDMARKS, MOST_LANDMARKS = 200, 2000


@storable("kernel_svm")
@dataclass(frozen=True)
class LandmarkPredictor(Predictor):
    """A linear model of a row's kernel values at the landmarks."""

    holds_rows = True

    centre: Floats | None
    landmarks: Matrix
    bandwidth: float
    linear: LinearPredictor

    def scores(self, X: Matrix) -> Floats:
        return self._through(self.linear.scores, X)

    def predict(self, X: Matrix) -> Floats:
        return prediction_of(self.scores(X))

    @classmethod
    def side_by_side(cls, members: Sequence[Self]) -> Callable[[Matrix], Floats]:
        first = members[0]
        if any(m.landmarks is not first.landmarks or m.bandwidth != first.bandwidth for m in members):
            return super().side_by_side(members)
        joined = LinearPredictor.side_by_side([member.linear for member in members])
        return lambda X: first._through(joined, X)

    def _through(self, linear: Callable[[Matrix], Floats], X: Matrix) -> Floats:
        blocks = kernel_blocks(centred(X, self.centre), self.landmarks, self.bandwidth)
        return np.concatenate([linear(block) for _, block in blocks])


@dataclass(frozen=True)
class KernelSvm(Learner):
    """Exact up to 2,000 rows. Beyond that landmarks are drawn by weight, and the cost is linear in rows."""

    max_rows = 500_000
    """Past this its features take gigabytes."""

    C: float = 1.0
    bandwidth: float | None = None
    """By default half the median distance between rows."""
    tolerance: float = 0.01
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        fitter = _KernelFitter(sample, self)
        return fitter.of_rows(fitter.svm.fit(fitter.features))

    def prepare(self, sample: Sample) -> Fitter:
        return _KernelFitter(sample, self)


class _KernelFitter(Fitter):
    def __init__(self, sample: Sample, learner: KernelSvm) -> None:
        super().__init__(sample)
        self.svm = Svm(learner.C, learner.tolerance, learner.seed)
        rng = np.random.default_rng(learner.seed)
        count = int(np.clip(MAX_FEATURE_CELLS // len(sample), FEWEST_LANDMARKS, MOST_LANDMARKS))
        drawn = np.argsort(-sample.weight / rng.exponential(size=len(sample)), kind="stable")[:count]
        self.centre = centre_of(sample.X)
        X = centred(sample.X, self.centre)
        self.landmarks = X[drawn]
        self.bandwidth = learner.bandwidth or median_distance(self.landmarks, rng) / 2
        self.map = Nystrom(gaussian_kernel(self.landmarks, self.landmarks, self.bandwidth))
        values = gaussian_kernel(X, self.landmarks, self.bandwidth)
        self.features = replace(sample, X=self.map.features(values))

    def of_rows(self, linear: Predictor) -> LandmarkPredictor:
        assert isinstance(linear, LinearPredictor)
        coef = self.map.coefficients(linear.coef)
        return LandmarkPredictor(self.centre, self.landmarks, self.bandwidth, replace(linear, coef=coef))

    @cached_property
    def linear(self) -> Fitter:
        return self.svm.prepare(self.features)

    def _fit(self, sample: Sample) -> Fit:
        fit = self.linear.fit(sample.weight, sample.y)
        return replace(fit, predictor=self.of_rows(fit.predictor))
