"""Predicting many rows in little memory: the rows go in batches, and the answer comes in pieces."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import IO, Protocol

import numpy as np
import orjson
import pyarrow as pa

from steelyard.core.align.label import Label
from steelyard.core.errors import InputError, Notice
from steelyard.core.features.encoder import Encoder, RawRows
from steelyard.core.features.encoders.base import SURPRISES, Surprises, surprise_notices
from steelyard.core.features.encoders.categories import Categories
from steelyard.core.features.encoders.numbers import Numbers
from steelyard.core.features.encoders.ticks import Ticks
from steelyard.core.models.predictions import Predictions, PredictOptions
from steelyard.core.models.reasons.shapley import MIXTURES
from steelyard.core.tables.names import require_names
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.scan import SPARSE_CELLS_PER_ROW, Scan
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.field import STRINGS
from steelyard.core.tables.write import OutputFormat, write_tables

Batches = Callable[[], Iterable[RawRows]]
"""At least one batch, afresh at each call."""

BATCH_VALUES = 400_000
SAID_ONCE = ("classes", "notes")
"""The keys of an answer that do not have an item for each row."""
NO_OPTIONS = PredictOptions()
_HELD_BYTES = 1 << 23


class Answering(Protocol):
    """What is needed here of a `Model`, which itself calls on this module."""

    @property
    def method(self) -> str: ...
    @property
    def label(self) -> Label: ...
    @property
    def encoder(self) -> Encoder: ...
    @property
    def predict(self) -> Callable[..., Predictions]: ...
    def check(self, options: PredictOptions) -> None: ...
    def read_options(self, given: ReadOptions = ..., id_column: str | None = ...) -> ReadOptions: ...


def answer_width(model: Answering, options: PredictOptions = NO_OPTIONS) -> int:
    """How many values are worked out for each row."""
    width = 1 + len(model.label.classes)
    return width * (2 if options.interval else 1) + (MIXTURES if options.explain else 0)


def batches_of(
    model: Answering,
    scan: Scan,
    options: PredictOptions = NO_OPTIONS,
    beside: Callable[[], Scan] | None = None,
) -> Batches:
    """`beside` gives other rows of the table, which help to show how its text is to be read."""
    parsed = _parsed_text(model, scan, beside)
    columns = len(scan.columns) + SPARSE_CELLS_PER_ROW * model.encoder.is_svmlight
    # A value of the answer costs more than one of the rows, since it is written as text.
    size = max(
        64, min(2**16, BATCH_VALUES // answer_width(model, options), 5 * BATCH_VALUES // max(columns, 1))
    )

    def batches() -> Iterator[Table]:
        start = 0
        for batch in scan.batches(size):
            data = batch.data
            for name in parsed.types:
                data = data.set_column(
                    data.column_names.index(name), name, parsed.data[name].slice(start, batch.rows)
                )
            start += batch.rows
            yield replace(batch, data=data, types=batch.types | parsed.types)

    return batches


def _parsed_text(model: Answering, scan: Scan, beside: Callable[[], Scan] | None) -> Table:
    """Text that the model reads as another type. A decimal mark or date order may show in just one batch."""
    types, fields = {column.name: column.type for column in scan.columns}, model.encoder.fields
    found = require_names([field.name for field in fields], types, "the rows")
    parsed = {found[f.name]: f for f in fields if types[found[f.name]] in STRINGS and f.type not in STRINGS}
    if not parsed:
        return Table(pa.table({}), {})
    own = scan.positions
    positions = np.union1d(own, beside().positions) if beside else own
    table = replace(scan, picked=positions).table(list(parsed))
    try:
        data = pa.table({name: field.cells(table, name) for name, field in parsed.items()})
    except InputError:
        # With gaps for the rows that are left out, so that the error names a row of the whole table.
        places = np.full(positions[-1] + 1, -1, np.int32)
        places[positions] = np.arange(len(positions))
        table = replace(table, data=table.data.take(pa.array(places, mask=places < 0)))
        for name, field in parsed.items():
            field.cells(table, name)
        raise
    return Table(data.take(positions.searchsorted(own)), {name: field.type for name, field in parsed.items()})


def write_predictions(answers: Iterator[Predictions], format: OutputFormat) -> Iterator[bytes]:
    if format == "json":
        return _json(answers)
    # They are asked for only once, since they hold no dates.
    return write_tables(lambda: (answer.as_table() for answer in answers), format)


def surprise_notes(model: Answering, batches: Batches) -> list[Notice]:
    """What predicting would note of the rows' values, at a fraction of its cost."""
    watching = [block for block in model.encoder.blocks if isinstance(block, Numbers | Categories | Ticks)]
    encoder, surprises = replace(model.encoder, blocks=list(watching)), Surprises()
    for rows in batches() if watching else ():
        for _ in encoder.transform_in_blocks(rows, surprises):
            pass
    return surprise_notices(surprises)


def merged_notes(notes: Iterable[Notice]) -> list[Notice]:
    """The notes of several batches, as they would be for one."""
    by_code: dict[str, list[Notice]] = {}
    for note in notes:
        if note not in (same := by_code.setdefault(note.code, [])):
            same.append(note)
    merged: list[Notice] = []
    for code, same in by_code.items():
        columns = Counter(column for note in same for column in note.columns)
        merged += surprise_notices({code: columns}) if len(same) > 1 and code in SURPRISES else same
    return merged


def _json(answers: Iterator[Predictions]) -> Iterator[bytes]:
    """JSON has one list after another. The longest goes out at once, and the others wait in files."""
    first, second = next(answers), next(answers, None)
    if second is None:
        yield _dumps(first.as_json())
        return
    leading = "probabilities" if first.classes else "predictions"
    notes: list[Notice] = []
    with ExitStack() as stack:
        waiting: dict[str, IO[bytes]] = {}
        yield b'{"%s":[' % leading.encode()
        for number, answer in enumerate(itertools.chain([first, second], answers)):
            lists, notes = answer.as_json(), merged_notes([*notes, *answer.notes])
            yield b"," * bool(number) + _dumps(lists.pop(leading))[1:-1]
            for key in [key for key in lists if key not in SAID_ONCE]:
                if not number:
                    waiting[key] = stack.enter_context(tempfile.SpooledTemporaryFile(_HELD_BYTES))
                waiting[key].write(b"," * bool(number) + _dumps(lists.pop(key))[1:-1])
        for key, file in waiting.items():
            yield b'],"%s":[' % key.encode()
            file.seek(0)
            while piece := file.read(_HELD_BYTES):
                yield piece
    rest = lists | ({"notes": list(map(asdict, notes))} if notes else {})
    yield b"]," + _dumps(rest)[1:] if rest else b"]}"


def _dumps(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
