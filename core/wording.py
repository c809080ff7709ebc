"""Figures, lists and metrics as people read them, for sentences, pages and the terminal alike.

The command words a service's answers with this, so it imports nothing heavy.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

Figure: TypeAlias = float | None
"""None where it is unknown or not finite."""
Interval: TypeAlias = Sequence[Figure] | None

USUAL_DIGITS, MOST_DIGITS = 3, 6


class MetricWords(NamedTuple):
    title: str
    phrase: str
    """Its name within a sentence."""
    meaning: str
    higher_is_better: bool = False


_TYPICAL_ERROR = "The typical error is in the label's own units, and large misses count most."
METRIC_WORDS = {
    "log_loss": MetricWords(
        "log loss",
        "log loss",
        "Log loss scores the predicted probabilities. Lower is better, and a perfect model has 0.",
    ),
    "brier": MetricWords(
        "Brier score",
        "the Brier score",
        "The Brier score is the squared error of the predicted probabilities, and lower is better.",
    ),
    "accuracy": MetricWords(
        "accuracy", "accuracy", "Accuracy is the share of rows whose class is predicted rightly.", True
    ),
    "balanced_accuracy": MetricWords(
        "balanced accuracy",
        "balanced accuracy",
        "Balanced accuracy is the share of right answers, with each class counting alike.",
        True,
    ),
    "f1": MetricWords(
        "F1 (macro)",
        "F1",
        "F1 is near 1 if the model finds most rows of a class, and takes few others for it. "
        "This is its plain mean over the classes.",
        True,
    ),
    "auc": MetricWords(
        "AUC",
        "AUC",
        "AUC is how often a row of a class is ranked above another row. Chance has 0.5, the best 1.",
        True,
    ),
    "average_precision": MetricWords(
        "average precision",
        "average precision",
        "Average precision is near 1 if the rarer class is ranked first. Chance has that class's share.",
        True,
    ),
    "mse": MetricWords("MSE", "the squared error", _TYPICAL_ERROR),
    "rmse": MetricWords("RMSE", "the typical error (RMSE)", _TYPICAL_ERROR),
    "mae": MetricWords(
        "MAE", "the mean absolute error", "MAE is the mean size of a miss, in the label's own units."
    ),
    "r2": MetricWords("R²", "R²", "R² is the share of the label's variation that the model explains.", True),
    "cost": MetricWords("cost", "the mean cost", "The cost is what a decision costs on average."),
}


def number(value: Any, digits: int = USUAL_DIGITS) -> str:
    """So many significant digits, but all of those before the point. No ordinary size has an exponent."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    rounded = f"{value:.{digits}g}"
    return f"{Decimal(rounded):,f}" if 1e-9 < abs(value) < 1e15 else rounded


def apart(values: Sequence[Figure]) -> list[str]:
    """Figures that stand side by side, with the fewest digits that show which differ, and by how much."""
    return [number(one, _digits(values)) for one in values]


def amounts(values: Sequence[Figure], digits: int = USUAL_DIGITS) -> list[str]:
    """Likewise, in a column's own units. Thousands are marked only from five digits, which spares years."""
    shown = [number(one, max(digits, _digits(values))) for one in values]
    return (
        shown if any(abs(one or 0) >= 10_000 for one in values) else [one.replace(",", "") for one in shown]
    )


def estimated(values: Sequence[Figure], ends: Interval) -> list[str]:
    """Amounts, with no fewer digits than their interval needs, and then that interval."""
    return [*amounts(values, _digits(ends or ())), " to ".join(amounts(ends or [None]))]


def _digits(values: Sequence[Figure]) -> int:
    """The last is worth a fifth of the smallest gap at most, or rounding would make much of that gap."""
    known = sorted(one for one in values if one is not None and math.isfinite(one))
    needed = [
        math.floor(math.log10(size)) - math.floor(math.log10((high - low) / 5)) + 1
        for low, high in pairwise(known)
        if high - low > (size := max(abs(low), abs(high))) / 10**MOST_DIGITS > 0
    ]
    return min(max([USUAL_DIGITS, *needed]), MOST_DIGITS)


def quoted(value: object) -> str:
    """A user's value within a sentence. A long one loses its middle, as values mostly differ at an end."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"\u201c{text if len(text) <= 60 else f'{text[:28]}...{text[-28:]}'}\u201d"


def interval(ends: Interval) -> str:
    return " to ".join(apart(ends)) if ends else number(None)


def percent(share: Figure) -> str:
    if share is None:
        return number(None)
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:,.0%}"


def change(share: float) -> str:
    """A relative change with its sign, and with a decimal if it is small."""
    return f"{share:+,.0%}" if abs(share) >= 0.0095 else f"{share:+z.1%}"


def compared(metric: str, scores: dict[str, float]) -> str:
    """Two scores on the target, each before the words that say whose it is."""
    words, (ours, theirs) = METRIC_WORDS[metric], scores.values()
    both = " and ".join(map(" ".join, zip(apart([ours, theirs]), scores, strict=True)))
    text = f"{words.phrase} on the target is {both}"
    if words.higher_is_better or not theirs:
        return text
    size = f"{gap:,.0%}" if (gap := abs(ours / theirs - 1)) >= 0.01 else "under 1%"
    return f"{text}, which is {size} {'higher' if ours > theirs else 'lower'}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def in_words(names: Sequence[str], last: str = "and") -> str:
    """Such as "a, b and c", or "a, b, c and 2 more"."""
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
