"""Whether new rows are still like the target that a model was fitted for.

The model keeps a profile, and no rows. It is made from the cells as they were read, since an encoder keeps
the levels and words that its own rows hold, which makes any other rows look new.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from steelyard.core.arrays import Floats, Ints, Matrix, dense, subsample
from steelyard.core.diagnostics.scores import ColumnScores, Facet, QuantileBins
from steelyard.core.diagnostics.two_sample import Tally, p_values
from steelyard.core.errors import Notice
from steelyard.core.features.encoder import Encoder, conform
from steelyard.core.features.encoders.text import words
from steelyard.core.models.reports import DriftReport, as_warnings
from steelyard.core.screen.units import table_units
from steelyard.core.storable import storable
from steelyard.core.tables.formats.svmlight import FEATURES
from steelyard.core.tables.table import Table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import NUMERIC
from steelyard.core.tables.typing.levels import fold
from steelyard.core.tables.typing.vectors import vector_matrix, vector_width

if TYPE_CHECKING:
    from steelyard.core.features.encoded import Side

LEVEL, PAIR_LEVEL = 0.035, 0.005
"""How often, at most, rows from the target itself are called shifted: by any column, and by any pair."""
CELLS, FEWEST_ROWS, MOST_ROWS = 1_000_000, 2000, 50_000
WORD_SLOTS = 1 << 16
PAIRS, PAIRED_SCORES, COMMON = 100, 1000, 0.15
FEW_UNITS = 10


class Profile(Protocol):
    def compare(
        self, encoder: Encoder, table: Table, weight: Floats | None, units: Ints | None
    ) -> DriftReport: ...


@storable("column_profile")
@dataclass(frozen=True)
class ColumnProfile:
    widths: dict[str, int]
    """The columns that are watched, and how many quantities each has. A text's one is its length."""
    slots: dict[str, int]
    """For each, how many hashes its levels or words are counted under. 0 if they are not counted.

    The encoder's columns would not do: it keeps the values of its own rows, so any other rows would look new.
    """
    bins: QuantileBins
    columns: Tally
    pairs: Ints
    """Two rows of scores, which went together most closely."""
    candidates: int
    """The pairs were chosen among so many, which all share the chance of a false alarm."""
    agreements: Tally | None

    @classmethod
    def of(cls, target: "Side") -> Self:
        """Every column of the target's `sample` is watched."""
        rows = sampled_rows(target.sample, _at(target.features.weight, target.sampled))
        table, places = target.sample.take(rows), target.sampled[rows]
        weight, units = _at(target.features.weight, places), _at(target.features.units, places)
        widths = {name: _width(target.sample.data[name], kind) for name, kind in table.types.items()}
        slots = {name: _slots(table.data[name], kind) for name, kind in table.types.items()}
        quantities, owners, values = _read(table, widths, slots)
        bins = QuantileBins.fit(quantities)
        scores = bins.scores(quantities, owners).followed_by(*values)
        pairs, candidates = _closest_pairs(scores)
        agreements = Tally.of(_agreements(scores, pairs), weight, units) if candidates else None
        return cls(widths, slots, bins, Tally.of(scores, weight, units), pairs, candidates, agreements)

    def scores(self, table: Table) -> ColumnScores:
        quantities, owners, values = _read(table, self.widths, self.slots)
        return self.bins.scores(quantities, owners).followed_by(*values)

    def compare(
        self, encoder: Encoder, table: Table, weight: Floats | None, units: Ints | None
    ) -> DriftReport:
        watched = [field for field in encoder.fields if field.name in self.widths]
        scores = self.scores(conform(table, watched))
        tally, pairs = Tally.of(scores, weight, units), np.zeros((0, 2), int)
        moved = p_values(self.columns, tally, scores) < LEVEL / scores.columns
        if self.agreements:
            both = _agreements(scores, self.pairs)
            chances = p_values(self.agreements, Tally.of(both, weight, units), both)
            pairs = np.unique(
                np.sort(scores.owners[self.pairs.T[chances < PAIR_LEVEL / self.candidates]]), axis=0
            )
            # A column that moved by itself explains its pairs.
            pairs = pairs[~moved[pairs].any(axis=1)]
        gaps = scores.gaps(dense(tally.moments - self.columns.moments)[0])
        fewest = min(tally.units, self.columns.units)
        return answer([*self.widths, FEATURES], table.rows, gaps, moved, pairs.tolist(), fewest)


def drift(
    profile: Profile,
    encoder: Encoder,
    table: Table,
    keys: list[str],
    group: str | None = None,
    weight: Floats | None = None,
) -> DriftReport:
    """Rows that share the `group` or one of the `keys`, or are copies, are one piece of evidence."""
    table = table.take(rows := sampled_rows(table, weight))
    units = table_units(table, encoder.fields, keys, np.zeros(table.rows), group)
    return profile.compare(encoder, table, _at(weight, rows), units)


