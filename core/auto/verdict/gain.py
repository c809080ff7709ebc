"""Did the source's labels help? The evidence, and the answer in a sentence."""

import math
from dataclasses import dataclass

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.auto.blend import FEWEST_UNITS, as_columns, centred
from steelyard.core.sample import Sample
from steelyard.core.selection.expected import expected_scores
from steelyard.core.selection.intervals import effective_rows
from steelyard.core.selection.metrics import METRICS, MetricName, score
from steelyard.core.transfer.report import HEADLINES, JudgedGain, TransferVerdict
from steelyard.core.wording import METRIC_WORDS, compared

CONFIDENCE, CONFIDENCE_TO_CONDEMN = 0.8, 0.9  # of the gain's interval; `hurts` changes the served model
AGREES, NO_SIGN_OF_AGREEING = 1.645, 1.0  # standard deviations of agreement; the first is a test at 5%
MOST_EXPECTED, EXPECTED_AS_ROWS = 0.75, 150  # the expected gain's part in the interval; its worth in labels
LOPSIDED = 0.4  # around the expected gain alone, the lower arm is this much shorter and the upper longer
LABELS_MARGIN, MOST_TIMES_LABELS = 1.5, 20  # labels that are just enough would decide only half of the time


@dataclass(frozen=True)
class Gain:
    """By how much a model beats another on the same rows, in the metric's units; positive is better."""

    value: float
    low: float
    high: float
    likely: float
    """What the interval is drawn around."""


def gain(
    metric: MetricName, output: Floats, rival: Floats, sample: Sample, confidence: float = CONFIDENCE
) -> Gain | None:
    """None where the rows are too few, or do not define the metric."""
    ours, theirs = (METRICS[metric].score(sample.y, each, sample.weight) for each in (output, rival))
    rows = effective_rows(sample.weight, sample.groups)
    if ours is None or theirs is None or rows < FEWEST_UNITS - 1e-9:
        return None
    gap = ours - theirs if METRICS[metric].sign > 0 else theirs - ours
    return Gain(gap.value, *gap.interval("skewed", sample.weight, sample.groups, confidence), gap.value)


def deviations(output: Floats, sample: Sample) -> Floats:
    """The centred output, weighted and scaled to length 1; all zeros if it is constant."""
    weighted = centred(output, sample) * np.sqrt(sample.weight)[:, None]
    length = np.linalg.norm(weighted)
    return weighted / length if length > 1e-12 * np.linalg.norm(output) else np.zeros_like(weighted)


def correlation(output: Floats, sample: Sample) -> float | None:
    """Of an output with the labels, so that neither level nor units count. None if they do not vary."""
    said, labels = deviations(output, sample), deviations(as_columns(sample), sample)
    return float(np.vdot(said, labels)) if np.ptp(sample.y) else None


def agreement(output: Floats, sample: Sample) -> float:
    """An output's correlation with the labels, in standard deviations of what shuffling them gives."""
    said, labels = deviations(output, sample), deviations(as_columns(sample), sample)
    variance = np.vdot(said.T @ said, labels.T @ labels) / effective_rows(sample.weight, sample.groups)
    return float(np.vdot(said, labels) / np.sqrt(variance)) if variance > 0 else 0.0


