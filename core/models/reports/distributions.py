"""A column's distribution in the source, the weighted source and the target, in the table's own units."""

from typing import Any

import numpy as np
import pyarrow as pa

from steelyard.core.arrays import Floats, Ints
from steelyard.core.features.encoded import Encoded, Side
from steelyard.core.features.encoders.categories import Categories
from steelyard.core.features.encoders.numbers import LARGEST
from steelyard.core.features.encoders.ticks import Ticks
from steelyard.core.models.reports import ColumnGap, Distribution, ValueAxis
from steelyard.core.tables.typing.cells import as_floats, as_text
from steelyard.core.tables.typing.levels import GAP

SHOWN_COLUMNS, BINS, MAX_VALUES = 6, 20, 12


def distributions(data: Encoded, gaps: list[ColumnGap], weights: Floats | None) -> list[Distribution]:
    """Of the columns with the largest gaps, apart from texts and vectors."""
    types = data.source.sample.types
    ticks = {block.name: block for block in data.encoder.blocks if isinstance(block, Ticks)}
    shown = {*ticks, *(name for name, kind in types.items() if kind not in ("text", "vector"))}
    return [
        _of_ticks(data, ticks[name], weights) if name in ticks else _distribution(data, name, weights)
        for name in [gap["name"] for gap in gaps if gap["name"] in shown][:SHOWN_COLUMNS]
    ]


def _of_ticks(data: Encoded, ticks: Ticks, weights: Floats | None) -> Distribution:
    """The share of the rows that ticked each option."""

    def shares(side: Side, given: Floats | None) -> Floats:
        own = np.ones(side.sample.rows) if given is None else given[side.sampled]
        ticked = ticks.of_column(side.sample.data[ticks.name], {})
        return np.asarray(own @ ticked / (own.sum() or 1)).round(5)

    source, target = (shares(side, side.features.weight) for side in (data.source, data.target))
    shown = _worth_showing(source, target)
    found: Distribution = {
        "name": ticks.name,
        "type": "category",
        "values": [ticks.options.names[at] for at in shown],
        "source": source[shown].tolist(),
        "target": target[shown].tolist(),
        "missing": {"source": 0.0, "target": 0.0},
    }
    if weights is not None:
        found["weighted"], found["missing"]["weighted"] = shares(data.source, weights)[shown].tolist(), 0.0
    return found


def _distribution(data: Encoded, name: str, weights: Floats | None) -> Distribution:
    """Shares of the rows for each of `values`, or between `edges`; the outer bins take in the far tails."""
    sides = data.source, data.target
    kind = data.source.sample.types[name]
    columns = [side.sample.data[name] for side in sides]
    axis, bins = _by_level(data, name, columns) if kind == "category" else _by_size(columns)
    count, missing = len(axis["values"]) if "values" in axis else BINS, {}

    def shares(key: str, side: int, given: Floats | None) -> list[float]:
        own = None if given is None else given[sides[side].sampled]
        totals = np.bincount(bins[side] % (count + 1), own, count + 1)
        *filled, missing[key] = map(float, (totals / (totals.sum() or 1)).round(5))
        return filled

    source = shares("source", 0, data.source.features.weight)
    target = shares("target", 1, data.target.features.weight)
    found: Distribution = {
        "name": name,
        "type": kind,
        **axis,
        "source": source,
        "target": target,
        "missing": missing,
    }
    if weights is not None:
        found["weighted"] = shares("weighted", 0, weights)
    return found


def _by_level(data: Encoded, name: str, columns: list[pa.ChunkedArray]) -> tuple[ValueAxis, list[Ints]]:
    """The levels worth showing, then the rest as one. Bin -1 holds the gaps, here and in `_by_size`."""
    blocks = (block for block in data.encoder.blocks if isinstance(block, Categories))
    levels = next(one for block in blocks for one in block.categories if one.name == name).levels
    codes = [levels.codes(column) for column in columns]
    source, target = (
        np.bincount(code[code >= 0], None if weight is None else weight[code >= 0], len(levels.names))
        / (len(code) if weight is None else weight.sum() or 1)
        for code, weight in zip(codes, map(_prior, (data.source, data.target)), strict=True)
    )
    shown = _worth_showing(source, target)
    places = np.full(len(levels.names) + 2, len(shown))  # The codes that are no level count from the end.
    places[shown], places[GAP] = np.arange(len(shown)), -1
    bins, values = [places[code] for code in codes], [levels.names[code] for code in shown]
    has_others = any((part == len(shown)).any() for part in bins)
    return {"values": [*values, "(other)"] if has_others else [*values]}, bins


def _prior(side: Side) -> Floats | None:
    return None if side.features.weight is None else side.features.weight[side.sampled]


def _worth_showing(source: Floats, target: Floats) -> list[int]:
    """Of many levels, those whose shares differ most, and then the commonest on either side."""
    if len(source) <= MAX_VALUES:
        return list(range(len(source)))
    by_gap, by_share = (np.argsort(-key, kind="stable") for key in (abs(source - target), source + target))
    return list(dict.fromkeys([*by_gap[: MAX_VALUES // 2].tolist(), *by_share.tolist()]))[:MAX_VALUES]


def _by_size(columns: list[pa.ChunkedArray]) -> tuple[ValueAxis, list[Ints]]:
    parts = [as_floats(column).clip(-LARGEST, LARGEST) for column in columns]
    filled = [part[~np.isnan(part)] for part in parts if not np.isnan(part).all()] or [np.zeros(1)]
    distinct = np.unique(np.concatenate(filled))
    if len(distinct) <= MAX_VALUES:
        axis, cuts = ValueAxis(values=_in_own_units(distinct, columns[0].type)), distinct[1:]
    else:
        ends = np.array([np.quantile(part, [0.01, 0.99], method="nearest") for part in filled])
        low, high = (ends.min(), ends.max()) if np.ptp(ends) else (distinct[0], distinct[-1])
        if not (distinct % 1).any() and not pa.types.is_timestamp(columns[0].type):
            # Bins of equally many whole numbers, or the bars would alternate in height.
            low, high = low - 0.5, low - 0.5 + BINS * np.ceil((high - low + 1) / BINS)
        marks = np.linspace(low, high, BINS + 1)
        axis, cuts = ValueAxis(edges=_in_own_units(marks, columns[0].type)), marks[1:-1]
    bins = [np.where(np.isnan(part), -1, np.searchsorted(cuts, part, "right")) for part in parts]
    return axis, bins


def _in_own_units(marks: Floats, form: pa.DataType) -> list[Any]:
    if pa.types.is_timestamp(form):
        return list(as_text(pa.chunked_array([pa.array(marks.astype(np.int64) * 10**6, form)])).to_pylist())
    return list(marks.astype(bool if pa.types.is_boolean(form) else float).tolist())
