"""The parts of a model that read a row's site, as they are stored and served.

A site is one column of the matrix: its code from 1, or 0 for any site that had no labels.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense, row_blocks
from steelyard.core.auto.source.spaces import Space, matern
from steelyard.core.features.encoders.sites import site_codes
from steelyard.core.kernels import squared_norms
from steelyard.core.learners.base import Predictor
from steelyard.core.learners.calibration import prediction_of
from steelyard.core.learners.expansion import Expansion
from steelyard.core.learners.tails import Tails
from steelyard.core.storable import storable


@storable("site_basis")
@dataclass(frozen=True)
class Basis(Expansion):
    """1, then the `columns`, then some columns clipped to ramps, then the likeness to each centre."""

    width: int
    """Of the dense columns, the last of which is the site."""
    tails: Tails
    ramped: Ints
    low: Floats
    high: Floats
    space: Space | None
    centres: Floats
    """Each is the mean of several rows."""

    def rows(self, X: Matrix) -> Floats:
        X = dense(X[:, : self.width]).astype(np.float64)
        straight = (self.tails.rows(X) if len(self.tails.columns) else X)[:, self.columns]
        parts = [np.ones((len(X), 1)), straight, X[:, self.ramped].clip(self.low, self.high)]
        return np.hstack(parts + ([self._likeness(self.space.place(X))] if self.space else []))

    def _likeness(self, placed: Floats) -> Floats:
        squared = squared_norms(placed)[:, None] + squared_norms(self.centres) - 2 * placed @ self.centres.T
        return matern(2 * squared.clip(min=0))


@storable("site_curves")
@dataclass(frozen=True)
class SiteCurves(Predictor):
    """Scores that are linear in the basis, with other factors for each site."""

    basis: Basis
    coef: Floats
    """Sites by terms by outputs. Two classes have one output, the log odds. Later sites take the last row."""
    n_classes: int

    def scores(self, X: Matrix) -> Floats:
        sites, found = site_codes(X, self.basis.width - 1), np.zeros((X.shape[0], self.n_classes or 1))
        for block in row_blocks(len(sites), self.coef[0].size):
            own = self.coef.take(sites[block], axis=0, mode="clip")
            found[block, -own.shape[2] :] = np.einsum("nt,nto->no", self.basis.rows(X[block]), own)
        return found if self.n_classes else found[:, 0]

    def predict(self, X: Matrix) -> Floats:
        return prediction_of(self.scores(X))


@storable("site_as")
@dataclass(frozen=True)
class SiteAs(Expansion):
    """The site's code, which means nothing as a number, replaced by a value for each site."""

    values: Floats
    """The first is 0. Later sites take the last."""

    @classmethod
    def nothing(cls, column: int) -> "SiteAs":
        return cls(np.array([column]), np.zeros(1))

    def rows(self, X: Matrix) -> Matrix:
        X, [column] = X.copy(), self.columns
        cells, own = (X.data, X.indices == column) if sparse.issparse(X) else (X, (slice(None), column))
        cells[own] = self.values.take(cells[own].astype(np.intp), mode="clip")
        return X


@storable("by_site")
@dataclass(frozen=True)
class BySite(Predictor):
    column: int
    adapted: Predictor
    shared: Predictor
    """For the sites that had no labels."""

    def predict(self, X: Matrix) -> Floats:
        is_known = site_codes(X, self.column) > 0
        if (count := np.count_nonzero(is_known)) in (0, len(is_known)):
            return (self.adapted if count else self.shared).predict(X)
        known = self.adapted.predict(X[is_known])
        output = np.empty((len(is_known), *known.shape[1:]))
        output[is_known], output[~is_known] = known, self.shared.predict(X[~is_known])
        return output

    def for_serving(self) -> Predictor:
        return replace(self, adapted=self.adapted.for_serving(), shared=self.shared.for_serving())
