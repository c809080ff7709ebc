"""Weights under which the rows that answered a question stand for those that skipped it too."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Floats, dense, mean_one
from steelyard.core.diagnostics.domains import Domains, telling_columns
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.weights.rake import Rake

BY_CHANCE = 1e-3
SILENT_VALUE, SILENT_RANGE = 0.02, 0.05
"""Of the population. Some rare values and extreme numbers always lack an answer, and move a mean little."""


@dataclass(frozen=True)
class Respondents:
    weights: Floats
    """Of every source row, and 0 for those with no answer."""
    silent: list[str]
    """The columns in which a value, or a range of numbers, has no answer at all."""

    @classmethod
    def of(cls, domains: Domains, weights: Floats, answered: NDArray[np.bool_]) -> Self:
        """The answers' weights are raked to the shares and means that all the rows have under `weights`."""
        rows, everyone = np.flatnonzero(answered & (weights > 0)), np.flatnonzero(weights)
        found = weights * answered
        if len(rows) in (0, len(everyone)):
            return cls(found, [])
        X, layout = domains.source, domains.layout
        both = Domains(X[rows], X[everyone], mean_one(weights[rows]), mean_one(weights[everyone]), layout)
        if domains.m > 1:  # Margins are all kept, however many.
            both = _narrowed(both)
        ratio = Rake().estimate(both, np.random.default_rng(0)).values
        assert ratio is not None
        found[rows] *= ratio
        return cls(found, _silent_columns(both))


def _narrowed(both: Domains) -> Domains:
    columns, layout = telling_columns(both.pooled()), both.layout
    narrow = Layout(layout.names, layout.owners[columns], layout.kinds[columns], 0, layout.is_scaled)
    return replace(both, source=both.source[:, columns], target=both.target[:, columns], layout=narrow)


def _silent_columns(both: Domains) -> list[str]:
    answers, everyone = (sparse.csc_array(X) if both.is_sparse else X for X in (both.source, both.target))
    layout, silent = both.layout, []
    for column in np.flatnonzero(np.isin(layout.kinds, [Kind.NUMBER, Kind.INDICATOR])):
        seen, values = (dense(X[:, [column]])[:, 0] for X in (answers, everyone))
        beyond = (values < seen.min()) | (values > seen.max())
        share = both.target_weight @ beyond / both.m
        is_no_accident = (1 - both.n / both.m) ** beyond.sum() < BY_CHANCE / both.width
        if layout.kinds[column] == Kind.INDICATOR:
            is_silent = is_no_accident or share >= SILENT_VALUE
        else:
            is_silent = is_no_accident and share >= SILENT_RANGE
        silent += [layout.names[layout.owners[column]]] if is_silent else []
    return list(dict.fromkeys(silent))
