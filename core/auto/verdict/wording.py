"""Scores as a sentence gives them: errors in the label's own units, and gaps in percent."""

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.sample import Sample
from steelyard.core.selection.metrics import METRICS, MetricName

TITLES = {"rmse": "the typical error (RMSE)", "mae": "the mean absolute error", "brier": "the Brier score"}
TITLES |= {"auc": "AUC", "f1": "F1", "r2": "R²", "mse": "the squared error"}


def title(metric: MetricName) -> str:
    return TITLES.get(metric, metric.replace("_", " "))


def spoken(metric: MetricName) -> MetricName:
    """Nobody can picture a squared price."""
    return "rmse" if metric in ("mse", "r2") else metric


def figure(value: float) -> str:
    """Three significant digits, with no exponent in any ordinary range."""
    rounded = float(f"{value:.3g}")
    if 1000 <= abs(rounded) < 1e15:
        return f"{rounded:,.0f}"
    return np.format_float_positional(rounded, trim="-") if 1e-9 < abs(rounded) < 1000 else f"{rounded:.3g}"


def comparison(
    metric: MetricName,
    output: Floats,
    rival: Floats,
    sample: Sample,
    own: str = "with it",
    other: str = "without",
) -> str:
    metric = spoken(metric)
    ours, theirs = (METRICS[metric].score(sample.y, each, sample.weight) for each in (output, rival))
    assert ours is not None and theirs is not None
    text = f"{title(metric)} on the target is {figure(ours.value)} {own} and {figure(theirs.value)} {other}"
    if METRICS[metric].sign > 0 or not theirs.value:
        return text
    change = ours.value / theirs.value - 1
    size = f"{abs(change):,.0%}" if abs(change) >= 0.01 else "under 1%"
    return f"{text}, which is {size} {'higher' if change > 0 else 'lower'}"
