"""The readers of model files in older formats. `storable.from_bytes` imports them when it meets such a file.

A field that was only added needs no reader, since its default stands in. Three defaults lead to a branch
that serves format 1 alone: `Model.background`, `Text.in_pieces` and `UnseenClassesKept.seen`.
A stored report has no version. Reading one completes it, with `reports.conclusion.concluded`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, dense, row_blocks
from steelyard.core.auto.source.views import View, Viewed
from steelyard.core.diagnostics.scores import ColumnScores
from steelyard.core.diagnostics.two_sample import Tally, p_values
from steelyard.core.features.encoder import Encoder
from steelyard.core.features.encoders.base import ColumnEncoder
from steelyard.core.features.encoders.categories import Categories, Category
from steelyard.core.features.encoders.numbers import Numbers
from steelyard.core.features.layout import Kind
from steelyard.core.learners.base import Predictor
from steelyard.core.models.drift import LEVEL, answer
from steelyard.core.models.reports import DriftReport
from steelyard.core.storable import converts, storable
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import Field
from steelyard.core.transfer.unseen import UnseenClassesKept

# Format 1, which release 0.1 wrote.

converts("unseen_classes_kept")(UnseenClassesKept)


@converts("encoder")
def _encoder(
    fields: list[Field],
    conventions: dict[str, str],
    numbers: Numbers,
    categories: list[Category],
    texts: list[ColumnEncoder],
    terms: ColumnEncoder | None,
    is_sparse: bool,
) -> Encoder:
    blocks: list[ColumnEncoder] = [numbers] if numbers.names else []
    blocks += [Categories(categories, not is_sparse)] if categories else []
    return Encoder(fields, conventions, [*blocks, *texts, *([terms] if terms else [])], terms is not None)


@converts("with_columns")
def _with_columns(inner: Predictor, guides: list[Predictor]) -> Viewed:
    return Viewed(inner, View(guides=guides, marks_target=True))


@converts("partly_pooled")
def _partly_pooled(pooled: Predictor, boosted: Predictor, seen: Ints) -> UnseenClassesKept:
    return UnseenClassesKept(boosted, pooled, seen[:0], seen)


# Format 2, which release 0.2 wrote.


@storable("target_profile")
@dataclass(frozen=True)
class EncodedProfile:
    """The target's share of rows above each cut. No `ColumnProfile` can be made from so little."""

    columns: Ints
    """Each cut's matrix column. Past its width, each raw column has one that counts its levels or terms."""
    cuts: Floats
    shares: Floats
    rows: float

    def compare(
        self, encoder: Encoder, table: Table, weight: Floats | None, units: Ints | None
    ) -> DriftReport:
        X, layout = sparse.csr_array(encoder.transform(table)), encoder.layout
        counted, count = layout.of_kind(Kind.INDICATOR, Kind.TERM), len(layout.names)
        owned = sparse.csr_array(
            (np.ones(len(counted)), (counted, layout.owners[counted])), (layout.width, count)
        )
        X = sparse.hstack([X, (X != 0) @ owned], format="csr")[:, self.columns]
        above = [sparse.csr_array(dense(X[rows]) > self.cuts) for rows in row_blocks(*X.shape)]
        scores, variance = (
            ColumnScores.of(sparse.vstack(above), np.arange(len(self.cuts))),
            self.shares * (1 - self.shares),
        )
        new, owners = Tally.of(scores, weight, units), np.r_[layout.owners, np.arange(count)][self.columns]
        moments = sparse.csr_array(np.array([self.shares, variance, variance / self.rows]))
        own = Tally(moments, new.overlaps, self.rows, self.rows, self.rows)
        is_shifted = p_values(own, new, scores) < LEVEL / count / np.bincount(owners)[owners]
        gaps = ColumnScores.of(scores.values, owners).gaps(dense(new.moments)[0] - self.shares)
        return answer(layout.names, table.rows, gaps, np.bincount(owners, is_shifted) > 0, [], new.units)
