"""The source rows that helped and misled most: their Shapley values for a nearest-neighbour model.

Jia et al. (2019), "Efficient task-specific data valuation for nearest neighbor algorithms". The value is
exact and needs no refitting. Rows beyond the nearest few hundred are taken to do as well as chance.
"""

import numpy as np
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from steelyard.core.arrays import Floats
from steelyard.core.auto.source.fitted import FittedSource
from steelyard.core.learners.base import class_totals
from steelyard.core.sample import Sample
from steelyard.core.transfer.report import ValuedRow, ValuedRows

VOTERS, NEAREST, VALUED_ON_ROWS, LISTED_ROWS = 5, 200, 200, 20


def row_values(source: Sample, target: Sample) -> Floats:
    """Each source row's part in how much better than chance its neighbours' labels fit the target's."""
    search = NearestNeighbors(n_neighbors=min(NEAREST, len(source)), algorithm="brute").fit(source.X)
    # By default the distances from sparse rows are worked out a gigabyte at a time.
    with config_context(working_memory=32):
        near = search.kneighbors(target.X, return_distance=False)
    if source.n_classes:
        chance = class_totals(source) / source.weight.sum()
        reward = (source.y[near] == target.y[:, None]) - chance[target.y, None]
    else:
        # Standardising each side keeps a shift in level or units from deciding the ranking.
        given, wanted = ((y - y.mean()) / (y.std() or 1) for y in (source.y, target.y))
        reward = (1 + wanted[:, None] ** 2 - (given[near] - wanted[:, None]) ** 2) / 2
    steps = -np.diff(reward, append=0) / np.maximum(np.arange(1, near.shape[1] + 1), VOTERS)
    values = np.cumsum(steps[:, ::-1], axis=1)[:, ::-1] * (target.weight / target.weight.sum())[:, None]
    return np.bincount(near.ravel(), values.ravel(), len(source)).astype(np.float64)


def extreme_rows(source: FittedSource, target: Sample, rng: np.random.Generator) -> ValuedRows:
    values: Floats = np.zeros(0)
    if source.clock.allows("helpful and misleading rows", until=0.9):
        values = row_values(source.problem.source, target.at_most(VALUED_ON_ROWS, rng))

    def listed(sign: int) -> list[ValuedRow]:
        rows = np.flatnonzero(sign * values > 0)
        first = rows[np.argsort(-sign * values[rows], kind="stable")[:LISTED_ROWS]]
        return [{"row": int(source.rows[row]), "usefulness": float(values[row])} for row in first]

    return {"helpful_rows": listed(1), "misleading_rows": listed(-1)}
