"""The spaces in which kernel models compare rows, and the kernel learner that works in one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks, subsample
from steelyard.core.auto.source.views import View
from steelyard.core.compiled.splits import Splits
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.kernels import Nystrom, squared_norms
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.gbm import StartedTrees
from steelyard.core.learners.linear import LinearPredictor
from steelyard.core.learners.tails import Tails
from steelyard.core.storable import storable

TOPICS, MAX_TERMS, RELEVANT_COLUMNS, PARTITION_TREES = 64, 20_000, 100, 60  # limits on the work for a row
RELEVANCE_POWER = 0.35  # below 1/2, since what matters in the source is only a guide to the target
UNUSED_RELEVANCE, NUMBER_SPREAD = 0.1, 0.58  # shared among all columns; that of ranks from -1 to 1
FEWEST_IN_CENTRE = 3
SMOOTH_PART, LINEAR_PART = 1.7, 0.15  # of the smooth kernel


@storable("kernel_space")
@dataclass(frozen=True)
class Space:
    """Coordinates in which a typical row lies at distance 1 from the origin."""

    columns: Ints
    topics: Floats | None
    """For sparse rows: the directions along which they are read."""
    centre: Floats
    stretch: Floats
    tails: Tails | None = None
    """Columns that are read unsqueezed."""
    turn: Floats | None = None
    """For dense columns: the directions along which they are read."""

    def place(self, X: Matrix) -> Floats:
        if self.topics is None:
            raw = dense((self.tails.rows(X) if self.tails else X)[:, self.columns])
            raw = raw if self.turn is None else raw @ self.turn
        else:
            # Renumbering the entries costs far less than SciPy's selection of columns.
            places = self._places.take(X.indices, mode="clip")
            values = (X.data * (self.columns.take(places) == X.indices)).astype(np.float32)
            raw = sparse.csr_array((values, places, X.indptr), (X.shape[0], len(self.columns))) @ self.topics
            raw = raw / np.maximum(np.linalg.norm(raw, axis=1, keepdims=True), 1e-6)
        placed: Floats = (raw - self.centre) * self.stretch
        return placed

    @cached_property
    def _places(self) -> Ints:
        """Of each column among `columns`, if it is one of them."""
        places = np.zeros(self.columns[-1] + 1, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return places


def plain_space(rows: Matrix, seed: int, first_term: int = 0) -> Space:
    """Every column alike or, for wide sparse rows, their leading singular directions (Deerwester 1990)."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    if not sparse.issparse(rows):
        return standardised(rows, np.arange(rows.shape[1]), None, np.ones(rows.shape[1]))
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    counts[:first_term] = -1
    columns = np.sort(
        np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts > 1), 1, MAX_TERMS)]
    )
    kept = normalize(rows[:, columns].astype(np.float32))
    _, strength, topics = randomized_svd(kept, min(TOPICS, *kept.shape), n_iter=3, random_state=seed)
    return standardised(rows, columns, np.ascontiguousarray(topics.T), np.ones(len(strength)))


def relevant_space(rows: Matrix, relevance: Floats, seed: int) -> Space:
    """Columns stretched by their `relevance`, so that those that say nothing do not blur distances."""
    columns = np.flatnonzero(relevance)
    if not len(columns):
        return plain_space(rows, seed)
    return standardised(rows, columns, None, (relevance[columns] / relevance.sum()) ** RELEVANCE_POWER)


def broad_space(rows: Floats, relevance: Floats, layout: Layout) -> Space:
    """Between the two: a level or a column that the source had no use for may matter in the target."""
    owners, kinds = layout.owners[: len(relevance)], layout.kinds[: len(relevance)]
    share = np.bincount(owners, relevance / relevance.sum())[owners] + UNUSED_RELEVANCE / len(layout.names)
    # On these rows a number counts about as much as a category that splits them in half.
    spread = np.where(kinds == Kind.NUMBER, np.maximum(rows.std(axis=0), 0.1) / NUMBER_SPREAD, 1)
    return standardised(rows, np.arange(len(share)), None, share**RELEVANCE_POWER / spread)


