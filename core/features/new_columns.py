"""The columns that only the target has, joined to a job's encoded rows. The source has zeros there."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from steelyard.core.arrays import Matrix, join_sparse
from steelyard.core.features.encoded import Encoded, Side, part_table
from steelyard.core.features.encoder import Encoder
from steelyard.core.screen.review import Review


def with_new_columns(data: Encoded, review: Review) -> Encoded:
    """They follow the shared dense columns. Of a text only the words are used."""
    if not review.new_fields:
        return data
    table = part_table(review.tables.target, review.new_fields)
    old, new = data.encoder, Encoder.fit([table], review.new_fields)
    at, place = old.layout.dense_width, sum(block.is_dense for block in old.blocks)
    encoder = replace(
        old,
        fields=old.fields + new.fields,
        conventions=new.conventions | old.conventions,
        blocks=old.blocks[:place] + new.blocks + old.blocks[place:],
    )
    layout = replace(encoder.layout, new=range(at, at + new.layout.width))

    def widened(side: Side, block: Matrix) -> Side:
        X = side.features.X
        parts = [X[:, :at], block, X[:, at:]]
        X = join_sparse(parts) if encoder.is_sparse else np.hstack(parts)
        return replace(side, features=replace(side.features, X=X, layout=layout))

    zeros = sparse.csr_array((len(data.source.features), new.layout.width), dtype=np.float32)
    source = widened(data.source, zeros if encoder.is_sparse else zeros.toarray())
    target = widened(data.target, new.transform(table))
    sample, more = target.sample, table.take(target.sampled)
    cells = {name: each.data[name] for each in (sample, more) for name in each.types}
    sample = replace(sample, data=pa.table(cells), types=sample.types | more.types)
    return replace(data, encoder=encoder, source=source, target=replace(target, sample=sample))
