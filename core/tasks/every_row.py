"""The weight of every source row, where the weights were fitted on a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from steelyard.core import progress
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.mapping.terms import rewritten
from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats, as_weights, mean_one
from steelyard.core.models.weights import Scorer
from steelyard.core.tables.scan import Scan
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import Field
from steelyard.core.tables.typing.originals import as_typed

BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class SourceWeigher:
    """For one source, whose own names the columns have."""

    scorer: Scorer
    dataset: str
    id_column: str | None
    key: str | None
    weight_column: str | None

    @classmethod
    def of(cls, scorer: Scorer, tables: AlignedTables, part: Part) -> Self:
        roles = tables.id_column, tables.source_key, tables.weight_column
        names = (part.own_names.get(name or "") for name in roles)
        return cls(replace(scorer, mapping=part.mapping or {}), part.dataset, *names)

    def batches(self, scan: Scan) -> Iterator[pa.Table]:
        """Of any of its rows. `weight` and `prior_weight` have yet to be brought to a mean of 1."""
        done = 0
        for batch in scan.batches(max(BATCH_CELLS // max(len(scan.columns), 1), 1000)):
            positions = scan.take(slice(done, done := done + batch.rows)).positions
            ids = as_typed(batch, self.id_column) if self.id_column else positions
            columns = {"dataset": pa.repeat(self.dataset, batch.rows), "row_id": ids}
            if self.key:
                is_taken = self.key in ("dataset", "row_id", "weight", "position", "prior_weight")
                columns["id_" * is_taken + self.key] = as_typed(batch, self.key)
            columns["weight"] = self._scores(batch)
            if self.id_column:
                columns["position"] = positions
            if name := self.weight_column:
                prior = as_floats(Field(name, "number").cells(batch))
                as_weights(
                    np.r_[prior, 1], f"The weight column {name!r} must have no gaps, and", len(prior) + 1
                )
                columns |= {"weight": columns["weight"] * prior, "prior_weight": prior}
            yield pa.table(columns)

    def _scores(self, batch: Table) -> Floats:
        """Without its class, the best guess at a row's ratio is the mean one."""
        if (label := self.scorer.label) is None:
            return self.scorer.score(batch)
        mapped, scores = rewritten(batch, self.scorer.mapping), np.ones(batch.rows)
        if len(rows := np.flatnonzero(label.encode(mapped, label.name_in(mapped)) >= 0)):
            scores[rows] = self.scorer.score(batch.take(rows))
        return scores


def weigh_every_row(scorer: Scorer, tables: AlignedTables) -> pa.Table:
    found, done, rows = [], 0, sum(part.whole.rows for part in tables.sources)
    for part in tables.sources:
        for batch in SourceWeigher.of(scorer, tables, part).batches(part.whole):
            found.append(batch)
            progress.report((done := done + batch.num_rows) / rows, "weighing every row")
    columns = {}
    for name in found[0].column_names:
        cells = [batch[name] for batch in found]
        cells = list(map(as_text, cells)) if len({one.type for one in cells}) > 1 else cells
        column = pa.chunked_array([chunk for one in cells for chunk in one.chunks])
        columns[name] = mean_one(column.to_numpy()) if name in ("weight", "prior_weight") else column
    return pa.table(columns)
