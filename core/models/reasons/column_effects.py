"""For the report: the columns that matter most, and those whose effect differs between source and target."""

import numpy as np
import scipy
from scipy import special

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.base import Predictor, log_probabilities
from steelyard.core.learners.calibration import match_shares, softmax
from steelyard.core.models.reasons.shapley import mixture
from steelyard.core.models.reports import DifferingColumn, ImportantColumn
from steelyard.core.sample import Sample
from steelyard.core.selection.intervals import effective_rows

SHOWN = 20
PREDICTIONS, FEWEST_ROWS, MOST_ROWS, MOST_COLUMNS = 2500, 16, 300, 1000
FALSE_ALARMS, FEWEST_LABELS, MOST_DIFFERING, WATCHED_CLASSES = 0.05, 15, 5, 10
SMALLEST_DIFFERENCE = 0.1
"""In standard deviations of the label. Any model has smaller flaws, which enough labels would show."""


def important_columns(predictor: Predictor, X: Matrix, layout: Layout) -> list[ImportantColumn] | None:
    """How far a prediction moves, on average, when one column takes another row's value.

    The rows must be in random order. For classes, the move is the probability that changes hands.
    """
    width = len(layout.names)
    if width > MOST_COLUMNS:
        return None
    count = min(X.shape[0], int(np.clip(PREDICTIONS // width, FEWEST_ROWS, MOST_ROWS)))
    X, (columns, rows) = X[:count], np.divmod(np.arange(width * count), count)
    usual, moves = predictor.predict(X), np.zeros(len(rows))
    for block in row_blocks(len(rows), max(X.size // count, width)):
        own, taken = rows[block], columns[block, None] == np.arange(width)
        moved = predictor.predict(mixture(X[(own + 1) % count], X[own], taken, layout.owners)) - usual[own]
        moves[block] = np.abs(moved).sum(axis=1) / 2 if moved.ndim > 1 else np.abs(moved)
    effects = moves.reshape(width, count).mean(axis=1)
    largest = np.argsort(-effects, kind="stable")[:SHOWN].tolist()
    return [{"name": layout.names[at], "effect": float(effects[at])} for at in largest]


def differing_columns(target: Sample, source_outputs: Floats, layout: Layout) -> list[DifferingColumn] | None:
    """The columns that explain the errors which the source's model makes on the target's labels.

    Each step takes the column with the strongest score test, once the level and the columns found so far
    are allowed for. All the tests of a step share `FALSE_ALARMS`. None where labels are too few to tell.
    """
    tested = np.flatnonzero(np.isin(layout.kinds[: layout.dense_width], (Kind.NUMBER, Kind.INDICATOR)))
    tested = np.setdiff1d(tested, layout.new_dense)  # They have no effect in the source to differ from.
    if effective_rows(target.weight, target.groups) < FEWEST_LABELS or not len(tested):
        return None
    X, owners = dense(target.X[:, tested]).astype(np.float64), layout.owners[tested]
    # The ranks keep one wild value from hiding a trend.
    X, owners = scipy.stats.rankdata(X, axis=0)[:, varies := np.ptp(X, axis=0) > 0], owners[varies]
    errors, variances = _errors(target, source_outputs)
    found: list[DifferingColumn] = []
    is_allowed = np.zeros(len(owners), bool)
    while len(found) < MOST_DIFFERING and not is_allowed.all():
        known = np.column_stack([np.ones(len(X)), X[:, is_allowed]])
        p_values = np.array(
            [
                _p_values(X[:, ~is_allowed], known, error, variance, target)
                for error, variance in zip(errors.T, variances.T, strict=True)
            ]
        )
        others = owners[~is_allowed]
        shared = p_values.min(axis=0) * len(p_values) * np.bincount(others)[others] * len(np.unique(others))
        if shared.min() >= FALSE_ALARMS:
            break
        found.append({"name": layout.names[others[shared.argmin()]], "p_value": float(shared.min())})
        is_allowed |= owners == others[shared.argmin()]
    return found


def _errors(target: Sample, outputs: Floats) -> tuple[Floats, Floats]:
    """Rows by outputs, with their variances. That a class is commoner in the target is no column's doing."""
    if not target.n_classes:
        spread = max(target.y.std(), outputs.std()) or 1
        return (target.y - outputs)[:, None] / spread, np.ones((len(target), 1))
    totals, scores = np.bincount(target.y, target.weight, target.n_classes), log_probabilities(outputs)
    chances = softmax(scores + match_shares(scores, (totals + 1e-3) / (totals + 1e-3).sum(), target.weight))
    watched = np.argsort(-totals, kind="stable")[: 1 if target.n_classes == 2 else WATCHED_CLASSES]
    chances = chances[:, watched := watched[totals[watched] > 0]]
    return (target.y[:, None] == watched) - chances, chances * (1 - chances) + 1e-3


def _p_values(X: Floats, known: Floats, error: Floats, variance: Floats, target: Sample) -> Floats:
    """The spread is taken from the rows, or units, themselves, so no shape of the errors is assumed."""
    root = np.sqrt(target.weight * variance)[:, None]
    both = root * np.column_stack([X, error / variance])
    left = both - root * known @ np.linalg.lstsq(root * known, both, rcond=None)[0]
    # Of a column that the known ones determine, only rounding is left.
    left *= np.linalg.norm(left, axis=0) > 1e-8 * np.linalg.norm(both, axis=0)
    units: Ints = (
        np.arange(len(X)) if target.groups is None else np.unique(target.groups, return_inverse=True)[1]
    )
    parts = np.zeros((units.max() + 1, X.shape[1]))
    np.add.at(parts, units, left[:, :-1] * left[:, -1:])
    spread = np.linalg.norm(parts, axis=0) / max(1 - known.shape[1] / len(X), 1e-9) ** 0.5
    p_values = 2 * special.ndtr(-np.abs(parts.sum(axis=0)) / np.where(spread > 0, spread, np.inf))
    least = SMALLEST_DIFFERENCE * np.linalg.norm(left[:, :-1], axis=0) * target.weight.sum() ** 0.5
    return np.where(np.abs(parts.sum(axis=0)) > least, p_values, 1)
