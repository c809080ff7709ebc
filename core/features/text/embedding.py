"""Free text as a pretrained encoder's sentence embedding. These blocks end the matrix, after the terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense
from steelyard.core.features.encoders.base import CellReader, ColumnEncoder, Surprises
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.text.sentence_encoder import TextEncoder
from steelyard.core.storable import NOT_STORED, storable


@storable("encoded_embedding")
@dataclass(frozen=True)
class Embedding(ColumnEncoder):
    """A gap is all zeros. Only a job knows what it can afford to embed, so `embed_texts` makes these."""

    name: str
    encoder: TextEncoder
    width: int
    known: Mapping[str, Floats] | None = field(default=None, metadata=NOT_STORED)
    """While a job encodes its tables: the texts that it has embedded. Any other counts as a gap."""

    @property
    def outputs(self) -> tuple[list[str], Ints, Ints]:
        return [self.name], np.zeros(self.width, np.intp), np.full(self.width, Kind.EMBEDDING)

    def encode(self, cells: CellReader, surprises: Surprises) -> Matrix:
        texts, known = cells.values(self.name), self.known
        if known is None:
            distinct = list(filter(None, dict.fromkeys(texts)))
            known = dict(zip(distinct, self.encoder.embed(distinct), strict=True))
        rows = [known[text] for text in texts if text in known]
        indptr = np.cumsum([0, *(text in known for text in texts)]) * self.width
        kind = sparse.get_index_dtype(maxval=indptr[-1])
        indices = np.tile(np.arange(self.width, dtype=kind), len(rows))
        parts = np.array(rows, np.float32).ravel(), indices, indptr.astype(kind)
        return sparse.csr_array(parts, shape=(len(texts), self.width))


def first_embedded(layout: Layout) -> int:
    """The column at which the texts' embeddings begin, or the matrix's width if there are none."""
    return layout.width - int(np.count_nonzero(layout.kinds[layout.dense_width :] == Kind.EMBEDDING))


def has_embeddings(layout: Layout) -> bool:
    return first_embedded(layout) < layout.width


def rows_reaching(X: Matrix, column: int) -> NDArray[np.bool_]:
    """Which of these sparse rows have a value in this column or a later one."""
    counts: Ints = np.diff(np.searchsorted(np.flatnonzero(X.indices >= column), X.indptr))
    return counts > 0


def embedded(X: Matrix, layout: Layout, fewest: int = 100) -> NDArray[np.bool_] | slice:
    """Picks the rows that have an embedding, or all of them if too few do to learn from."""
    if has_embeddings(layout) and (have := rows_reaching(X, first_embedded(layout))).sum() >= fewest:
        return have
    return slice(None)


def embeddings_of(X: Matrix, layout: Layout) -> Floats:
    return dense(X[:, first_embedded(layout) :])


def left_out_rows(X: Matrix, layout: Layout) -> NDArray[np.bool_]:
    """The rows that have words and no embedding, because only a sample was embedded."""
    if not has_embeddings(layout):
        return np.zeros(X.shape[0], bool)
    return rows_reaching(X, layout.dense_width) & ~rows_reaching(X, first_embedded(layout))
