"""How a column stands to the others, and what that says of a guess about it. Evidence is in log-odds."""

import numpy as np

from steelyard.core.align.mapping.sides import SharedNumbers, correlations, small_size
from steelyard.core.arrays import Floats

CHANGE = 0.1
"""The usual change of a rank correlation, or of a group's mean standard rank, from source to target."""
MOST_LABELS = 30
"""The rule may differ in the target, so further labels say no more about a column's units."""


def alike_in_relations(ours: Floats, theirs: Floats, ranks: SharedNumbers) -> Floats:
    """For each source column and each target column, the evidence that they relate alike to the context.

    Both are given as standard ranks. The alternative is a column with relations of its own, as strong.
    """
    (first, first_noise), (second, second_noise) = (
        correlations(own, others) for own, others in ((ours, ranks.source), (theirs, ranks.target))
    )
    evidence = np.zeros((len(first), len(second)))
    for at, (own, own_noise) in enumerate(zip(first, first_noise, strict=True)):
        noise = own_noise + second_noise
        same = noise + (CHANGE**2) * (0.5 + 6 * own**2)
        other = noise + CHANGE**2 / 2 + (own**2 + second**2)
        evidence[at] = (_log_density(second - own, same) - _log_density(second, other)).sum(axis=1)
    return evidence / ranks.overlap


def _log_density(gap: Floats, variance: Floats) -> Floats:
    """Of Student's t with 8 degrees of freedom, since one relation may change a great deal."""
    return -0.5 * np.log(variance) - 4.5 * np.log1p(gap**2 / variance / 8)


def residuals(X: Floats, y: Floats, other_X: Floats, other_y: Floats) -> tuple[Floats, Floats]:
    """What a line through the first rows leaves of each `y`."""
    mean, factors = _line(X, y - y.mean())
    return y - _centred(X, mean) @ factors, other_y - _centred(other_X, mean) @ factors


def _line(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The columns' means, and their factors for a centred `y`."""
    mean = np.nansum(X, axis=0) / (~np.isnan(X)).sum(axis=0).clip(min=1)
    centred = _centred(X, mean)
    gram = centred.T @ centred
    gram += np.diag(0.01 * np.diag(gram) + (np.diag(gram) <= 0))
    return mean, np.linalg.solve(gram, centred.T @ y)


def _centred(X: Floats, mean: Floats) -> Floats:
    return np.where(np.isnan(X), 0, X - mean)


class SourceLines:
    """Three linear models of the source, which differ in how they go on beyond its rows.

    They read the columns as they are, by their logarithms, and by their ranks.
    """

    def __init__(self, X: Floats, y: Floats) -> None:
        known = ~np.isnan(y).any(axis=1)
        X, y = X[known], y[known]
        self._sorted = [np.sort(column[~np.isnan(column)]) for column in X.T]
        self._units = np.array([small_size(column) for column in self._sorted])
        self._level = y.mean(axis=0)
        self._lines = [_line(form, y - self._level) for form in self._forms(X)]

    def predict(self, X: Floats) -> Floats:
        """Models by rows by outputs."""
        parts = zip(self._forms(X), self._lines, strict=True)
        return np.array([_centred(form, mean) @ factors + self._level for form, (mean, factors) in parts])

    def _forms(self, X: Floats) -> list[Floats]:
        scaled, ranks = (X / self._units).clip(-1e100, 1e100), np.empty_like(X)
        for at, known in enumerate(self._sorted):
            ranks[:, at] = known.searchsorted(X[:, at]) + known.searchsorted(X[:, at], "right")
        return [scaled, np.arcsinh(scaled), np.where(np.isnan(X), np.nan, ranks)]


def better_fit(before: float, after: float, labels: int) -> float:
    """The evidence in a squared error's fall."""
    return float(min(labels, MOST_LABELS) / 2 * np.log((before + 1e-300) / (after + 1e-300)))
