"""A weight for each source row, and the scorer that weighs new rows in the same way."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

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
from steelyard.core.tables.references.folders import despite_outages, reaching
from steelyard.core.tables.references.output import Output, OutputFile
from steelyard.core.tables.stored import stretch_of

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


def key_among(names: list[str]) -> str | None:
    return None if names[2] == "weight" else names[2]


@dataclass(frozen=True)
class Written:
    """The files that hold the weights of a job with `output`."""

    output: Output
    files: list[OutputFile]

    @property
    def rows(self) -> int:
        return sum(file["rows"] for file in self.files)

    def batches(self, start: int, stop: int, names: list[str] | None = None) -> Iterator[pa.Table]:
        """At least one. Only the files with these rows are opened."""
        for file in self.files:
            if start < file["rows"] or file is self.files[-1]:
                self.output.require(file)
                with reaching(self.output.address), self.output.open(file["name"]) as opened:
                    yield from stretch_of(opened, start, stop, names)
            start, stop = max(start - file["rows"], 0), stop - file["rows"]
            if stop <= 0:
                return


@dataclass(frozen=True, repr=False)
class Weights:
    kind: str
    values: pa.Table
    """One row per source row, in order: `dataset`, `row_id`, any key, `weight` (mean 1), and others."""
    scorer: Scorer | None = None
    report: WeightsReport | None = None
    """None for the weights that a trainer gives, since the model has the report."""
    written: Written | None = None
    """If set, `values` are only those that were fitted on, and the properties read the files."""

    def __repr__(self) -> str:
        return f"<Weights of kind {self.kind} for {self.rows:,} rows>"

    @property
    def rows(self) -> int:
        return self.written.rows if self.written else int(self.values.num_rows)

    def written_to(self, output: Output) -> Self:
        despite_outages(output.claim)
        files = despite_outages(partial(output.write, 0, [self.values]))
        despite_outages(partial(output.finish, files))
        return replace(self, written=Written(output, files))

    def read(self, names: list[str] | None = None) -> pa.Table:
        """`values` for every row, from the files if they were written."""
        if self.written:
            return pa.concat_tables(self.written.batches(0, self.rows, names))
        return self.values.select(names) if names else self.values

    @property
    def weights(self) -> Floats:
        weights: Floats = self.read(["weight"])[0].to_numpy().copy()
        return weights

    @property
    def row_ids(self) -> list[Any]:
        return list(self.read(["row_id"])[0].to_pylist())

    @property
    def id_column(self) -> str | None:
        """The column of `values` that holds a key which the job recognised."""
        return key_among(self.values.column_names)

    @property
    def ids(self) -> list[Any] | None:
        return None if self.id_column is None else list(self.read([self.id_column])[0].to_pylist())

    @property
    def datasets(self) -> list[str]:
        return list(self.read(["dataset"])[0].to_pylist())

    def score(self, rows: Data) -> Floats:
        """A weight for each new row, on the scale of `weights`."""
        if self.scorer is None:
            message = f"Weights of kind {self.kind} belong to the job's own rows and cannot score new ones."
            raise InputError(message, code="cannot_score")
        return self.scorer.score(rows)
