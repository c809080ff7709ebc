"""Long tails, given back to linear models of a number.

The scale squeezes far values, which protects distances and fits from a wild one but bends a straight line.
Where the labelled rows show a real tail, a linear model gets the column unsqueezed, and beside it what the
squeeze took, so that it can flatten the tail again. A value far past the tail counts as a gap,
unless a label has borne out one like it.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Matrix, dense
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.learners.expansion import Expansion
from steelyard.core.learners.linear import Linear
from steelyard.core.sample import Sample
from steelyard.core.scaling import LINEAR_RANGE, restored, unsqueezed
from steelyard.core.storable import storable

SHORTEST_REACH = 3 * LINEAR_RANGE
"""A normal column's reach stays below this, and it is left as it is."""
_SQUEEZED_REACH = LINEAR_RANGE + np.log1p(np.log1p(SHORTEST_REACH - LINEAR_RANGE))
STEPS = 2, 10
"""The least and the most by which a believable value may exceed the one before it, as factors."""
LEAST_EFFECT, JUDGED_ROWS = 0.03, 20_000
"""A tail must be worth this share of the squared error of a fit on so many rows."""


@storable("tails")
@dataclass(frozen=True)
class Tails(Expansion):
    low: Floats
    high: Floats
    """How far each column's values are believed, in spreads from its centre."""

    @classmethod
    def of(cls, layout: Layout, sample: Sample, *others: Matrix) -> "Tails":
        """For a model of `sample`. Other rows, whose labels it may not see, show how far the tails go."""
        # Far out, a probability is flat whether or not the column is squeezed.
        if sample.n_classes or not layout.is_scaled:
            return NO_TAILS
        numbers, found = [dense(X[:, : layout.dense_width]) for X in (sample.X, *others)], []
        labelled = replace(sample, X=numbers[0])
        line = cache(lambda: _line_through_bulk(labelled))
        for column in layout.of_kind(Kind.NUMBER):
            values = np.concatenate([part[:, column] for part in numbers])
            if np.abs(values).max() <= LINEAR_RANGE:
                continue
            reach = [_reach(-values[values < 0]), _reach(values[values > 0])]
            for side, sign in enumerate((-1, 1)):
                beyond = sign * unsqueezed(labelled.X[:, column]) > max(reach[side], SHORTEST_REACH)
                if beyond.any():
                    reach[side] = max(reach[side], _borne_out(labelled.take(beyond), column, line()))
            if max(reach) > SHORTEST_REACH:
                found.append((column, *map(_believed, reach, (-values, values))))
        if not found:
            return NO_TAILS
        columns, low, high = np.array(found).T
        some = labelled.at_most(JUDGED_ROWS, np.random.default_rng(0))
        return cls(columns.astype(np.intp), -low, high)._that_matter(some, numbers)

    @classmethod
    def whole(cls, layout: Layout, sample: Sample, *others: Matrix) -> "Tails":
        """Believing every value of the sample, as an exact law needs. Only held-out rows can vouch for it."""
        if sample.n_classes or not layout.is_scaled:
            return NO_TAILS
        numbers = layout.of_kind(Kind.NUMBER)
        own, *rest = (dense(X[:, numbers]) for X in (sample.X, *others))
        is_far = np.abs(np.concatenate([own, *rest])).max(axis=0) > LINEAR_RANGE
        ends = unsqueezed(np.array([-own.min(axis=0), own.max(axis=0)])[:, is_far])
        low, high = np.maximum(STEPS[0] * ends, STEPS[1] * LINEAR_RANGE)
        return cls(numbers[is_far], -low, high)

    def rows(self, X: Matrix) -> Matrix:
        values, taken = restored(squeezed := dense(X[:, self.columns]), self.low, self.high)
        if not sparse.issparse(X):
            wide = np.concatenate([X, taken], axis=1, dtype=X.dtype)
            wide[:, self.columns] = values
            return wide
        places = sparse.eye_array(X.shape[1], format="csr")[self.columns]
        changed = X + sparse.csr_array(values - squeezed) @ places
        return sparse.hstack([changed, sparse.csr_array(taken)], format="csr", dtype=X.dtype)

    def _that_matter(self, sample: Sample, numbers: list[Floats]) -> Self:
        """Those that change a linear model's predictions for these numbers by more than a trifle."""
        rows = self.sample(sample)
        line, width = Linear().fit(rows), sample.X.shape[1]
        noise = np.average((line.predict(rows.X) - rows.y) ** 2, weights=rows.weight)
        taken = np.concatenate([restored(part[:, self.columns], self.low, self.high)[1] for part in numbers])
        effect = (line.coef[self.columns] + line.coef[width:]) ** 2 * np.mean(taken**2, axis=0)
        kept = effect > LEAST_EFFECT * noise
        return type(self)(self.columns[kept], self.low[kept], self.high[kept])


NO_TAILS = Tails(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


def _line_through_bulk(sample: Sample) -> Floats | None:
    """Its slopes and then its intercept."""
    is_near = (np.abs(sample.X) <= _SQUEEZED_REACH).all(axis=1) & (sample.weight > 0)
    if is_near.sum() < len(sample) / 2:
        return None
    line = Linear().fit(sample.take(is_near).at_most(JUDGED_ROWS, np.random.default_rng(0)))
    return np.append(line.coef, line.predict(np.zeros_like(sample.X[:1])))


def _borne_out(far: Sample, column: int, line: Floats | None) -> float:
    """One step past the furthest value whose label lies where the line of the other rows leads."""
    if line is None:
        return 0.0
    values, slope = unsqueezed(far.X[:, column]), line[column]
    left = far.y - (far.X @ line[:-1] + line[-1] - slope * far.X[:, column])
    is_borne_out = np.abs(left - slope * values) < np.abs(left) / 3
    return STEPS[0] * float(np.abs(values[is_borne_out]).max(initial=0))


def _believed(reach: float, values: Floats) -> float:
    """New rows may go well past the reach, though not as far as a value that was already found wild."""
    wild = unsqueezed(values[unsqueezed(values) > max(reach, SHORTEST_REACH)])
    return max(reach, SHORTEST_REACH, min(reach * STEPS[1], wild.min(initial=np.inf) / STEPS[0]))


def _reach(distances: Floats) -> float:
    """One step past the last value that steps lead to. The heavier the tail, the longer a step may be."""
    if not len(distances):
        return 0.0
    inner, outer = unsqueezed(np.quantile(distances, [0.8, 0.96], method="lower"))
    # A power law through those two would take such a step, from its largest value, about once in twenty.
    step = float(np.clip((outer / inner) ** 2, *STEPS))
    furthest = unsqueezed(np.sort(distances))
    furthest = furthest[furthest >= inner]
    return step * float(furthest[np.argmax(np.r_[furthest[1:], np.inf] > step * np.maximum(furthest, 1))])