def centres(placed: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` means of rows that lie close together. Unlike rows, they can go into a model's file.

    No row is in two, so none can be solved for.
    """
    seeds = subsample(placed, min(count, 1 + len(placed) // FEWEST_IN_CENTRE), rng)
    closeness = placed @ seeds.T - squared_norms(seeds) / 2
    nearest = closeness.argmax(axis=1)
    sizes = np.bincount(nearest, minlength=len(seeds))
    # The smallest sets go first, since their rows may be what the next ones lack.
    for seed in np.argsort(sizes, kind="stable")[:-1]:
        if len(own := np.flatnonzero(nearest == seed)) < FEWEST_IN_CENTRE:
            closeness[:, seed] = -np.inf
            nearest[own] = closeness[own].argmax(axis=1)
    members = nearest == np.unique(nearest)[:, None]
    means: Floats = members @ placed.astype(np.float64) / members.sum(axis=1, keepdims=True)
    return means


def column_uses(splits: Splits, width: int) -> Ints:
    return np.bincount(splits.feature[np.isfinite(splits.threshold)], minlength=width)


def column_relevance(boosted: StartedTrees, X: Floats, rng: np.random.Generator) -> Floats:
    """The mean squared change in the model's output when a column is shuffled (Breiman 2001).

    Of many columns only those are tried that the trees use most, or that the output follows most.
    """
    uses, usual = column_uses(boosted.trees.splits, X.shape[1]), boosted.predict(X)
    follows = np.square((X - X.mean(axis=0)).T @ usual.reshape(len(X), -1)).sum(axis=1)
    ranks = np.minimum(*(np.argsort(np.argsort(-merit, kind="stable")) for merit in (uses, follows)))
    relevance, rows = np.zeros(X.shape[1]), X.copy()
    for column in np.argsort(ranks, kind="stable")[:RELEVANT_COLUMNS]:
        rows[:, column] = rng.permutation(X[:, column])
        relevance[column] = np.mean((boosted.predict(rows) - usual) ** 2)
        rows[:, column] = X[:, column]
    return relevance


def standardised(rows: Matrix, columns: Ints, topics: Floats | None, stretch: Floats) -> Space:
    space = Space(columns, topics, np.zeros(len(stretch)), stretch)
    placed = space.place(rows)
    spread = float(np.sqrt(placed.var(axis=0).sum()))
    return replace(
        space, centre=placed.mean(axis=0) / stretch, stretch=stretch / (spread if spread > 1e-6 else 1)
    )


def similarity(placed: Floats, anchors: Floats, smooth: bool) -> Floats:
    """The linear kernel or, if `smooth`, Matérn's of order 3/2 with a little of it, for extrapolation."""
    linear = placed @ anchors.T
    if not smooth:
        return linear
    squared = -4 * linear
    squared += 2 * squared_norms(placed)[:, None]
    squared += 2 * squared_norms(anchors)
    smoothed = matern(np.maximum(squared, 0, out=squared))
    smoothed *= SMOOTH_PART
    smoothed += np.multiply(linear, LINEAR_PART, out=linear)
    return smoothed


def matern(squared: Floats) -> Floats:
    """(1 + d) exp(-d), in place of the squared distances."""
    distances = np.sqrt(squared, out=squared)
    decay = np.negative(distances)
    distances += 1
    distances *= np.exp(decay, out=decay)
    return distances


@storable("partition")
@dataclass(frozen=True)
class Partition:
    """Trees as a kernel: two rows are alike by the number of leaves that they share."""

    splits: Splits
    view: View

    @classmethod
    def of(cls, splits: Splits, view: View) -> Self:
        count = PARTITION_TREES
        end = splits.roots[count] if len(splits.roots) > count else None
        nodes = splits.feature[:end], splits.threshold[:end], splits.left[:end]
        return cls(Splits(*nodes, None, splits.roots[:count], splits.depths[:count]), view)

    def leaves(self, X: Matrix) -> Ints:
        """Trees by rows."""
        return self.splits.leaves(self.view.rows(X))

    def place(self, X: Matrix) -> Matrix:
        """Rows of length 1, with a column for each node."""
        leaves, trees = self.leaves(X).T, len(self.splits.roots)
        entries = np.full(leaves.size, trees**-0.5), leaves.ravel(), np.arange(0, leaves.size + 1, trees)
        return sparse.csr_array(entries, (len(leaves), len(self.splits.left)))


@storable("kernel_expansion")
@dataclass(frozen=True)
class KernelPredictor(Predictor):
    """A linear model of a row's similarity to some anchors."""

    space: Space
    anchors: Floats
    inner: LinearPredictor
    holds_rows: bool = True
    """In the models of the first two releases, the anchors are rows."""

    def predict(self, X: Matrix) -> Floats:
        placed = (self.space.place(X[block]) for block in row_blocks(X.shape[0], len(self.anchors)))
        return np.concatenate(
            [self.inner.predict(similarity(rows, self.anchors, smooth=True)) for rows in placed]
        )


class KernelFeatures:
    """Features whose inner products approximate the smooth kernel."""

    def __init__(self, space: Space, anchors: Floats) -> None:
        self.space, self.anchors = space, anchors
        self.map = Nystrom(similarity(self.anchors, self.anchors, smooth=True), jitter=1e-6)

    def of(self, X: Matrix) -> Floats:
        return self.map.features(similarity(self.space.place(X), self.anchors, smooth=True))

    def predictor(self, fitted: Predictor) -> Predictor:
        """A model that was fitted on these features, as a model of the rows themselves."""
        assert isinstance(fitted, LinearPredictor)
        inner = replace(fitted, coef=self.map.coefficients(fitted.coef))
        return KernelPredictor(self.space, self.anchors, inner, holds_rows=False)
