"""One type for a column that two files type differently, and each file's cells brought to that type."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.written_forms import written_form
from steelyard.core.errors import InputError, Notice
from steelyard.core.tables.names import listed
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import STRINGS, Field, as_read
from steelyard.core.tables.typing.levels import NUMBER, Levels, count_values, fold
from steelyard.core.tables.typing.vectors import vector_width

MAX_CODES = 20
"""Whole numbers with no more values than this are codes, where another file has them as a category."""
MAX_GAP_WORDS = 10


def reconcile(name: str, files: Mapping[str, Table], *, is_label: bool = False) -> tuple[Field, list[Notice]]:
    """The one field for column `name` of these files, which are keyed by what to call them in a message."""
    filled = {key: table for key, table in files.items() if table.data[name].null_count < table.rows}
    types = {table.types[name] for table in filled.values()}
    if not is_label and (written := written_form(name, list(filled.values()))):
        agreed, notices = as_read(written[0], list(filled.values()))
        return agreed, written[1] + notices
    if len(types) <= 1:
        agreed = Field(name, types.pop() if types else "category")
    else:
        agreed = _settle(name, filled, is_label)
    if agreed.type == "category" and filled and not is_label:
        agreed = _as_measurements(name, list(filled.values())) or agreed
    agreed, notices = as_read(agreed, list(filled.values()))
    retyped = [key for key, table in filled.items() if table.types[name] != agreed.type]
    for key in retyped:
        try:
            agreed.cells(filled[key])
        except InputError as error:
            raise _irreconcilable(name, filled, str(error), is_label) from error
    if (
        agreed.type == "vector"
        and len(widths := {vector_width(agreed.cells(t)) for t in filled.values()}) > 1
    ):
        raise _irreconcilable(name, filled, f"Their lengths differ: {listed(sorted(widths))}.", is_label)
    if not retyped:
        return agreed, notices
    message = f"Column {name!r} is {_types(name, filled)}. It was taken as {agreed.type}"
    message += f", with {listed(agreed.gap_words)} as gaps." if agreed.gap_words else "."
    return agreed, [*notices, Notice("type_reconciled", message, [name])]


def _settle(name: str, files: Mapping[str, Table], is_label: bool) -> Field:
    tables = list(files.values())
    types = {table.types[name] for table in tables}
    if types == set(STRINGS):
        return Field(name, max(tables, key=lambda table: table.rows).types[name])
    if "vector" in types:
        return Field(name, "vector")
    if "datetime" in types:
        if types & {"number", "boolean"}:
            reason = f"If the numbers stand for dates, upload their file with `types={name}:datetime`."
            raise _irreconcilable(name, files, reason, is_label)
        return Field(name, "datetime")
    if types == {"number", "boolean"}:
        return Field(name, "boolean")
    if "boolean" in types and _all_convert(Field(name, "boolean"), tables):
        return Field(name, "boolean")
    if is_label and tables[0].types[name] == "number" and _all_convert(Field(name, "number"), tables):
        return Field(name, "number")
    if "number" in types and not is_label and (numbers := _as_measurements(name, tables, MAX_CODES)):
        return numbers
    if not _overlap(name, tables):
        raise _irreconcilable(name, files, "They have no value in common.", is_label)
    return Field(name, "category")


def _overlap(name: str, tables: list[Table]) -> bool:
    """Whether the files that have words share a value with the others, or all have numbers as those do."""
    category = Field(name, "category")
    written = [category.cells(table) for table in tables if table.types[name] in STRINGS]
    others = [category.cells(table) for table in tables if table.types[name] not in STRINGS]
    known = {fold(value) for column in written for value in pc.unique(column).drop_null().to_pylist()}
    if any(fold(value) in known for column in others for value in pc.unique(column).drop_null().to_pylist()):
        return True
    has_numbers = any(table.types[name] == "number" for table in tables)
    return has_numbers and all(_is_number(column).true_count for column in written)


def _all_convert(wanted: Field, tables: list[Table]) -> bool:
    try:
        for table in tables:
            wanted.cells(table)
    except InputError:
        return False
    return True


def _is_number(strings: pa.ChunkedArray) -> pa.Array:
    return pc.match_substring_regex(strings, f"^{NUMBER}$").combine_chunks()


def _as_measurements(name: str, tables: list[Table], max_codes: int | None = None) -> Field | None:
    """The field for measurements that a few words, such as `unknown`, have made a category.

    Whole numbers stay a category up to `max_codes` values, by default half as many as there are rows.
    """
    columns = [Field(name, "category").cells(table) for table in tables]
    distinct = pc.unique(pa.chunked_array([pc.unique(column) for column in columns])).drop_null()
    is_number = _is_number(pa.chunked_array([distinct]))
    numbers, words = distinct.filter(is_number), distinct.filter(pc.invert(is_number)).to_pylist()
    if len(words) > MAX_GAP_WORDS or len(numbers) <= max(len(words), 2):
        return None
    if pc.any(pc.match_substring_regex(numbers, "^0[0-9]")).as_py():
        return None
    typed_as_number = max_codes is not None
    if max_codes is None:
        max_codes = max(MAX_CODES, sum(map(len, columns)) // 2)
    if pc.any(pc.match_substring_regex(numbers, r"\.[0-9]*[1-9]")).as_py():
        fits = typed_as_number or (bool(words) and len(numbers) > MAX_CODES)
    else:
        fits = bool(words) and len(numbers) > max_codes
    for table, column in zip(tables, columns, strict=True):
        fits = fits and (table.types[name] == "number" or _is_number(column).true_count > 0)
    return Field(name, "number", sorted(words)) if fits else None


def _types(name: str, files: Mapping[str, Table]) -> str:
    return " and ".join(f"{table.types[name]} in {key}" for key, table in files.items())


def _irreconcilable(name: str, files: Mapping[str, Table], reason: str, is_label: bool) -> InputError:
    advice = (
        "Write the label the same way in every file." if is_label else "Mend one file, or put it in `ignore`."
    )
    message = f"Column {name!r} is {_types(name, files)}. {reason} {advice}"
    return InputError(message, code="irreconcilable_column")


def respellings(name: str, columns: list[pa.ChunkedArray]) -> list[Notice]:
    """Says which values of a category count as another spelling of the same."""
    files = [count_values(column) for column in columns]
    pairs = list(Levels.fit(files).respelled([value for file in files for value in file]).items())
    shown = ", ".join(f"{listed([given])} as {listed([kept])}" for given, kept in pairs[:8])
    message = f"In column {name!r}, {len(pairs):,} spelling(s) were taken for another: {shown}."
    return [Notice("values_matched", message, [name])] if pairs else []


def one_sided_values(categories: Mapping[str, list[pa.ChunkedArray]]) -> list[Notice]:
    """Says which values only the sources have, or only the target, whose column comes last.

    A value of just one row is not named, since the report goes into the model's file.
    """
    found = {}
    for name, columns in categories.items():
        files = [count_values(column) for column in columns]
        recurring = {fold(value) for file in files for value, rows in file.items() if rows > 1}
        *sources, target = ({fold(value): value for value in file} for file in files)
        source = {key: value for values in sources for key, value in values.items()}
        if alone := [
            f"only the {side} has {listed(values, 5)}"
            for side, own, other in (("target", target, source), ("source", source, target))
            if other and (values := [own[key] for key in own if key in recurring and key not in other])
        ]:
            found[name] = f"In {name!r}, {' and '.join(alone)}."
    more = [f"Likewise in {len(found) - 5:,} more column(s)."] if len(found) > 5 else []
    message = " ".join([*list(found.values())[:5], *more])
    return [Notice("one_sided_values", message, list(found))] if found else []
