"""The svmlight format: a label, then index:value pairs, on each line."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from steelyard.core.errors import InputError, LimitError, Notice
from steelyard.core.tables.formats.text_file import TextFile
from steelyard.core.tables.options import Limits, ReadOptions
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.build import RawTable, build_table
from steelyard.core.tables.typing.cells import blank_out, count, first, matches, shown

LABEL, FEATURES = "label", "features"
_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_PAIR = rf"\d+:{_NUMBER}"
_LINE = rf"^(?:(?P<label>{_NUMBER})(?:\s+|$))?(?:qid:\S+\s*)?(?P<pairs>.*)$"
_START = re.compile(rf"{_NUMBER}(?:,\d+)*\s+(?:qid:\d+\s+)?{_PAIR}(?:\s|$)|{_PAIR}\s+{_PAIR}(?:\s|$)")
_BATCH_LINES = 5000


def looks_like_svmlight(start: str) -> bool:
    """Judged by the first line that is more than a comment or a bare label."""
    lines = (line.partition("#")[0].strip()[:200] for line in start.splitlines())
    telling = next((line for line in lines if line and not re.fullmatch(r"[-+\d.eE]+", line)), "")
    return bool(_START.match(telling))


def read_svmlight(file: TextFile, options: ReadOptions, limits: Limits) -> Table:
    skipped = set(options.skip_lines)
    content = ((at, line.partition("#")[0].strip()) for at, line in enumerate(file.lines(), 1))
    records = ((at, line) for at, line in content if line and at not in skipped)
    numbers: list[int] = []
    labels, blocks = [], []
    while batch := list(islice(records, _BATCH_LINES)):
        done = len(numbers)
        numbers += [at for at, _ in batch]
        limits.check_shape(len(numbers), 1)
        parts = pc.extract_regex(pa.array([line for _, line in batch], pa.large_string()), _LINE)
        labels.append(parts.field("label").cast(pa.string()))
        blocks.append(_matrix(parts.field("pairs"), partial(_line, numbers[done:]), limits))
    text, notes = pa.chunked_array(labels, pa.string()), []
    text = blank_out(text, pc.equal(text, ""))
    values = text.cast(pa.float64())
    if LABEL not in options.types and _zero_means_unlabelled(text, values):
        values = blank_out(values, pc.equal(values, 0))
        message = "Read the label 0 as unlabelled. To keep it as a class, set `types=label:number`."
        notes.append(Notice("unlabelled_rows", message, [LABEL]))
    raw = RawTable({LABEL: values}, len(numbers), partial(_line, numbers), notes)
    table = build_table(raw, options.model_copy(update={"types": {LABEL: "number"} | options.types}), limits)
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize((block.shape[0], width))
    return replace(table, sparse=csr_array(vstack(blocks, format="csr")))


def _line(numbers: list[int], row: int) -> str:
    return f"Line {numbers[row]}"


def _zero_means_unlabelled(text: pa.ChunkedArray, values: pa.ChunkedArray) -> bool:
    """Unless the labels are plain 0 and 1, or more than the two classes."""
    seen = set(pc.unique(values).drop_null().to_pylist())
    signed = -1 in seen or bool(count(pc.starts_with(text, "+")))
    return seen == {0} or (0 in seen and seen <= {-1, 0, 1} and signed)


def _matrix(pairs: pa.Array, place: Callable[[int], str], limits: Limits) -> csr_array:
    """The rows that strings such as "3:0.5 7:1" stand for."""
    lists = pc.utf8_split_whitespace(blank_out(pairs, pc.equal(pairs, "")))
    tokens, rows = lists.flatten(), np.asarray(pc.list_parent_indices(lists))

    def cite(at: int) -> str:
        return f"{place(int(rows[at]))}: {shown(tokens[at].as_py())}"

    if (at := first(pc.invert(matches(tokens, _PAIR)))) >= 0:
        raise InputError(f"{cite(at)} is not an index:value pair of numbers.", code="invalid_svmlight")
    numbers = np.asarray(pc.split_pattern(tokens, ":").flatten().cast(pa.float64()))
    indices, values = numbers[0::2], numbers[1::2]
    if (indices > limits.sparse_index).any():
        raise LimitError(
            f"{cite(int(indices.argmax()))} has an index over the limit of {limits.sparse_index:,}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{cite(int(np.isfinite(values).argmin()))} is infinite.", code="invalid_svmlight")
    shape = (len(pairs), int(indices.max(initial=0)) + 1)
    matrix = csr_array((values, (rows.astype(np.int32), indices.astype(np.int32))), shape=shape)
    if matrix.nnz < len(values):
        at = int(np.argmax(np.diff(matrix.indptr)[rows] < np.bincount(rows)[rows]))
        raise InputError(f"{place(int(rows[at]))} has the same index twice.", code="invalid_svmlight")
    matrix.eliminate_zeros()
    return matrix


def features_as_text(matrix: csr_array) -> pa.Array:
    """Each row as its index:value pairs, for the formats that have no sparse form."""
    parts = (pa.array(part).cast(pa.string()) for part in (matrix.indices, matrix.data))
    pairs = pc.binary_join_element_wise(*parts, ":")
    rows = pc.binary_join(pa.ListArray.from_arrays(pa.array(matrix.indptr, pa.int32()), pairs), " ")
    # An unlabelled row of zeros would else be an empty row, which readers leave out.
    return pc.if_else(pc.equal(rows, ""), "0:0", rows)


def restore_sparse(raw: RawTable, options: ReadOptions, limits: Limits) -> Table:
    """The typed table, sparse again if it is one that was written out with `features_as_text`."""
    pairs = raw.columns.get(FEATURES)
    if (
        pairs is None
        or raw.columns.keys() - {LABEL, FEATURES}
        or FEATURES in options.types
        or not pa.types.is_string(pairs.type)
        or not pc.all(matches(pairs, f"(?:{_PAIR}(?: {_PAIR})*)?")).as_py()
    ):
        return build_table(raw, options, limits)
    matrix = _matrix(raw.columns.pop(FEATURES).combine_chunks(), raw.place, limits)
    raw.columns.setdefault(LABEL, pa.chunked_array([pa.nulls(raw.rows)]))
    return replace(build_table(raw, options, limits), sparse=matrix)
