"""The ways in which sites may differ: in level, in each column's slope and curve, and in a smooth whole."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import linalg

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.auto.site_curves import Basis
from steelyard.core.auto.source.spaces import UNUSED_RELEVANCE, centres, matern, relevant_space
from steelyard.core.features.layout import Kind
from steelyard.core.kernels import Nystrom
from steelyard.core.learners.tails import Tails
from steelyard.core.transfer.base import Problem

SLOPES, CENTRES = 60, 80  # a site's fit costs the square of the number of terms
RAMPS = 24, 24, 24, 8, 8, 8, 8, 8  # for the numbers that matter most
FINE_ROWS = 4000  # with more labels, and so dearer fits, there are half as many ramps and centres
MOST_CURVED_CLASSES = 4  # each class is a fit of its own, so more get levels and slopes only


class Form(IntEnum):
    LEVEL = 0
    SLOPE = 1
    CURVE = 2
    SMOOTH = 3


@dataclass(frozen=True)
class SiteBasis:
    """The basis in groups that each have one variance, and a size of 1 on typical rows."""

    basis: Basis
    change: Floats
    """From the basis to the terms."""
    groups: Ints
    forms: Ints
    shares: Floats
    """For each group, its part of what its form is expected to explain."""
    products: Floats
    """The mean product of each two terms."""

    @classmethod
    def of(cls, rows: Matrix, problem: Problem, relevance: Floats, tails: Tails, seed: int) -> Self:
        """`rows` are typical ones, with 0 for their site, and `relevance` is that of their dense columns."""
        layout, n_classes, is_timed = problem.layout, problem.n_classes, problem.calendar is not None
        X, owners = (
            dense(rows[:, : layout.dense_width]).astype(np.float64),
            layout.owners[: layout.dense_width],
        )
        relevance = relevance if relevance.any() else X.std(axis=0).clip(max=1e-3)
        shares = np.bincount(owners, relevance / (relevance.sum() or 1)) + UNUSED_RELEVANCE / len(
            layout.names
        )
        order = np.argsort(
            -(relevance / (relevance.sum() or 1) + shares[owners] * X.var(axis=0)), kind="stable"
        )
        order = np.r_[0, order[order != 0]] if is_timed else order  # Any site may wander with time.
        coarse = 1 + (len(problem.source) + len(problem.target) > FINE_ROWS)
        is_curved = n_classes <= MOST_CURVED_CLASSES
        columns = order[np.ptp(X, axis=0)[order] > 0][: SLOPES if is_curved else 5 * SLOPES // n_classes]
        numbers = columns[layout.kinds[columns] == Kind.NUMBER][: len(RAMPS) * is_curved]
        ramped, low, high = _ramps(X, numbers, [count // coarse for count in RAMPS])
        anchors: Floats = np.zeros((0, 0))
        space, smooth = None, anchors
        if is_curved and len(columns) > 1:
            space = relevant_space(X, relevance * (np.ptp(X, axis=0) > 0), seed)
            anchors = centres(space.place(X), CENTRES // coarse, np.random.default_rng(seed))
            gram = matern(2 * np.square(anchors[:, None] - anchors).sum(axis=2))
            smooth = Nystrom(gram, jitter=1e-4).coefficients(np.eye(len(anchors)))
        # A tail is read both ways: unsqueezed, and as what the squeeze took.
        tailed = np.flatnonzero(np.isin(tails.columns, columns))
        read = np.r_[columns, layout.dense_width + tailed]
        basis = Basis(read, layout.dense_width, tails, ramped, low, high, space, anchors)

        change = linalg.block_diag(np.eye(1 + len(read) + len(ramped)), smooth)
        values = basis.rows(X) @ change
        change[0, 1:] = -values[:, 1:].mean(axis=0)
        values[:, 1:] += change[0, 1:]
        # Each ramp is a step of a random walk. It is freed of its column's slope, which has its own variance.
        for at, column in enumerate(ramped, 1 + len(read)):
            line = 1 + columns.tolist().index(column)
            slope = values[:, line] @ values[:, at] / (values[:, line] @ values[:, line])
            slope *= not (is_timed and column == 0)  # Freed, it would swing back after the last row.
            for each in values, change:
                each[:, at] = (each[:, at] - slope * each[:, line]) / (high - low)[at - 1 - len(read)]

        forms = np.repeat(list(Form), [1, len(read), len(ramped), len(anchors)])
        owner = np.r_[
            0, owners[columns], owners[tails.columns[tailed]], owners[ramped], np.zeros(len(anchors), int)
        ]
        _, first, groups = np.unique(forms * len(shares) + owner, return_index=True, return_inverse=True)
        sizes = np.sqrt(np.bincount(groups, np.square(values).mean(axis=0)) + 1e-12)[groups]
        forms, values = forms[first], values / sizes
        parts = np.where(np.isin(forms, (Form.SLOPE, Form.CURVE)), np.sqrt(shares[owner[first]]), 1)
        parts /= np.bincount(forms, parts)[forms]
        return cls(basis, change / sizes, groups, forms, parts, values.T @ values / len(values))

    def rows(self, X: Matrix) -> Floats:
        return self.basis.rows(X) @ self.change


def _ramps(X: Floats, columns: Ints, counts: list[int]) -> tuple[Ints, Floats, Floats]:
    """Each one's column and ends. The ends are means of slices of the rows, and so no row's own value."""
    found: list[tuple[int, float, float]] = []
    for column, count in zip(columns, counts, strict=False):
        slices = np.array_split(np.sort(X[:, column]), min(4 * count + 1, max(len(X) // 3, 1)))
        knots = np.unique(np.round([part.mean() for part in slices[::4]], 6))
        if len(knots) > 2 and len(np.unique(X[:, column])) > 2:
            found += [(column, low, high) for low, high in pairwise(knots)]
    ramped, low, high = np.array(found).reshape(-1, 3).T.copy()
    return ramped.astype(np.intp), low, high
