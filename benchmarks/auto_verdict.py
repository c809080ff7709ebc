"""How often `auto` says `helps` of sources that cannot help, and of sources that halve the loss.

Each draw has 30 target labels and 1,000 source rows from one table. About five minutes on one core.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.special import expit

from benchmarks.auto_pairs import load, loss, plain_outputs, saved
from benchmarks.common import print_table
from steelyard.core import AutoTransfer
from steelyard.core.sample import Sample, pool

SOURCE_ROWS, LABELS, TEST_ROWS = 1000, 30, 1000
GENERATED = ["linear regression", "Friedman regression", "logistic", "curved classes", "four classes"]
REAL = ["California, coast to inland", "abalone, adults to infants", "wine, white to red"]
REAL += ["Adult, men to women", "mushroom"]


def rows_of(table, rng):
    count = SOURCE_ROWS + LABELS + TEST_ROWS
    if table in REAL:
        whole = pool([load(table).source, load(table).target])
        return whole.take(rng.choice(len(whole), count, replace=False))
    X = rng.normal(size=(count, rng.integers(8, 25)))
    line = X @ rng.normal(size=X.shape[1]) / X.shape[1] ** 0.5
    match table:
        case "linear regression":
            y, classes = line + rng.uniform(0.3, 1) * rng.normal(size=count), 0
        case "Friedman regression":
            a, b, c, d, e = stats.norm.cdf(X[:, :5]).T
            y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
            y, classes = y + rng.uniform(1, 3) * rng.normal(size=count), 0
        case "logistic":
            y, classes = (rng.random(count) < expit(rng.uniform(3, 10) * line)).astype(int), 2
        case "curved classes":
            curve = X[:, 0] * X[:, 1] + X[:, 2] ** 2 - 1 + X[:, 3]
            y, classes = (curve + 0.4 * rng.normal(size=count) > 0).astype(int), 2
        case "four classes":
            y, classes = (X[:, :6] @ rng.normal(size=(6, 4)) + 0.3 * rng.gumbel(size=(count, 4))).argmax(1), 4
    return Sample(X, y, np.ones(count), classes)


def draw(table, repeat, shuffled):
    rng = np.random.default_rng([repeat, shuffled])
    rows = rows_of(table, rng)
    source, target, test = map(rows.take, np.split(np.arange(len(rows)), [SOURCE_ROWS, SOURCE_ROWS + LABELS]))
    if shuffled:
        source = replace(source, y=rng.permutation(source.y))
    task = "classification" if rows.n_classes else "regression"
    model = AutoTransfer(task=task, seed=repeat).fit(
        source.X, source.y, target.X, target.y, X_unlabelled=test.X
    )
    result = {"verdict": model.details_["transfer"]["verdict"]}
    if not shuffled:
        alone = min(loss(output, test) for output in plain_outputs(target, test.X).values())
        result["ratio"] = loss(model.predictor_.predict(test.X), test) / alone
    return result


def tally(name, shuffled, own):
    said = Counter(result["verdict"] for result in shuffled)
    halved = [result["verdict"] == "helps" for result in own if result["ratio"] <= 0.5]
    helps = sum(result["verdict"] == "helps" for result in own)
    hurts = sum(result["verdict"] == "hurts" for result in own)
    return [name, len(shuffled), said["helps"], said["hurts"], helps, hurts, len(halved), sum(halved)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20, help="draws of each kind from each table")
    repeats = range(parser.parse_args().repeats)

    def results(table, shuffled):
        return [
            saved("auto_verdict", f"{table} {r} {shuffled}", lambda r=r: draw(table, r, shuffled))
            for r in repeats
        ]

    rows = [tally(t.split(",")[0], results(t, True), results(t, False)) for t in GENERATED + REAL]
    total = ["All", *np.sum([row[1:] for row in rows], axis=0).tolist()]
    header = ["Table", "Draws", "Shuffled: helps", "Shuffled: hurts", "Own: helps", "Own: hurts"]
    print_table([*header, "Own, loss halved", "Of those, helps"], [*rows, total])
    print(f"helps, with shuffled labels: {total[2] / total[1]:.1%} (target: 5% or less)")
    print(f"helps, where the loss was halved: {total[7] / total[6]:.1%} (target: 80% or more)")


if __name__ == "__main__":
    main()
