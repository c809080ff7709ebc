"""Scores of predictions, each with every row's influence on it, from which its interval follows."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from steelyard.core.arrays import Floats, Ints
from steelyard.core.errors import InputError
from steelyard.core.sample import Sample
from steelyard.core.selection.intervals import Estimate, Shape, by_group, effective_rows, mean_of, share_of

MetricName = Literal[
    "log_loss",
    "brier",
    "accuracy",
    "balanced_accuracy",
    "f1",
    "auc",
    "average_precision",
    "mse",
    "rmse",
    "mae",
    "r2",
]
LossName = Literal["log_loss", "brier", "error", "mse", "mae"]
Labels: TypeAlias = NDArray[Any]

SMALLEST_PROBABILITY = 1e-7
"""Keeps the log loss of one confident mistake finite."""
AUC_ROWS_PER_RARE_ROW = 2.5
UNSEEN_MISS = 12
"""A few rows usually lack the rare large miss, so one more is allowed for, at this many times the mean."""


def row_losses(loss: LossName, y: Labels, output: Floats) -> Floats:
    """Each row's loss. `output` is a predictor's, or several of them stacked along leading axes.

    With two classes `brier` is (p - y)^2; with more it is summed over the classes, as in scikit-learn.
    """
    losses: Floats
    if loss in ("mse", "mae"):
        losses = np.abs(output - y) ** (2 if loss == "mse" else 1)
    elif loss == "error":
        losses = (output.argmax(axis=-1) != y).astype(np.float64)
    else:
        given = output[..., np.arange(len(y)), y].astype(np.float64)
        if loss == "log_loss":
            losses = -np.log(np.maximum(given, SMALLEST_PROBABILITY))
        else:
            others = np.maximum(np.square(output, dtype=np.float64).sum(axis=-1) - given**2, 0)
            losses = (others + (1 - given) ** 2) / (2 if output.shape[-1] == 2 else 1)
    return losses


def squared_loss(sample: Sample) -> LossName:
    return "brier" if sample.n_classes else "mse"


Scorer = Callable[[Labels, Floats, Floats], Estimate | None]


def _mean_loss(loss: LossName) -> Scorer:
    return lambda y, output, weight: mean_of(row_losses(loss, y, output), weight)


def _accuracy(y: Labels, output: Floats, weight: Floats) -> Estimate:
    return share_of(1 - row_losses("error", y, output), weight)


def _average(parts: list[Estimate]) -> Estimate:
    total = sum((part.influence for part in parts[1:]), parts[0].influence)
    most_rows = len(parts) ** 2 / sum(1 / part.most_rows for part in parts)
    return Estimate(float(np.mean([part.value for part in parts])), total / len(parts), most_rows)


def _balanced_accuracy(y: Labels, output: Floats, weight: Floats) -> Estimate:
    right = 1 - row_losses("error", y, output)
    return _average([share_of(right, weight * (y == k)) for k in np.unique(y[weight > 0])])


def _f1(y: Labels, output: Floats, weight: Floats) -> Estimate:
    """The mean over the classes that occur or are predicted."""
    said = output.argmax(axis=1)
    right = (said == y).astype(np.float64)
    classes = np.union1d(y[weight > 0], said[weight > 0])
    return _average([share_of(right, weight * (y == k) + weight * (said == k)) for k in classes])


def _auc(y: Labels, output: Floats, weight: Floats) -> Estimate | None:
    """Each class against the rest, averaged, with the influences of DeLong et al. (1988)."""
    classes = np.unique(y[weight > 0])
    if len(classes) < 2:
        return None
    parts = []
    for k in classes[1:] if output.shape[1] == 2 else classes:
        rank = np.unique(output[:, k], return_inverse=True)[1]
        inside, outside = weight * (y == k), weight * (y != k)
        beats = mean_of(_share_below(rank, outside), inside)
        beaten = mean_of(1 - _share_below(rank, inside), outside)
        rarer = min(effective_rows(inside), effective_rows(outside))
        parts.append(Estimate(beats.value, beats.influence + beaten.influence, AUC_ROWS_PER_RARE_ROW * rarer))
    return _average(parts)


_RARE_CLASS = ContextVar[int | None]("rare_class", default=None)


@contextmanager
def about_class(rare: int | None) -> Iterator[None]:
    """Fixes the class that `average_precision` is about, which in a fold or a site may be the commoner."""
    token = _RARE_CLASS.set(rare)
    try:
        yield
    finally:
        _RARE_CLASS.reset(token)


def rarer_class(y: Labels) -> int:
    """Of two. If they tie, the second."""
    return int(2 * np.count_nonzero(y == 1) <= len(y))


def _average_precision(y: Labels, output: Floats, weight: Floats) -> Estimate | None:
    """The mean, over the rare class's rows, of the precision among the rows that are ranked as high."""
    if (rare := _RARE_CLASS.get()) is None:
        rare = rarer_class(y)
    inside = weight * (y == rare)
    if output.shape[1] != 2 or not inside.any() or not (weight - inside).any():
        return None
    rank = np.unique(-output[:, rare], return_inverse=True)[1]
    hits, above = np.bincount(rank, inside), np.bincount(rank, weight).cumsum().clip(min=1e-300)
    precision = hits.cumsum() / above
    mean = mean_of(precision[rank], inside)
    # A row also moves the precision of each hit below it.
    pull = hits / hits.sum() / above
    gain, loss = (np.cumsum(each[::-1])[::-1][rank] for each in (pull, pull * precision))
    influence = mean.influence + inside * gain - weight * loss
    return Estimate(min(mean.value, 1), influence, AUC_ROWS_PER_RARE_ROW * effective_rows(inside))


