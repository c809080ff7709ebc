"""A weight for each source row, and the scorer that weighs new rows in the same way."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from steelyard.core.align.label import Label
from steelyard.core.align.mapping.terms import TableMapping, rewritten
from steelyard.core.arrays import Floats, joined
from steelyard.core.errors import InputError
from steelyard.core.features.encoder import Encoder
from steelyard.core.models.reports import WeightsReport
from steelyard.core.storable import storable
from steelyard.core.tables.frames import Data, as_rows, as_table
from steelyard.core.tables.names import listed
from steelyard.core.tables.options import NO_OVERRIDES, ReadOptions

if TYPE_CHECKING:
    from steelyard.core.weights.base import WeightScorer


@storable("row_scorer")
@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    scorer: "WeightScorer"
    label: Label | None = None
    """For weights that depend on the row's class."""
    mapping: TableMapping = field(default_factory=dict)
    """Rows to weigh are the source's kind, so they come in its terms."""

    def read_options(self, given: ReadOptions = NO_OVERRIDES) -> ReadOptions:
        names = [self.label.name] if self.label else []
        return self.encoder.read_options(given, [*names, *self.mapping])

    def score(self, rows: Data) -> Floats:
        """On the scale of the job's weights, for rows with a prior weight of 1."""
        if self.mapping:
            rows = rewritten(as_table(rows, self.read_options()), self.mapping)
        if self.label is None:
            blocks = self.encoder.transform_in_blocks(as_rows(rows, self.read_options))
            return joined(map(self.scorer.score, blocks))
        table = as_table(rows, self.read_options())
        name = self.label.name_in(table)
        y = self.label.encode(table, name)
        if not (y >= 0).all():
            message = f"Row {(y >= 0).argmin() + 1} needs a {name!r} among {listed(self.label.classes)}."
            raise InputError(message, code="label_needed")
        return joined([self.scorer.score(self.encoder.transform(table), self.label.decode(y))])


@dataclass(frozen=True, repr=False)
class Weights:
    kind: str
    values: pa.Table
    """One row per source row, in order: `dataset`, `row_id`, any key, `weight` (mean 1), and others."""
    scorer: Scorer | None = None
    report: WeightsReport | None = None
    """None for the weights that a trainer gives, since the model has the report."""

    def __repr__(self) -> str:
        return f"<Weights of kind {self.kind} for {self.values.num_rows:,} rows>"

    @property
    def weights(self) -> Floats:
        weights: Floats = self.values["weight"].to_numpy().copy()
        return weights

    @property
    def row_ids(self) -> list[Any]:
        return list(self.values["row_id"].to_pylist())

    @property
    def id_column(self) -> str | None:
        """The column of `values` that holds a key which the job recognised."""
        name: str = self.values.column_names[2]
        return None if name == "weight" else name

    @property
    def ids(self) -> list[Any] | None:
        return None if self.id_column is None else list(self.values[self.id_column].to_pylist())

    @property
    def datasets(self) -> list[str]:
        return list(self.values["dataset"].to_pylist())

    def score(self, rows: Data) -> Floats:
        """A weight for each new row, on the scale of `weights`."""
        if self.scorer is None:
            message = f"Weights of kind {self.kind} belong to the job's own rows and cannot score new ones."
            raise InputError(message, code="cannot_score")
        return self.scorer.score(rows)
