"""The table of weights that a job publishes, and the stored one that a train job is given."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.core.align.aligned import Labels
from steelyard.core.align.row_order import PLACE, TWINS, as_given
from steelyard.core.align.where import Part
from steelyard.core.arrays import Floats, Ints, mean_one
from steelyard.core.errors import InputError
from steelyard.core.features.encoded import Encoded
from steelyard.core.models.weights import Weights
from steelyard.core.transfer.base import Trainer


def weights_table(data: Encoded, weights: Floats, **further: Floats) -> pa.Table:
    """`further` are other values for each source row.

    Rows that are equal in every cell get their mean, since only their order could tell them apart.
    """
    twins = data.index[TWINS].to_numpy()
    counts = np.bincount(twins)[twins]

    def shared(values: Floats) -> pa.Array:
        means = np.bincount(twins, values)[twins] / counts if counts.max() > 1 else values
        return pa.array(means, pa.float64(), from_pandas=True)

    table = data.index.add_column(2, "weight", shared(weights))
    if data.source.features.weight is not None:
        further["prior_weight"] = data.source.features.weight
    for name, values in further.items():
        table = table.append_column(name, shared(values))
    return table


def of_sample(stored: Weights, sources: list[Part]) -> Weights:
    """Weights of all the sources' rows, for those of a sample. Prior weights then include the sample's."""
    starts = np.cumsum([0, *(part.whole.rows for part in sources)])
    if not any(part.drawn for part in sources) or stored.values.num_rows != starts[-1]:
        return stored
    places = [part.drawn.places if part.drawn else np.arange(part.whole.rows) for part in sources]
    values = stored.values.take(np.concatenate(list(map(np.add, starts, places))))
    if "prior_weight" in values.column_names:
        times = [part.drawn.weight if part.drawn else np.ones(part.whole.rows) for part in sources]
        weight = pc.multiply(values["weight"], np.concatenate(times))
        values = values.set_column(values.column_names.index("weight"), "weight", weight)
    return replace(stored, values=values)


def matching_weights(stored: Weights, weights_id: str, index: pa.Table) -> Weights:
    """`stored`, if they weigh the rows of `index`."""

    def rows(table: pa.Table) -> pa.Table:
        position = "position" if "position" in table.column_names else "row_id"
        return pa.table([table["dataset"].cast(pa.string()), table[position]], ["dataset", "position"])

    if not rows(stored.values).equals(rows(as_given(index))):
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


@dataclass(frozen=True)
class GivenRows:
    """The source's rows as the user gave them, beside those trained on once copies were left out."""

    index: pa.Table
    counted_as: Ints
    """The row that stands for each one. A place past the source's end is a target row's."""
    sources: list[Part]

    def spread(self, weights: Weights) -> Weights:
        """For every row, as given. A copy weighs as its original does, or 0 if that is in the target."""
        if weights.values.num_rows == len(self.counted_as):
            return replace(weights, values=as_given(weights.values))
        originals = pa.array(self.counted_as, mask=self.counted_as >= len(self.counted_as))
        taken = weights.values.take(pc.index_in(self.index[PLACE].take(originals), weights.values[PLACE]))
        values = taken["weight"].fill_null(0).to_numpy()
        columns = {name: self.index[name] for name in self.index.column_names}
        columns["weight"] = mean_one(values) if values.any() else values
        table = pa.table({name: taken[name] for name in taken.column_names} | columns)
        return replace(weights, values=as_given(table))