def answer(
    names: list[str], rows: int, gaps: Floats, moved: NDArray[np.bool_], pairs: list[list[int]], units: float
) -> DriftReport:
    shifted = {*np.flatnonzero(moved).tolist(), *(column for pair in pairs for column in pair)}
    message = f"One side is worth just {units:.0f} independent row(s), so even a large shift may not show."
    return {
        "verdict": "shifted" if shifted else "no_shift",
        "rows": rows,
        "columns": [
            {"name": names[at], "gap": float(gaps[at]), "shifted": at in shifted}
            for at in np.argsort(-gaps, kind="stable").tolist()
        ],
        "pairs": [[names[first], names[second]] for first, second in pairs],
        "warnings": as_warnings([Notice("few_rows", message)] if round(units) < FEW_UNITS else []),
    }


def _at(values: Any, rows: Ints) -> Any:
    return None if values is None else values[rows]


def sampled_rows(table: Table, weight: Floats | None) -> Ints:
    width = sum(200 if kind in ("text", "vector") else 1 for kind in table.types.values())
    most = int(np.clip(CELLS // (width or 200), FEWEST_ROWS, MOST_ROWS))
    rows = np.arange(table.rows) if weight is None else np.flatnonzero(weight)
    return np.asarray(subsample(rows, most, np.random.default_rng(0)))


def _width(column: pa.ChunkedArray, kind: str) -> int:
    return vector_width(column) if kind == "vector" else int(kind != "category")


def _slots(column: pa.ChunkedArray, kind: str) -> int:
    """Enough that few levels share one. Whole numbers that recur may be codes, and count as levels."""
    if kind not in ("category", "number"):
        return WORD_SLOTS if kind == "text" else 0
    distinct = pc.unique(column)
    recur = 10 < len(distinct) < min(len(column) / 2, 2000)
    if kind == "number" and (not recur or (as_floats(column.drop_null()) % 1).any()):
        return 0
    hashes = np.array([_hash(fold(value)) for value in distinct.cast(pa.string()).fill_null("").to_pylist()])
    least = min(512 + 16 * len(hashes), WORD_SLOTS)
    return max(range(least, least + 4), key=lambda slots: len(np.unique(hashes % slots)))


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())


def _read(
    table: Table, widths: dict[str, int], slots: dict[str, int]
) -> tuple[Floats, Ints, list[ColumnScores]]:
    """The quantities, the column of each, and the scores of what is counted."""
    quantities: list[Floats] = [np.zeros((0, table.rows))]
    values = []
    for at, (name, width) in enumerate(widths.items()):
        column, kind = table.data[name], table.types[name]
        if kind == "text":
            values.append(ColumnScores.of(found := _hashed(column, words, slots[name]), at))
            quantities.append(found.sum(axis=1))
        elif slots[name]:
            values.append(ColumnScores.of(_hashed(column, lambda value: [fold(value)], slots[name]), at))
        if width and kind != "text":
            quantities.append(as_floats(column) if kind in NUMERIC else vector_matrix(name, column, width).T)
    if table.sparse is not None:
        terms = sparse.coo_array(table.sparse != 0)
        held = sparse.csr_array((terms.data, (terms.row, terms.col % WORD_SLOTS)), (table.rows, WORD_SLOTS))
        values.append(ColumnScores.of(held, len(widths)))
    return np.vstack(quantities), np.arange(len(widths)).repeat(list(widths.values())), values


def _hashed(column: pa.ChunkedArray, parts: Callable[[str], list[str]], slots: int) -> Matrix:
    """Which slots the parts of each cell fall in. A gap is an empty cell."""
    cells = pc.dictionary_encode(column.cast(pa.string()).fill_null("")).combine_chunks()
    found = [{_hash(part) % slots for part in parts(cell)} for cell in cells.dictionary.to_pylist()]
    places, ends = [slot for own in found for slot in own], np.cumsum([0, *map(len, found)])
    distinct = sparse.csr_array((np.ones(len(places)), places, ends), (len(found), slots))
    return distinct[cells.indices.to_numpy()]


def _closest_pairs(scores: ColumnScores) -> tuple[Ints, int]:
    """Of ranks, and of the common values of different columns."""
    some = scores.take(slice(None, None, 1 + len(scores) // FEWEST_ROWS)).matrix()
    is_rank = scores.facets == Facet.RANK
    is_common = (scores.facets == Facet.VALUE) & (some.mean(axis=0) > COMMON)
    leads = np.flatnonzero(is_rank | is_common)[:PAIRED_SCORES]
    centred = dense(some[:, leads]) - some[:, leads].mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-9
    places = np.array(np.triu_indices(len(leads), 1))
    first, second = leads[places]
    places = places[:, (scores.owners[first] != scores.owners[second]) | (is_rank[first] & is_rank[second])]
    closest = np.argsort(-np.abs(centred.T @ centred)[*places], kind="stable")[:PAIRS]
    return leads[places[:, closest]], places.shape[1]


def _agreements(scores: ColumnScores, pairs: Ints) -> ColumnScores:
    """Near 1 where two scores are both high or both low."""
    used, places = np.unique(pairs, return_inverse=True)
    first, second = (dense(scores.matrix(used)) - 0.5).T[places.reshape(pairs.shape)]
    return ColumnScores.of((2 * first * second + 0.5).T, np.arange(len(first)), Facet.RANK)
