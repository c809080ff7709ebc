"""Whether new rows are still like the target that a model was fitted for.

The model keeps a profile, and no rows: for each matrix column some cuts, and the target's share above each.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense, subsample
from steelyard.core.errors import InputError
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.matrix import Features
from steelyard.core.independence import effective_size
from steelyard.core.screen.units import table_units
from steelyard.core.storable import storable
from steelyard.core.tables.table import Table

LEVEL = 0.04
"""How often, at most, rows from the target itself are called shifted. All the columns share it."""
QUANTILES = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])
COMMONEST = 200
"""Only so many of one column's levels or terms are watched."""
CELLS, FEWEST_ROWS, MOST_ROWS = 2_000_000, 2000, 50_000


@storable("target_profile")
@dataclass(frozen=True)
class TargetProfile:
    """One entry in each array for each comparison."""

    columns: Ints
    """A matrix column. Past the matrix's width, each raw column has one that counts its levels or terms."""
    cuts: Floats
    shares: Floats
    rows: float
    """How many independent rows the shares are worth."""

    @classmethod
    def of(cls, target: Features) -> Self:
        layout = target.layout
        target = target.take(_sampled_rows(len(target), layout))
        X, is_quantity = _with_counts(target.X, layout), np.isin(layout.kinds, (Kind.NUMBER, Kind.EMBEDDING))
        quantities, present = np.flatnonzero(is_quantity), (target.X != 0).sum(axis=0)
        counted = [own[~is_quantity[own]] for own in layout.columns.values()]
        levels = np.concatenate(
            [own[np.argsort(-present[own], kind="stable")[:COMMONEST]] for own in counted]
        )
        counts = layout.width + np.unique(layout.owners[levels])
        quantities = np.r_[quantities, counts]
        cuts = np.quantile(dense(X[:, quantities]), QUANTILES, axis=0, method="lower").T
        is_new = np.diff(cuts, prepend=-np.inf) > 0
        columns = np.r_[np.broadcast_to(quantities[:, None], cuts.shape)[is_new], levels, counts]
        cuts = np.r_[cuts[is_new], np.zeros(len(levels) + len(counts))].astype(np.float32)
        weight = np.ones(len(target)) if target.weight is None else target.weight
        return cls(columns, cuts, _shares(X, columns, cuts, weight), _worth(weight, target.units))

    def compare(self, new: Features) -> dict[str, Any]:
        """The verdict, and each raw column's largest gap in shares, largest first."""
        layout, weight = new.layout, np.ones(len(new))
        shares = _shares(_with_counts(new.X, layout), self.columns, self.cuts, weight)
        n, m = max(1, round(self.rows)), max(1, round(_worth(weight, new.units)))
        before, after = np.round(self.shares * n), np.round(shares * m)
        # Fisher's exact test, since a level may be rare and a batch small.
        draws = scipy.stats.hypergeom(n + m, before + after, m)
        p_values = 2 * np.minimum(draws.cdf(after), draws.sf(after - 1))
        owners = np.r_[layout.owners, np.arange(len(layout.names))][self.columns]
        tests = np.bincount(owners)
        is_shifted = p_values < LEVEL / np.count_nonzero(tests) / tests[owners]
        gaps = np.zeros(len(layout.names))
        np.maximum.at(gaps, owners, np.abs(shares - self.shares))
        moved = set(owners[is_shifted].tolist())
        return {
            "verdict": "shifted" if moved else "no_shift",
            "rows": len(new),
            "columns": [
                {"name": layout.names[at], "gap": float(gaps[at]), "shifted": at in moved}
                for at in np.argsort(-gaps, kind="stable").tolist()
            ],
        }


def drift(profile: TargetProfile | None, encoder: Encoder, keys: list[str], table: Table) -> dict[str, Any]:
    """Rows that share one of the `keys`, or are copies, count once."""
    if profile is None:
        raise InputError("This model keeps no profile of its target. Train it again.", code="no_profile")
    table = table.take(_sampled_rows(table.rows, encoder.layout))
    units = table_units(table, encoder.fields, keys, np.zeros(table.rows))
    return profile.compare(Features(encoder.transform(table), encoder.layout, units=units))


def _sampled_rows(rows: int, layout: Layout) -> Ints:
    most = int(np.clip(CELLS // max(layout.dense_width, 1), FEWEST_ROWS, MOST_ROWS))
    picked: Ints = subsample(np.arange(rows), most, np.random.default_rng(0))
    return picked


def _with_counts(X: Matrix, layout: Layout) -> Matrix:
    """A value that training never saw sets no column, so it shows only in its raw column's count."""
    counted = layout.of_kind(Kind.INDICATOR, Kind.TERM)
    shape = layout.width, len(layout.names)
    owned = sparse.csr_array((np.ones(len(counted), np.float32), (counted, layout.owners[counted])), shape)
    counts = (X != 0).astype(np.float32) @ owned
    return sparse.hstack([X, counts], format="csc") if sparse.issparse(X) else np.hstack([X, counts])


def _shares(X: Matrix, columns: Ints, cuts: Floats, weight: Floats) -> Floats:
    above = [
        weight @ (dense(X[:, columns[at : at + 256]]) > cuts[at : at + 256])
        for at in range(0, len(cuts), 256)
    ]
    shares: Floats = np.concatenate(above) / weight.sum()
    return shares


def _worth(weight: Floats, units: Ints | None) -> float:
    return effective_size(weight if units is None else np.bincount(units, weight).astype(np.float64))
