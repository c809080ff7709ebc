"""How a classifier's answers would work out: its confusions, its calibration, and the top of its lists."""

from typing import Any

import numpy as np

from steelyard.core.arrays import Floats, Ints
from steelyard.core.models.reports import (
    CalibrationBin,
    ClassLift,
    ClassScores,
    Confusion,
    DecisionTables,
    TopOfList,
)
from steelyard.core.selection.intervals import by_group, share_of

MOST_BINS, ROWS_PER_BIN = 10, 15
TOPS, FEWEST_AT_TOP, LISTED_CLASSES = (0.01, 0.05, 0.1, 0.2, 0.5), 5, 20


def decision_tables(
    classes: list[Any], actual: Ints, output: Floats, decided: Ints, weight: Floats, units: Ints | None
) -> DecisionTables:
    """In `actual`, the place after the last class stands for any class that the model lacks."""
    totals = np.bincount(actual, weight, len(classes))[: len(classes)]
    commonest = np.sort(np.argsort(-totals, kind="stable")[:LISTED_CLASSES])
    lift: list[ClassLift] = [
        {
            "class": classes[at],
            "share": float(totals[at] / weight.sum()),
            "top": _top(actual == at, output[:, at], weight, units),
        }
        for at in commonest[totals[commonest] > 0].tolist()
    ]
    # Of two classes the second's probability says all. Of more, the likeliest's is the one that is acted on.
    watched = np.ones(len(actual), int) if len(classes) == 2 else output.argmax(axis=1)
    return {
        "per_class": _per_class(classes, actual, decided, weight, units),
        "confusion": _confusion([*classes, None], actual, decided, weight),
        "calibration": _calibration(
            actual == watched, output[np.arange(len(actual)), watched], weight, units
        ),
        "lift": lift,
    }


def _per_class(
    classes: list[Any], actual: Ints, decided: Ints, weight: Floats, units: Ints | None
) -> list[ClassScores]:
    """A class that is never predicted has no precision, and one that never occurs no recall."""
    found, is_right = list[ClassScores](), actual == decided
    for at, name in enumerate(classes):
        said, own = np.flatnonzero(decided == at), np.flatnonzero(actual == at)
        precision, recall = (
            _rate(is_right, rows, weight[rows], units) if len(rows) else (None, None) for rows in (said, own)
        )
        found.append(
            {
                "class": name,
                "rows": len(own),
                "precision": precision[0],
                "precision_interval": precision[1],
                "recall": recall[0],
                "recall_interval": recall[1],
            }
        )
    return found


def _confusion(names: list[Any], actual: Ints, decided: Ints, weight: Floats) -> list[Confusion]:
    cells, inverse, counts = np.unique(actual * len(names) + decided, return_inverse=True, return_counts=True)
    shares = np.bincount(inverse, weight) / weight.sum()
    return [
        {
            "actual": names[cell // len(names)],
            "predicted": names[cell % len(names)],
            "rows": n,
            "share": share,
        }
        for cell, n, share in zip(cells.tolist(), counts.tolist(), shares.tolist(), strict=True)
    ]


def _calibration(hit: Any, chance: Floats, weight: Floats, units: Ints | None) -> list[CalibrationBin]:
    """Bins of about equal size. Rows with one probability share a bin."""
    count = int(np.clip(len(chance) // ROWS_PER_BIN, 1, MOST_BINS))
    bins = np.searchsorted(np.quantile(chance, np.arange(1, count) / count), chance)
    found: list[CalibrationBin] = []
    for rows in (np.flatnonzero(bins == at) for at in np.unique(bins)):
        observed, interval = _rate(hit, rows, weight[rows], units)
        said = float(np.average(chance[rows], weights=weight[rows]))
        found.append({"rows": len(rows), "probability": said, "observed": observed, "interval": interval})
    return found


def _top(hit: Any, chance: Floats, weight: Floats, units: Ints | None) -> list[TopOfList]:
    """Rows that tie at the cut count in part, so that their order in the file does not matter."""
    rank = np.unique(-chance, return_inverse=True)[1]
    tied = np.bincount(rank, weight)
    above, usual = tied.cumsum() - tied, np.average(hit, weights=weight)
    found: list[TopOfList] = []
    for share in (share for share in TOPS if share * len(hit) >= FEWEST_AT_TOP):
        part = np.clip((share * weight.sum() - above) / tied, 0, 1)[rank]
        rows = np.flatnonzero(part > 1e-9)
        precision, interval = _rate(hit, rows, (weight * part)[rows], units)
        size, lift = round(part.sum()), float(precision / usual)
        found.append(
            {"share": share, "rows": size, "precision": precision, "interval": interval, "lift": lift}
        )
    return found


def _rate(hit: Any, rows: Ints, weight: Floats, units: Ints | None) -> tuple[float, list[Any] | None]:
    rate, groups = share_of(hit[rows].astype(np.float64), weight), None if units is None else units[rows]
    has_interval = len(by_group(weight, groups)) > 1
    return min(rate.value, 1.0), list(rate.interval("share", weight, groups)) if has_interval else None
