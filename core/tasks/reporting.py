"""The parts of a report that weights and train jobs share."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from steelyard.core import progress
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.arrays import Floats
from steelyard.core.diagnostics.shift import Shift, diagnose
from steelyard.core.errors import Notice
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.text.budget import comparable
from steelyard.core.independence import effective_size
from steelyard.core.models.reports.distributions import distribution
from steelyard.core.models.reports.word_gaps import word_gaps
from steelyard.core.models.weights import Weights

SHOWN_COLUMNS, SHOWN_ROWS, WEIGHT_BINS = 6, 10, 30
QUANTILES = (0, 1, 5, 25, 50, 75, 95, 99, 100)


def weights_table(data: Encoded, weights: Floats, **further: Floats) -> pa.Table:
    """`further` are other values for each source row."""
    table = data.index.add_column(2, "weight", pa.array(weights, pa.float64()))
    if data.source.features.weight is not None:
        further["prior_weight"] = data.source.features.weight
    for name, values in further.items():
        table = table.append_column(name, pa.array(values, pa.float64(), from_pandas=True))
    return table


def compare_domains(data: Encoded, seed: int) -> Shift:
    progress.report(0, "comparing source and target")
    return diagnose(*comparable(data.source.features, data.target.features), seed=seed)


def build_report(
    tables: AlignedTables,
    data: Encoded,
    shift: Shift | None,
    /,
    weights: Weights | None,
    notices: Iterable[Notice],
    **own: Any,
) -> dict[str, Any]:
    """`own` are the keys of one kind of job. The result is plain JSON, with null for what is not finite."""
    values = None if weights is None else weights.values["weight"].to_numpy()
    report: dict[str, Any] = {
        **own,
        "sources": [
            {"name": part.name, "dataset": part.dataset, "rows": part.rows} for part in tables.sources
        ],
        "target": {"name": tables.target.name, "dataset": tables.target.dataset, "rows": tables.target.rows},
        "features": data.encoder.describe(),
        "warnings": [asdict(notice) for notice in _distinct([*notices, *tables.notices])],
    }
    if shift is not None:
        report["shift"] = shift.report(
            data.source.features.weight if values is None or not values.any() else values
        )
        types = data.source.sample.types
        shown = [
            gap["name"]
            for gap in report["shift"]["columns"]
            if types.get(gap["name"], "text") not in ("text", "vector")
        ]
        report["distributions"] = [distribution(data, name, values) for name in shown[:SHOWN_COLUMNS]]
    if words := word_gaps(data):
        report["words"] = words
    if weights is not None and values is not None:
        report["weights"] = _summary(weights.kind, values)
        if np.ptp(values) and weights.kind != "uniform":
            report.setdefault("rows", _extreme_rows(data, weights))
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return dict(orjson.loads(orjson.dumps(report, lambda array: array.tolist(), options)))


def listed_rows(data: Encoded, rows: Sequence[int], values: Iterable[float]) -> list[dict[str, Any]]:
    named = data.index.select(["dataset", "row_id"]).take(pa.array(rows, pa.int64())).to_pylist()
    return [row | {"value": value} for row, value in zip(named, values, strict=True)]


def _distinct(notices: Iterable[Notice]) -> Iterable[Notice]:
    return {(notice.code, notice.message): notice for notice in notices}.values()


def _summary(kind: str, weights: Floats) -> dict[str, Any]:
    size, weights = effective_size(weights) if weights.any() else 0.0, np.sort(weights)
    return {
        "kind": kind,
        "effective_sample_size": size,
        "design_effect": len(weights) / size if size else None,
        "quantiles": dict(zip(map(str, QUANTILES), np.percentile(weights, QUANTILES), strict=True)),
        "histogram": _histogram(weights),
    }


def _histogram(weights: Floats) -> dict[str, Any]:
    """Of sorted weights, in bins that grow by one factor. A few large ones stand out only in `shares`."""
    low = np.clip(np.quantile(weights, 0.01), 0.01, 0.5)
    edges = np.r_[0, np.geomspace(low, max(weights.max(), 2), WEIGHT_BINS)]
    ends = np.r_[weights.searchsorted(edges[:-1]), len(weights)]
    counts, totals = np.diff(ends), np.diff(np.r_[0, weights.cumsum()][ends])
    return {"edges": edges, "counts": counts, "shares": totals / (weights.sum() or 1)}


def _extreme_rows(data: Encoded, weights: Weights) -> dict[str, Any]:
    values = weights.values["weight"].to_numpy()
    # A row that the method never saw has no raw weight, and is no more useless than any other.
    seen = np.flatnonzero(weights.values["raw_weight"].is_valid().to_numpy())
    count, own = min(SHOWN_ROWS, len(seen) // 2), values[seen]
    low, high = np.sort(own)[[count - 1, -count]]
    outer = seen[(own <= low) | (own >= high)]
    order = outer[np.argsort(values[outer], kind="stable")]
    ends = {"most_useful": order[::-1][:count], "least_useful": order[:count]}
    return {"by": "weight"} | {
        key: listed_rows(data, rows.tolist(), values[rows]) for key, rows in ends.items()
    }
