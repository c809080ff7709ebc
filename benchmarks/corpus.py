"""The 104 pairs of the corpus, in two halves, and the columns that tell most about each one's label."""

import csv
from functools import cache

import numpy as np
import pyarrow.compute as pc
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.common import data_folder, saved
from benchmarks.pairs import Pair
from steelyard.core.tables.read import read_table
from steelyard.core.tables.typing.cells import as_floats

with (data_folder() / "corpus" / "index.csv").open() as file:
    INDEX = {row["name"]: row for row in csv.DictReader(file)}
NAMES = list(INDEX)
TUNED_ON, HELD_OUT = NAMES[::2], NAMES[1::2]
"""No choice in the product may be made by looking at the second half."""
HALVES = {"Tuned on": TUNED_ON, "Held out": HELD_OUT, "All": NAMES}


def path(name):
    return data_folder() / "corpus" / f"{name}.parquet"


@cache
def load(name):
    both = read_table(path(name))
    in_target = pc.equal(both.data["domain"], "target").to_numpy()
    both = both.select({column: column for column in both.types if column != "domain"})
    sides = (both.take(np.flatnonzero(rows)) for rows in (~in_target, in_target))
    return Pair(*sides, INDEX[name]["label"], INDEX[name]["task"])


def strongest(name):
    """The features, by their importance to a random forest of the source."""

    def rank():
        pair = load(name)
        names = [column for column in pair.source.types if column != pair.label]
        X, y = np.column_stack([_coded(pair.source, each) for each in names]), _coded(pair.source, pair.label)
        forest = RandomForestRegressor if pair.task == "regression" else RandomForestClassifier
        known = ~np.isnan(y)
        fitted = forest(30, min_samples_leaf=10, max_features=0.5, random_state=0).fit(X[known], y[known])
        return [names[at] for at in np.argsort(-fitted.feature_importances_, kind="stable")]

    return saved("strongest", name, rank)


def loss(model, pair, rows):
    """The squared error, or the Brier score, on those of the target's rows."""
    table = pair.target.take(rows)
    output, y = model.predict(table).output, model.label.encode(table)
    truth = y[:, None] == np.arange(output.shape[1]) if model.label.classes else y
    return float(np.square(output - truth)[~np.isnan(y)].sum() / np.count_nonzero(~np.isnan(y)))


def _coded(table, name):
    cells = table.data[name]
    return as_floats(
        pc.index_in(cells, pc.unique(cells)) if table.types[name] in ("category", "text") else cells
    )
