"""The stored weights that a train job is given, and those that it publishes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.aligned import Labels
from steelyard.core.arrays import Floats, mean_one
from steelyard.core.errors import InputError
from steelyard.core.features.encoded import Encoded
from steelyard.core.models.weights import Weights
from steelyard.core.tasks.reporting import weights_table
from steelyard.core.transfer.base import Trainer


def matching_weights(stored: Weights, weights_id: str, index: pa.Table) -> Weights:
    """`stored`, if they weigh the rows of `index`."""

    def rows(table: pa.Table) -> pa.Table:
        position = "position" if "position" in table.column_names else "row_id"
        return pa.table([table["dataset"].cast(pa.string()), table[position]], ["dataset", "position"])

    if not rows(stored.values).equals(rows(index)):
        made_for = ", ".join(pc.unique(stored.values["dataset"]).to_pylist())
        raise InputError(
            f"{weights_id} weighs {stored.values.num_rows:,} rows of {made_for}, which are not this job's "
            f"{index.num_rows:,} source rows. Give `source` as the job that made them did.",
            code="weights_mismatch",
        )
    return stored


def published_weights(method: Trainer, data: Encoded, labels: Labels, kind: str | None) -> Weights | None:
    if method.weights_ is None or method.raw_weights_ is None:
        return None

    def for_every_row(values: Floats, unlabelled: float) -> Floats:
        spread = np.full(len(labels.source), unlabelled)
        spread[labels.source_rows] = values
        return spread

    weights = for_every_row(method.weights_, 0.0)
    further = {"raw_weight": method.raw_weights_, **method.row_values_}
    columns = {name: for_every_row(values, np.nan) for name, values in further.items()}
    table = weights_table(data, mean_one(weights) if weights.any() else weights, **columns)
    return Weights(kind or method.weights_kind_ or "", table)
