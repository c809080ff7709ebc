"""The label column: its task, its classes as the user wrote them, and each row's class or value."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steelyard.core.align.code_shape import look_like_codes
from steelyard.core.align.reconcile import reconcile
from steelyard.core.align.written_forms import as_quantity
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.labels import MAX_WHOLE_NUMBER_CLASSES, Task
from steelyard.core.storable import storable
from steelyard.core.tables.names import listed, require_names
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.build import WHOLE
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.field import STRINGS, Field
from steelyard.core.tables.typing.levels import GAP, Levels, count_values, fold
from steelyard.core.tables.typing.words import GAPS_AMONG_NUMBERS

MAX_CLASSES = 1000
LARGEST_VALUE = 1e30
"""Trees hold their labels in float32."""
_UNLABELLED = {fold(word) for word in [*GAPS_AMONG_NUMBERS, "unknown", "unlabelled", "unlabeled", "tbd"]}


@storable("label")
@dataclass(frozen=True)
class Label:
    field: Field
    classes: list[Any]
    """Sorted JSON values; none for regression."""
    levels: Levels
    """The classes as text, in the same order."""
    zero_is_gap: bool = False
    """As in SVMlight, among the labels -1 and +1."""

    @classmethod
    def fit(cls, name: str, files: Mapping[str, Table], task: Task | None) -> tuple[Self, list[Notice]]:
        """From the files that have labels. Where they spell a class differently, the first has its way."""
        most = 0 if task else MAX_WHOLE_NUMBER_CLASSES
        if task != "classification" and (timed := as_quantity(name, list(files.values()), most)):
            return cls(timed[0], [], Levels([])), timed[1]
        field, notices = reconcile(name, files, is_label=True)
        if field.type in ("datetime", "vector"):
            what = "vectors" if field.type == "vector" else "dates"
            raise InputError(
                f"The label {name!r} holds {what}; it must hold classes or numbers.", code="bad_label"
            )
        if task == "regression":
            _check_numbers(name, files)
            return cls(replace(field, type="number"), [], Levels([])), notices
        columns, first = [field.cells(table) for table in files.values()], next(iter(files.values()))
        if field.type == "number":
            is_svmlight = any(table.sparse is not None for table in files.values())
            return cls._of_numbers(field, columns, task, is_svmlight=is_svmlight), notices
        if field.type == "boolean":
            return cls._of_booleans(field, columns, first.spellings.get(name, (False, True))), notices
        return cls._of_words(replace(field, type="category"), columns, is_coded=name in first.coded), notices

    @classmethod
    def _of_numbers(
        cls, field: Field, columns: list[pa.ChunkedArray], task: Task | None, *, is_svmlight: bool
    ) -> Self:
        values = np.unique(np.concatenate(parts := [as_floats(column.drop_null()) for column in columns]))
        zero_is_gap = is_svmlight and values.tolist() == [-1, 0, 1] and _has_no_zeros(columns[0])
        values = values[values != 0] if zero_is_gap else values
        if task is None and _infer_task(field.name, values, parts) == "regression":
            return cls(field, [], Levels([]))
        _check_class_count(field.name, len(values), columns)
        found = {value for column in columns for value in pc.unique(column).drop_null().to_pylist()}
        classes = sorted(found - {0} if zero_is_gap else found)
        return cls(field, classes, Levels(list(map(str, classes))), zero_is_gap)

    @classmethod
    def _of_booleans(cls, field: Field, columns: list[pa.ChunkedArray], spelling: tuple[Any, Any]) -> Self:
        spelled = dict(zip(("false", "true"), spelling, strict=True))
        seen = {value for column in columns for value in count_values(as_text(column))}
        names = sorted(seen, key=spelled.__getitem__)
        _check_class_count(field.name, len(names), columns)
        return cls(field, [spelled[key] for key in names], Levels(names))

    @classmethod
    def _of_words(cls, field: Field, columns: list[pa.ChunkedArray], *, is_coded: bool) -> Self:
        _check_class_count(field.name, max(2, *(len(pc.unique(column)) // 4 for column in columns)), columns)
        classes: list[Any] = sorted(Levels.fit(count_values(column) for column in columns).names)
        _check_class_count(field.name, len(classes), columns)
        if is_coded and all(re.fullmatch(WHOLE, one, re.ASCII) for one in classes):
            classes = sorted(map(int, classes))
        return cls(field, classes, Levels(list(map(str, classes))))

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    def name_in(self, table: Table) -> str:
        return require_names([self.name], table.types, "the rows")[self.name]

    def with_gaps(self, words: list[str]) -> Self:
        return replace(self, field=replace(self.field, gap_words=words))

    def encode(self, table: Table, name: str | None = None) -> Floats:
        """Each row's value or class index: NaN for a gap, and -1 for a class that was never seen."""
        cells = self.field.cells(table, name)
        if not self.classes:
            values = as_floats(cells)
            if (np.abs(values) > LARGEST_VALUE).any():
                message = f"The label {self.name!r} has a value past the limit of {LARGEST_VALUE:g} in size."
                raise InputError(
                    f"{message} If it stands for a gap, set `missing` on upload.", code="bad_label"
                )
            return values
        codes = self.levels.codes(as_text(cells))
        gaps = (codes == GAP) | (self.zero_is_gap and as_floats(cells) == 0)
        return np.where(gaps, np.nan, codes)

    def decode(self, y: Floats) -> NDArray[Any]:
        """The labels of encoded rows, as the user wrote them."""
        if not self.classes:
            return y
        return np.array(self.classes, object if isinstance(self.classes[0], str) else None)[y.astype(np.intp)]


