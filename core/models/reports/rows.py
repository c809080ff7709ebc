"""What a report says of the source's rows: how their weights are spread, and which count most and least."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import pyarrow as pa

from steelyard.core.align.aligned import Labels
from steelyard.core.arrays import Floats, Ints
from steelyard.core.features.encoded import Encoded
from steelyard.core.independence import effective_size
from steelyard.core.models.reports import ListedRow, ListedRows, WeightsSummary
from steelyard.core.transfer.base import Trainer

SHOWN_ROWS, WEIGHT_BINS = 10, 30
QUANTILES = (0, 1, 5, 25, 50, 75, 95, 99, 100)


class RowWeights(Protocol):
    """`Weights`, which cannot be imported here since it holds a report."""

    @property
    def kind(self) -> str: ...
    @property
    def values(self) -> pa.Table: ...
    @property
    def weights(self) -> Floats: ...


def weights_summary(weights: RowWeights) -> WeightsSummary:
    values = weights.weights
    size, values = effective_size(values) if values.any() else 0.0, np.sort(values)
    return {
        "kind": weights.kind,
        "effective_sample_size": size,
        "design_effect": len(values) / size if size else None,
        "quantiles": dict(zip(map(str, QUANTILES), np.percentile(values, QUANTILES), strict=True)),
        "histogram": _histogram(values),
    }


def rows_by_weight(data: Encoded, weights: RowWeights) -> ListedRows | None:
    values = weights.weights
    if not np.ptp(values) or weights.kind == "uniform":
        return None
    # A row that the method never saw has no raw weight, and is no more useless than any other.
    seen = np.flatnonzero(weights.values["raw_weight"].is_valid().to_numpy())
    count, own = min(SHOWN_ROWS, len(seen) // 2), values[seen]
    low, high = np.sort(own)[[count - 1, -count]]
    outer = seen[(own <= low) | (own >= high)]
    order = outer[np.argsort(values[outer], kind="stable")]
    most, least = (_listed(data, rows, values[rows]) for rows in (order[::-1][:count], order[:count]))
    return {"by": "weight", "most_useful": most, "least_useful": least}


def useful_rows(
    data: Encoded, labels: Labels, method: Trainer, weights: RowWeights | None
) -> ListedRows | None:
    """By what the trainer found them to be worth, or else by the weights that it gave them."""
    if (valued := method.valued_rows_) is None:
        return None if weights is None else rows_by_weight(data, weights)
    most, least = (
        _listed(data, labels.source_rows[[one["row"] for one in rows]], [one["usefulness"] for one in rows])
        for rows in (valued["helpful_rows"], valued["misleading_rows"])
    )
    return {"by": "usefulness", "most_useful": most, "least_useful": least} if most or least else None


def _listed(data: Encoded, rows: Ints, values: Iterable[float]) -> list[ListedRow]:
    named = data.index.select(["dataset", "row_id"]).take(pa.array(rows, pa.int64())).to_pylist()
    return [
        {"dataset": row["dataset"], "row_id": row["row_id"], "value": value}
        for row, value in zip(named, values, strict=True)
    ]


def _histogram(weights: Floats) -> dict[str, list[float]]:
    """Of sorted weights, in bins that grow by one factor. A few large ones stand out only in `shares`."""
    low = np.clip(np.quantile(weights, 0.01), 0.01, 0.5)
    edges = np.r_[0, np.geomspace(low, max(weights.max(), 2), WEIGHT_BINS)]
    ends = np.r_[weights.searchsorted(edges[:-1]), len(weights)]
    counts, shares = np.diff(ends), np.diff(np.r_[0, weights.cumsum()][ends]) / (weights.sum() or 1)
    return {"edges": edges.tolist(), "counts": counts.tolist(), "shares": shares.tolist()}
