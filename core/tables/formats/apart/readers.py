"""SPSS, Stata, SAS, Feather and ARFF files, each through its library. Only `child` calls these."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.errors import Notice
from steelyard.core.tables.formats.parquet import from_arrow
from steelyard.core.tables.formats.text_file import open_text
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.typing.build import RawTable, clean_name, refuse_repeats, row_number
from steelyard.core.tables.typing.cells import shown
from steelyard.core.tables.typing.native import Collector, spelt

_BATCH_CELLS = 1_000_000
_DAY_SECONDS = 86_400
_ATTRIBUTE = r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)"""


def read_feather(path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    with pa.OSFile(str(path)) as file:
        opened = pa.ipc.open_file if file.read(6) == b"ARROW1" else pa.ipc.open_stream
        file.seek(0)
        table = opened(file, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    limits.check_shape(*table.shape)
    table.validate(full=True)
    return from_arrow(
        table.schema, len(table), lambda fields: {f.name: table[f.name] for f in fields}, options
    )


def read_arff(path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    import arff

    def declared(line: str) -> str:
        """The library knows no dates, and would cut the fractions that Weka allows in an `integer`."""
        line = re.sub(_ATTRIBUTE + r"date\b.*", r"\1string", line)
        return re.sub(_ATTRIBUTE + r"(integer|real|numeric)\b.*", r"\1numeric", line).replace("\t", " ")

    lines = open_text(path, options.encoding, limits.line_length).lines()
    found = arff.load(
        (declared(line) if line.lstrip().startswith("@") else line for line in lines),
        return_type=arff.DENSE_GEN,
    )
    names = [name for name, _ in found["attributes"]]
    batches = iter(lambda: list(zip(*islice(found["data"], _batch_rows(path, len(names))), strict=True)), [])
    raw = _collected(names, batches, limits)
    raw.categories = {clean_name(name) for name, kind in found["attributes"] if isinstance(kind, list)}
    return raw


def read_statistical(form: str, path: Path, options: ReadOptions, limits: Limits) -> RawTable:
    """The library gives None for each value that the file declares missing."""
    import pyreadstat

    reader = getattr(pyreadstat, "read_xport" if form == "xpt" else f"read_{form}")
    given: dict[str, Any] = {"encoding": options.encoding} if options.encoding and form != "por" else {}

    def read(**settings: Any) -> Any:
        return reader(path, output_format="dict", **given, **settings)

    about = read(metadataonly=True)[1]
    names, displays = about.column_names, about.original_variable_types
    limits.check_shape(about.number_rows or 0, len(names))
    # Stata's dates have any number of displays, of which the library knows a few.
    for setting, start in (("extra_date_formats", r"%-?t?d"), ("extra_datetime_formats", r"%-?t[cC](?!HH)")):
        given[setting] = [one for one in displays.values() if re.match(start, one or "")]
    size = _batch_rows(path, len(names))

    def batches() -> Iterator[list[list[Any]]]:
        for start in count(0, size):
            yield (columns := list(read(row_offset=start, row_limit=size)[0].values()))
            if not columns or len(columns[0]) < size or start + size == about.number_rows:
                return

    raw = _collected(names, batches(), limits)
    if times := [name for name in names if re.match(r"D?TIME\d|D?TIME$|HHMM", displays[name] or "")]:
        # The library makes a time of day of each, which would drop a duration's whole days.
        for name, seconds in read(usecols=times, disable_datetime_conversion=True)[0].items():
            if any(not 0 <= (one or 0) < _DAY_SECONDS for one in seconds):
                raw.columns[clean_name(name)] = pa.chunked_array([seconds], pa.float64())
    for name, labels in about.variable_value_labels.items():
        _label(raw, clean_name(name), labels, options)
    return raw


def _batch_rows(path: Path, columns: int) -> int:
    """Each batch passes over the rows before it, so a large file gets large ones."""
    return max(_BATCH_CELLS, path.stat().st_size // 16) // max(columns, 1) + 1


def _collected(names: list[str], batches: Iterable[Sequence[Sequence[Any]]], limits: Limits) -> RawTable:
    refuse_repeats(clean := [clean_name(name) for name in names], "The header")
    columns, rows = [Collector() for _ in names], 0
    for batch in filter(None, batches):
        limits.check_shape(rows := rows + len(batch[0]), len(names))
        for column, cells in zip(columns, batch, strict=True):
            column.add(cells)
    values = {name: column.column() for name, column in zip(clean, columns, strict=True)}
    return RawTable(values, rows, row_number, quoted=frozenset(clean))


def _label(raw: RawTable, name: str, labels: dict[Any, str], options: ReadOptions) -> None:
    """Codes become their labels. A scale with words for its ends, or an age with one for 99, does not."""
    expected = options.expected(name)
    wanted = options.types.get(name) or (expected and expected.type)
    if not expected or wanted in ("number", "datetime"):
        return
    codes = pc.unique(raw.columns[name]).drop_null()
    used = [code for code in codes.to_pylist() if labels.get(code)]
    if not used:
        return
    if not wanted and not pa.types.is_string(codes.type) and 3 * len(used) < 2 * len(codes):
        message = (
            f"Kept the numbers, since only some have a label, such as {spelt(used[0])} for "
            f"{shown(labels[used[0]])}. Override with `types`, or name gaps with `missing`."
        )
        raw.notes.append(Notice("partly_labelled", message, [name]))
        return
    gaps = {*options.missing, *expected.missing}
    words = [None if spelt(code) in gaps else labels.get(code) or spelt(code) for code in codes.to_pylist()]
    raw.columns[name] = pc.take(pa.array(words, pa.string()), pc.index_in(raw.columns[name], codes))
    raw.categories.add(name)