def gap_words(table: Table, name: str, classes: Iterable[str]) -> tuple[list[str], list[Notice]]:
    """The table's labels that spell a gap, such as NA or unknown, and are not among the known `classes`."""
    if table.types[name] not in STRINGS:
        return [], []
    spellings = _UNLABELLED - set(map(fold, classes))
    found = {word: rows for word, rows in count_values(table.data[name]).items() if fold(word) in spellings}
    message = f"Took {listed(found)}, no class of the source, as no label in {sum(found.values()):,} row(s)."
    return list(found), [Notice("gap_labels", message, [name])] if found else []


def _has_no_zeros(source: pa.ChunkedArray) -> bool:
    """The reader has already blanked the zeros of a file that shows both classes, unless told not to."""
    return not (as_floats(source) == 0).any() and bool((as_floats(source) == -1).any())


def _check_numbers(name: str, files: Mapping[str, Table]) -> None:
    for key, table in files.items():
        try:
            Field(name, "number").cells(table)
        except InputError as error:
            raise InputError(
                f"Regression needs numbers as labels. In {key}: {error}", code="bad_label"
            ) from error


def _infer_task(name: str, values: Floats, parts: list[Floats]) -> Task:
    if (values % 1).any() or len(values) > MAX_CLASSES:
        return "regression"
    # A quantity recurs too where each patient has several rows, but not from one file to the next.
    recur = np.isin(parts[-1], parts[0]).mean() > 0.5
    if len(values) > MAX_WHOLE_NUMBER_CLASSES and not (recur and look_like_codes(np.concatenate(parts))):
        return "regression"
    if len(values) > 2:
        raise InputError(
            f"The label {name!r} holds {len(values)} whole numbers ({listed(map(int, values))}), which could "
            'be classes or quantities. Set `task` to "classification" or "regression".',
            code="ambiguous_task",
        )
    return "classification"


def _check_class_count(name: str, count: int, columns: list[pa.ChunkedArray]) -> None:
    rows = sum(len(column) - column.null_count for column in columns)
    if count < 2:
        raise InputError(
            f"The label {name!r} has one value only, so there is nothing to learn.", code="bad_label"
        )
    if count > MAX_CLASSES or count > max(100, rows / 2):
        raise LimitError(
            f"The label {name!r} has at least {count:,} classes in {rows:,} rows. The limit is "
            f"{MAX_CLASSES:,}, and past 100 there must be two rows to a class. Is it a key, or a quantity?",
            code="too_many_classes",
        )
