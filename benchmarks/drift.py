"""How often `drift` speaks of rows like the target's, and of changed ones, beside a plain chi-square test."""

import argparse
import csv
from collections import defaultdict

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import stats

from benchmarks.common import data_folder, print_table
from steelyard.core.align.aligned import AlignedTables
from steelyard.core.align.roles import Roles
from steelyard.core.features.encoded import Encoded
from steelyard.core.features.text.budget import EmbeddingBudget
from steelyard.core.models.drift import ColumnProfile, drift
from steelyard.core.screen.review import Review
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.typing.cells import as_floats
from steelyard.core.tables.typing.field import NUMERIC

SIZES = (40, 500), (1000, 30), (1000, 500)
"""The most rows of the target, and of a batch."""


def cells(table, name):
    """Levels as they are, and numbers in tenths."""
    if table.types[name] not in NUMERIC:
        return pc.dictionary_encode(table.data[name], "encode").combine_chunks().indices.to_numpy()
    values = as_floats(table.data[name])
    return np.where(np.isnan(values), 10, np.nanquantile(values, np.arange(1, 10) / 10).searchsorted(values))


def chi_square(table, names, seen, batch):
    """Each column at 5% over the number of columns."""
    side, both = np.repeat([0, 1], [len(seen), len(batch)]), table.take(np.r_[seen, batch])
    tables = (stats.contingency.crosstab(side, cells(both, name)).count for name in names)
    return min(stats.chi2_contingency(counts).pvalue for counts in tables) < 0.05 / len(names)


def tests(table, data, review, seen):
    names = [field.name for field in data.encoder.fields]
    profile = ColumnProfile.of(data.target)

    def ours(batch):
        return drift(profile, data.encoder, table.take(batch), review.keys)["verdict"] == "shifted"

    return {"`drift`": ours, "Chi-square": lambda batch: chi_square(table, names, seen, batch)}


def measure(name, label, rng):
    whole = pq.read_table(data_folder() / "corpus" / f"{name}.parquet")
    table, is_other = as_table(whole.drop_columns(["domain", label])), np.array(whole["domain"]) == "target"
    for most, size in SIZES:
        source, seen, fresh = np.array_split(rng.permutation(np.flatnonzero(~is_other)), 3)
        catalogue = MemoryCatalogue({"source": table.take(source), "target": table.take(seen := seen[:most])})
        review = Review.of(AlignedTables(Roles(source="source", target="target"), catalogue))
        data, fresh = Encoded.of(review, EmbeddingBudget()), fresh[:size]
        others = rng.permutation(np.flatnonzero(is_other))[: len(fresh) // 3]
        column = cells(table, rng.choice([field.name for field in data.encoder.fields]))
        is_thinned = np.isin(column[fresh], rng.permutation(np.unique(column))[::2])
        batches = {
            "Unchanged": fresh,
            "A third from another domain": np.r_[fresh[len(others) :], others],
            "Half of one column's values thinned": fresh[~is_thinned | (rng.random(len(fresh)) < 0.4)],
        }
        for test, speaks in tests(table, data, review, seen).items():
            for kind, batch in batches.items():
                yield (kind, most, size), test, speaks(batch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options, said = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    rng = np.random.default_rng(options.seed)
    with (data_folder() / "corpus" / "index.csv").open() as file:
        for row in list(csv.DictReader(file)) * options.draws:
            for case, test, spoke in measure(row["name"], row["label"], rng):
                said[case][test].append(spoke)
    rows = [[*case, *(f"{np.mean(own):.1%}" for own in said[case].values())] for case in sorted(said)]
    print_table(["Batch", "Target's rows", "Batch's rows", *said[min(said)]], rows)


if __name__ == "__main__":
    main()
