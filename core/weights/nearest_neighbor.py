"""Nearest-neighbour weighting: Loog, MLSP 2012."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from steelyard.core.arrays import Floats, Ints, Matrix, mean_one, row_blocks
from steelyard.core.diagnostics.classifiers.logistic import LogRatio
from steelyard.core.diagnostics.domains import Domains
from steelyard.core.errors import LimitError
from steelyard.core.kernels import distance_blocks
from steelyard.core.method import Size
from steelyard.core.progress import report
from steelyard.core.sample import Sample
from steelyard.core.storable import storable
from steelyard.core.threads import side_by_side
from steelyard.core.weights.base import FittedRatio, Ratio, WeightEstimator, no_shift_found
from steelyard.core.weights.density import choose_smoothing

MAX_PAIRS, PAIRS_PER_TASK = 1_000_000_000, 50_000_000
SEARCH_ROWS = 1_000
NEIGHBOURS = (10, 30, 100)
ADDED_VOTES = 2
TIE, TINY = 1e-6, 1e-10
"""Squared distances that differ by less, relatively or absolutely, are tied."""


@storable("neighbour_ratio")
@dataclass(frozen=True)
class NeighbourRatio(Ratio):
    """Each target row shares itself out over the ball that holds its k nearest source rows."""

    target: Matrix
    radius: Floats
    """Squared."""
    inside: Floats
    """What a row in the ball gets, as `edge` is what one on its surface gets."""
    edge: Floats
    uniform_share: float = 0.0

    def __call__(self, X: Matrix, y: NDArray[Any] | None = None) -> Floats:
        counts = np.empty(X.shape[0])
        for rows, distances in distance_blocks(X.astype(np.float64), self.target):
            row, ball, within = _members(distances, self.radius)
            gains = np.where(within, self.inside[ball], self.edge[ball])
            counts[rows] = np.bincount(row, gains, len(distances))
        return self.smoothed(counts)

    def smoothed(self, counts: Floats) -> Floats:
        return self.uniform_share + (1 - self.uniform_share) * counts


@storable("relative_neighbour_counts")
@dataclass(frozen=True)
class RelativeCounts(LogRatio):
    """A row's count from the target, over its count from the source itself.

    A row in the middle of the data is the neighbour of many even with no shift. The quotient cancels that.
    """

    target: NeighbourRatio
    source: NeighbourRatio

    def __call__(self, X: Matrix) -> Floats:
        return np.log(self.target(X) / self.source(X))


class NearestNeighbor(WeightEstimator, name="nearest_neighbor"):
    """Each source row weighs as much as the target rows of which it is a nearest neighbour."""

    k: Annotated[
        int | None,
        Field(ge=1, description="Neighbours of each target row. Chosen on held-out rows if left out."),
    ] = None
    smoothing: Annotated[
        float | None,
        Field(
            ge=0,
            description="Added to each row's count; 1 is Laplace's rule. If left out, 0 for a given k.",
        ),
    ] = None

    def check_size(self, size: Size) -> None:
        pairs = size.source_rows * (size.labelled_target_rows + size.unlabelled_target_rows)
        if pairs > MAX_PAIRS:
            raise LimitError(
                f"nearest_neighbor compares every source row with every target row, and takes at most "
                f"{MAX_PAIRS:,} pairs; got {pairs:,}. Use auto or kmm, which take any number."
            )

    def estimate(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        if self.k is None:
            return self._searched(domains, rng)
        k = min(self.k, int(np.count_nonzero(domains.source_weight)))
        ratio, counts = _fit(domains, k, self.smoothing or 0.0)
        values = ratio.smoothed(counts) if len(counts) == domains.n else None
        return FittedRatio(ratio, {"k": k, "uniform_share": ratio.uniform_share}, values)

    def _searched(self, domains: Domains, rng: np.random.Generator) -> FittedRatio:
        sample = domains.subsample(SEARCH_ROWS, rng)

        def member(k: int, pooled: Sample) -> RelativeCounts:
            source, target = (pooled.take(pooled.y == domain) for domain in (0, 1))
            sides = Domains(
                source.X, target.X, mean_one(source.weight), mean_one(target.weight), domains.layout
            )
            return self._relative_counts(sides, k, np.random.default_rng(self.seed))[0]

        members = {k: partial(member, k) for k in {min(k, sample.n // 4 + 1) for k in NEIGHBOURS}}
        if (chosen := choose_smoothing(members, sample.pooled(), rng)) is None:
            return no_shift_found()
        report(0.2, "finding neighbours")
        # More rows keep the neighbourhoods as wide, up to a point, so that the chosen power still suits them.
        k, stack = round(chosen[0] * min(np.count_nonzero(domains.source_weight) / sample.n, 10)), chosen[1]
        counts, logs = self._relative_counts(domains, k, rng)
        details = {"k": k, "uniform_share": counts.target.uniform_share, "power": float(stack.shares[0])}
        ratio = stack.capped(replace(stack.ratio, members=[counts]))
        values = ratio.from_logs(ratio.intercept + ratio.shares[0] * logs) if len(logs) == domains.n else None
        return FittedRatio(ratio, details, values)

    def _relative_counts(
        self, domains: Domains, k: int, rng: np.random.Generator
    ) -> tuple[RelativeCounts, Floats]:
        """With their values at the source rows that have weight, which the search finds on its way."""
        k, rows = min(k, domains.n), domains.pick(max(domains.m, SEARCH_ROWS), rng)[0]
        itself = replace(
            domains, target=domains.source[rows], target_weight=mean_one(domains.source_weight[rows])
        )
        target, found = _fit(domains, k, self.smoothing or ADDED_VOTES / k)
        source, own = _fit(itself, k, 0.0)
        counts = RelativeCounts(target, replace(source, uniform_share=target.uniform_share))
        return counts, np.log(target.smoothed(found) / target.smoothed(own))


def _members(distances: Floats, radius: Floats) -> tuple[Ints, Ints, NDArray[np.bool_]]:
    """The rows and columns of the distances that reach `radius`, and which of them lie strictly within."""
    rows, columns = np.divmod(np.flatnonzero(distances <= radius * (1 + TIE) + TINY), distances.shape[1])
    own = np.broadcast_to(radius, distances.shape)[rows, columns]
    return rows, columns, distances[rows, columns] < own * (1 - TIE) - TINY


def _fit(domains: Domains, k: int, smoothing: float) -> tuple[NeighbourRatio, Floats]:
    """The ratio, and its value at each source row that has weight."""
    used = np.flatnonzero(domains.source_weight)
    source, prior = domains.source[used].astype(np.float64), domains.source_weight[used]
    target = domains.target.astype(np.float64)
    radius, inside, edge = np.empty((3, domains.m))

    # A library's search would cut off the rows that tie with the last neighbour, which must share.
    def votes(own: slice) -> Floats:
        counts = np.zeros(len(used))
        for block, distances in distance_blocks(target[own], source):
            rows = slice(own.start + block.start, own.start + block.stop)
            radius[rows] = np.partition(distances, k - 1, axis=1)[:, k - 1]
            ball, row, within = _members(distances, radius[rows, None])
            closer = np.bincount(ball, within)
            edge[rows] = (k - closer) / (np.bincount(ball) - closer)
            share = np.where(within, 1, edge[rows][ball])
            mass = np.bincount(ball, share * prior[row])
            inside[rows] = domains.target_weight[rows] / mass * domains.n / domains.m
            counts += np.bincount(row, share * inside[rows][ball], len(used))
        return counts

    parts = row_blocks(domains.m, len(used), PAIRS_PER_TASK)
    counts = np.sum(side_by_side([partial(votes, own) for own in parts]), axis=0)
    return NeighbourRatio(
        target, radius, inside, inside * edge, smoothing / (smoothing + domains.m / domains.n)
    ), counts