def judge(
    metric: MetricName,
    blend: Floats,
    source_only: Floats,
    target_only: Floats,
    sample: Sample,
    elsewhere: Floats | None = None,
) -> JudgedGain:
    """The verdict, from held-out outputs of the whole blend and of each domain's own.

    `elsewhere` has the outputs of the whole blend and of the target's own on unlabelled rows.
    """
    earned = gain(metric, blend, target_only, sample)
    alone = gain(metric, source_only, target_only, sample)
    strict = gain(metric, source_only, target_only, sample, CONFIDENCE_TO_CONDEMN)
    if earned is None or alone is None or strict is None or not np.ptp(sample.y):
        what = "labels" if sample.groups is None else "labels, or the groups that they fall in,"
        few = f"The target's {what} are too few or too alike to compare models"
        return unknown(metric, f"{few} by {METRIC_WORDS[metric].phrase}.")
    outputs = np.array([blend, target_only])
    outputs = outputs if elsewhere is None else np.concatenate([outputs, elsewhere], axis=1)
    if expected := expected_scores(metric, outputs, None if sample.n_classes else sample.y - blend):
        earned = _steadied(earned, METRICS[metric].sign * (expected[0] - expected[1]), sample)
    agrees = agreement(source_only, sample)
    is_useless = _could_show_agreement(sample) and agrees < NO_SIGN_OF_AGREEING and earned.value <= 0
    verdict: TransferVerdict
    shown, more = earned, None
    evidence = _comparison(metric, sample, {"with it": blend, "without": target_only})
    if earned.low > 0 and agrees > AGREES:
        verdict = "helps"
    elif strict.high < 0 and (agrees < -AGREES or is_useless):
        verdict, shown = "hurts", alone
        sides = {"from its model": source_only, "from the labels alone": target_only}
        evidence = f"{_comparison(metric, sample, sides)}. The served model leaves it out"
    else:
        verdict, more = "no_clear_difference", _more_labels(earned, strict, agrees, len(sample))
        advice = f"If it stayed this size, about {more:,} more labels would decide"
        if more >= MOST_TIMES_LABELS * len(sample):
            advice = f"Deciding would take about {more:,} more labels at the least"
        evidence += f". The labels cannot put that down to the source. {advice}"
    return {
        "verdict": verdict,
        "sentence": f"{HEADLINES[verdict]}: {evidence}.",
        "metric": metric,
        "gain": shown.value,
        "interval": [shown.low, shown.high],
        "more_labels": more,
        "confidence": CONFIDENCE,
    }


def unknown(metric: MetricName, why: str) -> JudgedGain:
    return JudgedGain(
        verdict="unknown", sentence=why, metric=metric, gain=None, interval=None, more_labels=None
    )


def spoken(metric: MetricName) -> MetricName:
    """Nobody can picture a squared price."""
    return "rmse" if metric in ("mse", "r2") else metric


def _comparison(metric: MetricName, sample: Sample, outputs: dict[str, Floats]) -> str:
    """Of two outputs, each under the words that follow its score."""
    metric = spoken(metric)
    ours, theirs = (score(metric, output, sample)[0] for output in outputs.values())
    assert ours is not None and theirs is not None
    return compared(metric, dict(zip(outputs, (ours, theirs), strict=True)))


def _could_show_agreement(sample: Sample) -> bool:
    """A source that merely fails to agree is condemned only by units enough to have shown that it does."""
    units = np.arange(len(sample)) if sample.groups is None else sample.groups
    values, counts = np.unique(sample.y, return_counts=True)
    varied = len(np.unique(units[sample.y != values[counts.argmax()]]))
    return len(np.unique(units)) >= 20 and varied >= 5


def _steadied(found: Gain, expected: float, sample: Sample) -> Gain:
    """The interval, moved toward the gain that is `expected` if labels fall as the blend says.

    Labels that happen to flatter a model when held out also mislead it when it is fitted on them, so a few
    labels' gain overshoots the true one both ways. The expected gain does not, but trusts the blend.
    """
    rows = effective_rows(sample.weight, sample.groups)
    part = min(MOST_EXPECTED, EXPECTED_AS_ROWS / (EXPECTED_AS_ROWS + rows))
    likely = found.value + part * (expected - found.value)
    # The rival's rare failures escape both figures, so the truth is more often far above than far below.
    low = likely - (found.value - found.low) * (1 - LOPSIDED * part)
    high = likely + (found.high - found.value) * (1 + LOPSIDED * part)
    return Gain(found.value, min(low, found.value), max(high, found.value), likely)


def _more_labels(earned: Gain, alone: Gain, agrees: float, labels: int) -> int:
    """By whichever verdict is nearer. Intervals shrink, and agreement grows, as the root of the labels."""

    def times(needed: float, found: float) -> float:
        return (needed / found) ** 2 if found > 0 else math.inf

    to_help = max(times(earned.likely - earned.low, earned.likely), times(AGREES, agrees))
    to_hurt = times(alone.high - alone.value, -alone.value) if agrees < NO_SIGN_OF_AGREEING else math.inf
    more = labels * min(LABELS_MARGIN * max(min(to_help, to_hurt), 1) - 1, MOST_TIMES_LABELS)
    step = 10 ** max(int(math.log10(more)), 1)
    return int(math.ceil(more / step) * step)
