"""Gradient-boosted trees, grown by XGBoost (Chen and Guestrin 2016)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.learners.base import Fit, Fitter, Learner, Predictor, class_totals, label_scale
from steelyard.core.learners.bins import Bins
from steelyard.core.learners.calibration import ABSENT
from steelyard.core.learners.trees import TreesPredictor
from steelyard.core.sample import Sample


@dataclass(frozen=True)
class Gbm(Learner):
    """Whatever is left as None is chosen from the data."""

    rounds: int | None = None
    depth: int | None = None
    learning_rate: float | None = None
    seed: int = 0

    def fit(self, sample: Sample) -> Predictor:
        return _GbmFitter(sample, self).grow(sample)

    def prepare(self, sample: Sample) -> Fitter:
        return _GbmFitter(sample, self)


class _GbmFitter(Fitter):
    def __init__(self, sample: Sample, learner: Gbm) -> None:
        super().__init__(sample)
        self.learner = learner
        self.bins = Bins(sample, 64)

    def _fit(self, sample: Sample) -> Fit:
        predictor = self.grow(sample)
        return Fit(predictor, predictor.scores(sample.X))

    def grow(self, sample: Sample) -> TreesPredictor:
        rows, matrix = np.count_nonzero(sample.weight), self.bins.matrix
        params: dict[str, Any] = {
            "max_depth": self.learner.depth or int(np.clip(np.log2(rows) / 2, 2, 8)),
            "eta": self.learner.learning_rate or 0.1,
            "seed": self.learner.seed,
            "min_child_weight": 0.5,
            "lambda": 3.0,
            "subsample": 0.8,
        }
        spread = 1.0
        base: Floats
        if sample.n_classes:
            totals = class_totals(sample)
            base = np.where(totals > 0, np.log(np.maximum(totals, 1e-300) / totals.sum()), ABSENT)
            if sample.n_classes == 2:
                params["objective"], start = "binary:logistic", np.clip(base[1:] - base[0], -30, 30)
            else:
                params |= {"objective": "multi:softprob", "num_class": sample.n_classes}
                start = base
            matrix.set_info(
                label=sample.y, weight=sample.weight, base_margin=np.tile(start, (len(sample), 1))
            )
        else:
            centre, spread = label_scale(sample)
            base = np.array([centre])
            matrix.set_info(label=(sample.y - centre) / spread, weight=sample.weight)
        booster = self.bins.booster(base_score=0.5 if sample.n_classes else 0.0, **params)
        for round_ in range(self.learner.rounds or 80):
            booster.update(matrix, round_)
        splits, values, outputs = self.bins.read(booster)
        outputs += sample.n_classes == 2
        return TreesPredictor(
            splits, values[:, None] * spread, outputs, base, "scores" if sample.n_classes else "value"
        )