def _share_below(rank: Ints, weight: Floats) -> Floats:
    level = np.bincount(rank, weight) / weight.sum()
    below: Floats = (np.cumsum(level) - level / 2)[rank]
    return below


def _rmse(y: Labels, output: Floats, weight: Floats) -> Estimate:
    squared = mean_of(row_losses("mse", y, output), weight)
    root = squared.value**0.5
    return Estimate(root, squared.influence / (2 * root or 1))


def _r2(y: Labels, output: Floats, weight: Floats) -> Estimate | None:
    left = mean_of(row_losses("mse", y, output), weight)
    total = mean_of((y - np.average(y, weights=weight)) ** 2, weight)
    if not (np.ptp(y[weight > 0]) and total.value):
        return None
    ratio = left.value / total.value
    return Estimate(1 - ratio, (ratio * total.influence - left.influence) / total.value)


@dataclass(frozen=True)
class Metric:
    score: Scorer
    """From labels, a predictor's output and row weights. None where the rows do not define the metric."""
    for_classes: bool
    scale: Shape
    smooth_loss: LossName
    """What to minimise on its behalf: counts and ranks are too coarse to choose by on a few rows."""
    power: float = 1.0
    """A factor on the squared error is about that factor, to this power, on this metric's error."""
    mistake: float = 0.0
    """For a loss of probabilities, what one confident mistake costs."""

    @property
    def sign(self) -> int:
        """1 where higher is better, -1 where lower is."""
        return -1 if self.scale == "loss" else 1

    def interval(self, estimate: Estimate, weight: Floats, groups: Ints | None = None) -> list[float] | None:
        """None where there is just one row or group."""
        if np.count_nonzero(by_group(weight, groups)) < 2:
            return None
        rows, (low, high) = effective_rows(weight, groups), estimate.interval(self.scale, weight, groups)
        if not self.for_classes:
            return self.widened([low, high], 1, 1 + UNSEEN_MISS / rows)
        # The rule of three: rows without a single mistake leave room for three in as many more.
        return [low, max(high, self.mistake * min(3 / rows, 1))]

    def times(self, value: float, factor: float) -> float:
        """The score of a model that errs more, by this factor on the squared error."""
        factor = math.pow(factor, self.power)
        if self.scale == "share":
            return value / (value + (1 - value) * factor)
        return value * factor if self.scale == "loss" else 1 - (1 - value) * factor

    def widened(self, ends: list[float], better: float, worse: float) -> list[float]:
        """Allow for a squared error that is `better` times smaller or `worse` times larger."""
        factors = [1 / better, worse][:: -self.sign]
        return [self.times(end, factor) for end, factor in zip(ends, factors, strict=True)]


METRICS: dict[MetricName, Metric] = {
    "log_loss": Metric(_mean_loss("log_loss"), True, "loss", "log_loss", mistake=3),
    "brier": Metric(_mean_loss("brier"), True, "loss", "brier", mistake=1),
    "accuracy": Metric(_accuracy, True, "share", "brier"),
    "balanced_accuracy": Metric(_balanced_accuracy, True, "share", "brier"),
    "f1": Metric(_f1, True, "share", "brier"),
    "auc": Metric(_auc, True, "share", "brier"),
    "average_precision": Metric(_average_precision, True, "share", "brier"),
    "mse": Metric(_mean_loss("mse"), False, "loss", "mse"),
    "rmse": Metric(_rmse, False, "loss", "mse", power=0.5),
    "mae": Metric(_mean_loss("mae"), False, "loss", "mae", power=0.5),
    "r2": Metric(_r2, False, "one_minus_loss", "mse"),
}


def choose_metric(name: MetricName | None, n_classes: int) -> MetricName:
    """The metric asked for, if it suits the task, or else the task's default."""
    if name == "average_precision" and n_classes > 2:
        message = f"metric {name!r} needs two classes, and the label has {n_classes}."
        raise InputError(message, code="invalid_params")
    for_classes = bool(n_classes)
    suitable = [known for known, metric in METRICS.items() if metric.for_classes == for_classes]
    if name is not None and name not in suitable:
        task = "classification" if for_classes else "regression"
        message = f"metric {name!r} does not suit {task}. Choose from {', '.join(suitable)}."
        raise InputError(message, code="invalid_params")
    return name or suitable[0]


def score(name: MetricName, output: Floats, sample: Sample) -> tuple[float | None, list[float] | None]:
    """One metric and its interval, both None where the rows do not define it."""
    if not len(sample) or (estimate := METRICS[name].score(sample.y, output, sample.weight)) is None:
        return None, None
    return estimate.value, METRICS[name].interval(estimate, sample.weight, sample.groups)


def evaluate(
    y: Labels, output: Floats, n_classes: int, weight: Floats | None = None, groups: Ints | None = None
) -> dict[str, dict[str, Any]]:
    """`{metric: {"value", "interval"}}` for every metric that the task and the rows define.

    `y` holds class indices into the columns of `output`, or values where `n_classes` is 0.
    """
    if not len(y):
        raise InputError("There are no labelled rows to evaluate on.")
    weight = np.ones(len(y)) if weight is None else weight
    scores: dict[str, dict[str, Any]] = {}
    for name, metric in METRICS.items():
        estimate = metric.score(y, output, weight) if metric.for_classes == bool(n_classes) else None
        if estimate is not None:
            scores[name] = {"value": estimate.value, "interval": metric.interval(estimate, weight, groups)}
    return scores
