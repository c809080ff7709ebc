"""New labelled target rows, in the table's own columns and types."""

from dataclasses import dataclass
from typing import Literal, Self, cast

import numpy as np
import pyarrow as pa
import pydantic

from steelyard.core.align.aligned import AlignedTables
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoded import concatenated
from steelyard.core.generation.table import TableGenerator
from steelyard.core.labels import Task
from steelyard.core.models.reports import GenerateReport
from steelyard.core.models.reports.building import label_summary, mappings, method_report
from steelyard.core.screen.column_choice import ColumnChoice
from steelyard.core.screen.keys import is_constant
from steelyard.core.tables.catalogue import Catalogue
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import STRINGS, Field
from steelyard.core.tables.typing.levels import GAP, Levels, count_values
from steelyard.core.tasks.request import TableRequest


class GenerateRequest(TableRequest):
    method: Literal["copula"] = "copula"
    weight_column: None = pydantic.Field(default=None, description="Generation takes no row weights.")

    def check(self, inputs: Catalogue) -> None:
        method, tables = self._method(self.task), AlignedTables(self, inputs, is_check=True)
        _refuse_svmlight(tables)
        label = tables.read_labels(method.task)[0]
        if ColumnChoice(tables).check():
            _text_notices(ColumnChoice(tables).choose())
        method.check_shape(len(self.features or tables.names[1:]) - len(self.ignore), len(label.classes))

    def generate(self, inputs: Catalogue) -> tuple[Table, GenerateReport]:
        """The rows, and the report."""
        tables = AlignedTables(self, inputs)
        label, y_source, y_target = labels = tables.read_labels(self._method(self.task).task)
        method = self._method(label.task)
        fields = ColumnChoice(tables).choose()
        notices = _text_notices(fields)
        columns = [_Column.of(tables, field) for field in fields]
        X_target, X_source = np.split(np.column_stack([c.codes for c in columns]), [tables.target.rows])
        usable, known = ~np.isnan(y_source), ~np.isnan(y_target)
        method.fit(
            X_source[usable],
            y_source[usable],
            X_target[known],
            y_target[known],
            X_unlabelled=X_target[~known],
            categorical=[j for j, field in enumerate(fields) if field.type in (*STRINGS, "boolean")],
        )
        X, y = method.sample()

        columns.append(_Column(label.field, _cells(tables, label.field), np.r_[y_target, y_source]))
        table = _assemble(tables, list(zip(columns, [*X.T, y], strict=True)), method.seed)
        borrowed = zip(method.numeric_, method.marginals_, strict=True)
        details = {
            "class_shares": method.class_shares_.tolist() if label.classes else [],
            "columns": [
                {"name": columns[j].field.name, "source_share": one.source_share} for j, one in borrowed
            ],
        }
        return table, {
            **method_report(method, details, notices + tables.notices),
            **label_summary(labels),
            **mappings(tables.sources),
        }

    def _method(self, task: Task | None) -> TableGenerator:
        method, params = self.method_params("generate", task=task)
        return cast(TableGenerator, method.from_params(params))


@dataclass(frozen=True)
class _Column:
    """The target's cells and then the source's, each with the number that stands for it."""

    field: Field
    cells: pa.ChunkedArray
    codes: Floats

    @classmethod
    def of(cls, tables: AlignedTables, field: Field) -> Self:
        cells = _cells(tables, field)
        if field.written_as:
            as_typed = Field(field.name, "category")
            return cls(as_typed, _cells(tables, as_typed), as_floats(cells))
        if field.type not in STRINGS:
            return cls(field, cells, as_floats(cells))
        levels = Levels.fit(count_values(field.cells(table)) for table in tables.files(field.name).values())
        codes = levels.codes(cells)
        return cls(field, cells, np.where(codes == GAP, np.nan, codes))

    def decode(self, generated: Floats) -> pa.ChunkedArray:
        """The first cell with each code, so a value is typed and spelled as in the target."""
        codes, first = np.unique(self.codes, return_index=True)
        rows = first[np.minimum(codes.searchsorted(generated), len(codes) - 1)]
        return self.cells.take(pa.array(rows, mask=np.isnan(generated)))


def _cells(tables: AlignedTables, field: Field) -> pa.ChunkedArray:
    parts = [tables.target, *tables.sources]
    return concatenated([pa.table({"": field.cells(part.column(field.name))}) for part in parts])[""]


def _assemble(tables: AlignedTables, generated: list[tuple[_Column, Floats]], seed: int) -> Table:
    """The generated columns, and those that only mark a row as the target's, in the target's order."""
    target = tables.target
    cells = {column.field.name: column.decode(values) for column, values in generated}
    types = {column.field.name: column.field.type for column, _ in generated}
    donors = np.random.default_rng(seed).integers(target.rows, size=len(generated[0][1]))
    unwanted = tables.find(tables.roles.ignore)
    for name in target.own_names.keys() - cells.keys() - set(unwanted):
        own = target.column(name)
        is_marker = tables.roles.features is None and target.rows > 1 and is_constant([own.data[name]])
        if is_marker or target.own_names[name] in target.where.values():
            cells[name], types[name] = own.data[name].take(donors), own.types[name]
    places = {own: place for place, own in enumerate(target.stored)}
    names = {name: target.own_names.get(name, name) for name in cells}
    order = sorted(cells, key=lambda name: places.get(names[name], len(places)))
    spellings = {
        names[name]: words
        for name in order
        if types[name] == "boolean"
        for part in tables.parts
        for words in part.column(name).spellings.values()
    }
    return Table(
        pa.table({names[name]: cells[name] for name in order}),
        {names[name]: types[name] for name in order},
        spellings,
    )


def _refuse_svmlight(tables: AlignedTables) -> None:
    if tables.is_svmlight:
        message = "generate needs named columns, and svmlight features are sparse. Train with auto instead."
        raise InputError(message, code="unsupported_data")


def _text_notices(fields: list[Field]) -> list[Notice]:
    texts = [field.name for field in fields if field.is_prose]
    if len(texts) == len(fields):
        message = (
            f"generate writes no new text, and {listed(texts)} is all there is. Train with auto instead."
        )
        raise InputError(message, code="unsupported_data")
    message = f"No new text is written: {listed(texts)} holds whole texts copied from real rows."
    return [Notice("text_copied", message, texts)] if texts else []
