"""An order of a table's rows that follows from their content, so that folds and samples do too.

Rows are sorted by their cells and then dealt by a fixed shuffle, so any stretch of them is a fair sample.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats, Ints
from steelyard.core.tables.typing.cells import as_floats

SHUFFLE_SEED = 7919
"""Not one that a job is likely to have, whose own first shuffle would be the same."""
PLACE, TWINS = "\tplace", "\ttwins"
"""Columns of a job's index: where the caller had the row, and a code that equal rows share."""
KEY = "\tkey\t"
"""Comes before the name of a recognised key there, which could be that of another column."""


def fixed_shuffle(rows: int) -> Ints:
    return np.random.default_rng(SHUFFLE_SEED).permutation(rows)


def deal(part: Part, traits: list[str], roles: list[str | None]) -> Ints:
    """Put the rows in the order in which a job takes them, and give their ranks."""
    part.load(traits)
    ranks = content_ranks(part.rows, _by_priority(part, traits, roles))
    order = np.argsort(ranks)[fixed_shuffle(part.rows)]
    part.keep(order)
    return ranks[order]


def as_given(table: pa.Table) -> pa.Table:
    """Rows of an index in the caller's order, with any key under its own name beside `row_id`."""
    places = table[PLACE].to_numpy()
    order = np.empty_like(places)
    order[places] = np.arange(len(places))
    columns = {name: table[name] for name in table.column_names if not name.startswith("\t")}
    for key in (name for name in table.column_names if name.startswith(KEY)):
        name = key.removeprefix(KEY)
        named = {f"id_{name}" if name in {*columns, "position", "prior_weight"} else name: table[key]}
        columns = {"dataset": table["dataset"], "row_id": table["row_id"]} | named | columns
    return pa.table(columns) if (order[1:] > order[:-1]).all() else pa.table(columns).take(order)


def content_ranks(rows: int, columns: Iterable[pa.ChunkedArray]) -> Ints:
    """For each row, how many sort before it. Columns are read only for as long as some rows are tied."""
    ranks, tied = np.zeros(rows, np.int64), np.arange(rows)
    # Columns are packed into one number for each row that is still tied, for as long as that has room.
    before: Ints = ranks.copy()
    packed, span = before, 1
    for column in columns:
        codes = _codes(column if len(tied) == rows else column.take(tied))
        count = int(codes.max(initial=0)) + 1
        packed, span = packed * count + codes, span * count
        if span >= 2**31 or count >= len(tied) / 2:
            after, is_tied = _lowest_ranks(packed)
            ranks[tied] += after - before
            if not len(tied := tied[is_tied]):
                return ranks
            before = packed = _lowest_ranks(after[is_tied])[0]
            span = len(tied)
    ranks[tied] += _lowest_ranks(packed)[0] - before
    return ranks


def _by_priority(part: Part, traits: list[str], roles: list[str | None]) -> Iterator[pa.ChunkedArray]:
    """Measurements first and possible keys last, so that spellings and ids seldom have a say."""
    if (sparse := part.sparse) is not None:
        owners = np.repeat(np.arange(part.rows), np.diff(sparse.indptr))
        yield pa.chunked_array([np.bincount(owners, sparse.data * np.sin(1.0 + sparse.indices), part.rows)])
    rest, keys = [], []
    for name in filter(part.has, traits):
        column = part.column(name).data[name]
        if pa.types.is_floating(column.type) and pc.any(pc.not_equal(column, pc.floor(column))).as_py():
            yield column
        else:
            rest.append((pa.types.is_string(column.type), name, column))
    for _, name, column in sorted(rest, key=lambda each: each[0]):
        is_trait = len(traits) == 1 or part.column(name).types[name] in ("text", "vector")
        if is_trait or len(pc.unique(column)) < 0.9 * part.rows:
            yield column
        else:
            keys.append(name)
    first = [name for name in roles if name and part.has(name)]
    seen = {*traits, *first}
    last = [name for name in part.own_names if name not in seen]
    for names in first, keys, last:
        part.load(names)
        yield from (part.column(name).data[name] for name in names)


def _codes(column: pa.ChunkedArray) -> Ints:
    """Each cell's place among the column's distinct values, a gap being the last of them."""
    if pa.types.is_string(column.type):
        words = pc.unique(column)
        return np.asarray(pc.index_in(column, words.take(pc.sort_indices(words))), np.int64)
    values = _projected(column) if pa.types.is_nested(column.type) else as_floats(column)
    return np.unique(values, return_inverse=True)[1]


def _projected(vectors: pa.ChunkedArray) -> Floats:
    """Summed term by term, since a matrix product rounds a row by where it stands."""
    width = pc.max(pc.list_value_length(vectors)).as_py() or 0
    terms = (as_floats(pc.list_element(vectors, at)) * np.sin(1.0 + at) for at in range(width))
    return sum(terms, np.zeros(len(vectors)))


def _lowest_ranks(values: Ints) -> tuple[Ints, np.ndarray]:
    """For each value, how many are lower, and whether it recurs."""
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts)[group], counts[group] > 1
