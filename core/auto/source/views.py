"""Rows as one model reads them. Trees and kernels see a table's own columns, and its text as a score."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from steelyard.core.arrays import Floats, Matrix, dense, join_sparse, row_blocks, stack_rows
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.text.embedding import has_embeddings
from steelyard.core.learners.base import Predictor
from steelyard.core.sample import Sample
from steelyard.core.scaling import RobustScale
from steelyard.core.storable import storable


def has_text(layout: Layout) -> bool:
    return len(layout.of_kind(Kind.TERM)) > 0 or has_embeddings(layout)


def table_width(layout: Layout) -> int | None:
    """The number of dense columns, where text follows them."""
    return layout.dense_width if layout.dense_width and has_text(layout) else None


def scaled(X: Matrix, scale: RobustScale | None) -> Matrix:
    if scale is None:
        return X
    blocks = list(row_blocks(*X.shape)) or [slice(0)]
    return stack_rows([scale.apply(dense(X[block])).astype(np.float32) for block in blocks])


def with_columns(X: Matrix, columns: Matrix) -> Matrix:
    parts = [X, columns.astype(X.dtype)]
    return join_sparse(parts) if sparse.issparse(X) else np.hstack(parts)


@storable("view")
@dataclass(frozen=True)
class View:
    width: int | None = None
    """Only this many leading columns are read, as a dense table. None stands for all, as they come."""
    guides: list[Predictor] = field(default_factory=list)
    """Models of the whole row, whose outputs are further columns."""
    scale: RobustScale | None = None
    """Of those outputs."""
    marks_target: bool = False
    """Whether a last column of ones follows."""

    @classmethod
    def of_table(cls, layout: Layout, *guides: Predictor) -> Self:
        return cls(table_width(layout), list(guides))

    def rows(self, X: Matrix, outputs: Floats | None = None) -> Matrix:
        """`outputs` stand in for the guides', on rows that the guides were fitted on."""
        seen = X if self.width is None else dense(X[:, : self.width])
        if self.guides:
            outputs = np.column_stack([g.predict(X) for g in self.guides] if outputs is None else [outputs])
            seen = with_columns(seen, outputs if self.scale is None else self.scale.apply(outputs))
        return with_columns(seen, np.ones((X.shape[0], 1))) if self.marks_target else seen

    def sample(self, sample: Sample, outputs: Floats | None = None) -> Sample:
        return replace(sample, X=self.rows(sample.X, outputs))

    def wrap(self, model: Predictor) -> Predictor:
        """A model of rows in this view, as a model of whole rows."""
        return Viewed(model, self) if self.width or self.guides or self.marks_target else model


@storable("viewed")
@dataclass(frozen=True)
class Viewed(Predictor):
    inner: Predictor
    view: View

    def predict(self, X: Matrix) -> Floats:
        return self.inner.predict(self.view.rows(X))
