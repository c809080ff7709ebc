"""Generated rows against held-out target rows, and what training on them does. About one minute.

The generator sees the source and 30 labelled target rows; the other target rows are held out.
"""

import argparse
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from benchmarks.common import data_folder, print_table
from steelyard.core.features.encoded import concatenated
from steelyard.core.features.encoder import Encoder
from steelyard.core.learners.registry import make_learner
from steelyard.core.sample import Sample, pool
from steelyard.core.tables.catalogue import MemoryCatalogue
from steelyard.core.tables.read import read_table
from steelyard.core.tasks.generate import GenerateRequest

LABELS, ROWS, HELD_OUT, SOURCE_ROWS = 30, 500, 1000, 5000
LEARNERS = ["linear", "gbm"]


def select(table, columns):
    return replace(
        table, data=table.data.select(columns), types={name: table.types[name] for name in columns}
    )


def take(table, rows):
    return replace(table, data=table.data.take(rows))


def split(table, column, target, *dropped):
    chosen = pc.equal(table.data[column], target).to_numpy(zero_copy_only=False)
    table = select(table, [name for name in table.types if name not in (column, *dropped)])
    return take(table, np.flatnonzero(~chosen)), take(table, np.flatnonzero(chosen))


def tasks():
    """Name, label, source and target."""

    def read(name):
        return read_table(data_folder() / name)

    heart = read("heart_disease/heart_disease.csv")
    disease = heart.data.append_column("disease", pc.greater(heart.data["num"], 0))
    heart = replace(heart, data=disease, types=heart.types | {"disease": "boolean"})
    yield "heart disease, to Hungary", "disease", *split(heart, "hospital", "hungary", "num")
    yield (
        "Adult, men to women",
        "income",
        *split(read("adult/adult.csv.gz"), "sex", "Female", "split", "fnlwgt"),
    )
    yield "mushroom, to enlarging stalks", "class", *split(read("mushroom/mushroom.csv"), "stalk-shape", "e")
    yield (
        "wine, white to red",
        "quality",
        *(read(f"wine_quality/winequality-{c}.csv") for c in ("white", "red")),
    )
    housing = read("california_housing/california_housing.csv.gz")
    yield "housing, to inland", "median_house_value", *split(housing, "ocean_proximity", "INLAND")
    yield "abalone, to infants", "rings", *split(read("abalone/abalone.csv"), "sex", "I")
    concrete = read("concrete/concrete.csv")
    cement = concrete.data["cement"].to_numpy()
    third = concrete.data.append_column("rich", pa.array(cement > np.quantile(cement, 2 / 3)))
    concrete = replace(concrete, data=third, types=concrete.types | {"rich": "boolean"})
    yield "concrete, to most cement", "strength", *split(concrete, "rich", True, "cement")


def energy_distance(X, Y):
    return 2 * cdist(X, Y).mean() - pdist(X).mean() - pdist(Y).mean()


def tell_apart(X, Y):
    """The held-out AUC of boosted trees that tell the two samples apart; 0.5 is not at all."""
    rows, side = np.vstack([X, Y]), np.arange(len(X) + len(Y)) >= len(X)
    trees = XGBClassifier(n_estimators=40, max_depth=4, max_bin=32).fit(rows[::2], side[::2])
    return roc_auc_score(side[1::2], trees.predict_proba(rows[1::2])[:, 1])


def trial(label, source, target, seed, params):
    rng = np.random.default_rng(seed)
    order = rng.permutation(target.rows)
    few, held_out = take(target, order[:LABELS]), take(target, order[LABELS : LABELS + HELD_OUT])
    is_quantity = source.types[label] == "number"
    task = "regression" if is_quantity else "classification"
    job = GenerateRequest(source="s", target="t", label=label, task=task, params=params, seed=seed)
    generated = job.generate(MemoryCatalogue({"s": source, "t": few}))[0]
    source = take(source, rng.permutation(source.rows)[:SOURCE_ROWS])
    tables = [select(table, list(generated.types)) for table in (source, few, generated, held_out)]

    whole = Encoder.fit([tables[0], tables[3]])
    of_source, _, of_generated, of_held_out = (whole.transform(table)[:HELD_OUT] for table in tables)
    closeness = [
        measure(rows[:ROWS], of_held_out)
        for measure in (energy_distance, tell_apart)
        for rows in (of_source, of_generated)
    ]

    features = [select(table, [name for name in generated.types if name != label]) for table in tables]
    encoder = Encoder.fit(features[:2])
    y = concatenated([table.data.select([label]) for table in tables])[label].to_numpy()
    y = y.astype(float) if is_quantity else np.unique(y, return_inverse=True)[1]
    labels = np.split(y, np.cumsum([table.rows for table in tables[:-1]]))
    source, few, generated, held_out = (
        Sample(encoder.transform(table), y, np.ones(len(y)), 0 if is_quantity else 2)
        for table, y in zip(features, labels, strict=True)
    )
    light = generated.with_weight(generated.weight * LABELS / ROWS)
    errors = []
    for learner in LEARNERS:
        for rows in ([few], [few, light], [few, generated], [few, source]):
            output = make_learner(learner, seed).fit(pool(rows)).predict(held_out.X)
            misses = output - held_out.y if is_quantity else output.argmax(axis=1) != held_out.y
            errors.append(np.sqrt(np.mean(misses**2)) / held_out.y.std() if is_quantity else misses.mean())
    return [*closeness, *errors]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats = parser.parse_args().repeats
    means = {
        name: np.mean([trial(*task, seed, {"rows": ROWS}) for seed in range(repeats)], axis=0).tolist()
        for name, *task in tasks()
    }
    print_table(
        ["task", "energy distance, source", "generated", "ratio", "AUC, source", "generated"],
        [[name, *row[:2], row[1] / row[0], *row[2:4]] for name, row in means.items()],
    )
    for place, learner in enumerate(LEARNERS, 1):
        errors = {name: row[4 * place : 4 * place + 4] for name, row in means.items()}
        errors["geometric mean"] = np.exp(np.log(list(errors.values())).mean(axis=0)).tolist()
        print_table(
            [
                f"error of `{learner}`",
                "30 rows",
                "+ generated, weight 30",
                "+ generated, weight 500",
                "+ source",
            ],
            [[name, *row] for name, row in errors.items()],
        )


if __name__ == "__main__":
    main()
