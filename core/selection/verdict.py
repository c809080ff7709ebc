"""Did the source's labels help? The evidence, and the answer in a sentence."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from steelyard.core.arrays import Floats
from steelyard.core.sample import Sample
from steelyard.core.selection.blending import as_columns
from steelyard.core.selection.metrics import METRICS, Estimate, MetricName, effective_rows
from steelyard.core.selection.sources import centred

Verdict = Literal["helps", "hurts", "no_clear_difference", "unknown"]

CONFIDENCE = 0.9
"""Each end of the gain's interval is then a one-sided test at 5%."""
FEWEST_ROWS = 4


@dataclass(frozen=True)
class Gain:
    """By how much a model beats another on the same rows, in the metric's units; positive is better."""

    value: float
    low: float
    high: float
    score: float
    rival_score: float


def score(metric: MetricName, output: Floats, sample: Sample) -> dict[str, Any]:
    estimate = METRICS[metric].score(sample.y, output, sample.weight)
    if estimate is None:
        return {"score": None, "interval": None}
    return {
        "score": estimate.value,
        "interval": METRICS[metric].interval(estimate, sample.weight, sample.groups),
    }


def gain(metric: MetricName, output: Floats, rival: Floats, sample: Sample) -> Gain | None:
    """None where the rows are too few, or do not define the metric."""
    ours, theirs = (METRICS[metric].score(sample.y, each, sample.weight) for each in (output, rival))
    rows = effective_rows(sample.weight, sample.groups)
    if ours is None or theirs is None or rows < FEWEST_ROWS - 1e-9:
        return None
    gap: Estimate = ours - theirs if METRICS[metric].sign > 0 else theirs - ours
    half = float(special.stdtrit(rows - 1, (1 + CONFIDENCE) / 2)) * gap.standard_error(sample.groups)
    return Gain(gap.value, gap.value - half, gap.value + half, ours.value, theirs.value)


def agreement(output: Floats, sample: Sample) -> float:
    """The covariance of an output with the labels, in standard deviations of what shuffling would give."""
    root = np.sqrt(sample.weight / sample.weight.sum())[:, None]
    said, labels = root * centred(output, sample), root * centred(as_columns(sample), sample)
    variance = np.vdot(said.T @ said, labels.T @ labels) / effective_rows(sample.weight, sample.groups)
    return float(np.vdot(said, labels) / np.sqrt(variance)) if variance > 0 and np.ptp(sample.y) else 0.0


def judge(
    metric: MetricName, blend: Floats, source_only: Floats, target_only: Floats, sample: Sample
) -> dict[str, Any]:
    """The verdict, from held-out outputs of the whole blend, the source's models and the target-only blend."""
    earned, alone = gain(metric, blend, target_only, sample), gain(metric, source_only, target_only, sample)
    name = metric.replace("_", " ")
    if earned is None or alone is None:
        return unknown(metric, f"The target's labels are too few or too alike to compare models by {name}.")
    agrees = agreement(source_only, sample)
    verdict: Verdict
    if earned.low > 0 and agrees > 1.645:
        verdict, shown = "helps", earned
        sentence = "The source helps: {name} on the target is {0:.3g} with it and {1:.3g} without."
    elif alone.high < 0 and agrees < 1:
        verdict, shown = "hurts", alone
        sentence = (
            "The source hurts: its model's {name} on the target is {0:.3g}, against {1:.3g} from the target's "
            "labels alone, so the served model leaves it out."
        )
    else:
        verdict, shown = "no_clear_difference", earned
        sentence = (
            "The source makes no clear difference: {name} on the target is {0:.3g} with it and {1:.3g} without, "
            "and {rows} labels cannot credit that to the source."
        )
    return {
        "verdict": verdict,
        "sentence": sentence.format(shown.score, shown.rival_score, name=name, rows=len(sample)),
        "metric": metric,
        "gain": shown.value,
        "interval": [shown.low, shown.high],
        "confidence": CONFIDENCE,
    }


def unknown(metric: MetricName, sentence: str) -> dict[str, Any]:
    return {"verdict": "unknown", "sentence": sentence, "metric": metric, "gain": None, "interval": None}
