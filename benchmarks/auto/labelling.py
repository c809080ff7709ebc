"""Labels that are not a random sample: is that seen, and does the score still hold? About five minutes."""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import signal, stats

from benchmarks import claims, pairs
from benchmarks.common import print_table, saved
from benchmarks.plain_models import encoded
from steelyard.core.features.layout import Layout
from steelyard.core.learners.linear import Linear
from steelyard.core.tables.frames import as_table
from steelyard.core.transfer.base import Problem
from steelyard.core.transfer.labelling import labelling_notices

LABELS, SOURCE_ROWS, DAYS = 80, 1500, 400
WAYS = ["leaning on a score", "leaning on a column", "only the top", "the top, and as many at random"]
WAYS += ["leaning on the label"]
SERIES = {"first days, steady": 0.0, "first days, slow drift": 0.02, "first days, fast drift": 0.1}


def chosen(name, way, rng):
    """The rows that get labels. A lean of 1 multiplies a row's odds by e for each standard deviation."""
    source, target = encoded(name)
    count = min(LABELS, len(target) // 4)
    score = Linear().fit(source.at_most(SOURCE_ROWS, rng)).predict(target.X).reshape(len(target), -1)[:, -1]

    def leaning(values, lean, count):
        ranks = stats.rankdata(values) / (len(values) + 1)
        return np.argsort(-lean * stats.norm.ppf(ranks) - rng.gumbel(size=len(values)))[:count]

    varied = [column for column in target.X.T if np.ptp(column)]
    return {
        "leaning on a score": leaning(score, 0.8, count),
        "leaning on a column": leaning(varied[rng.integers(len(varied))], 1, count),
        "only the top": leaning(score, 100, count),
        "the top, and as many at random": np.union1d(
            leaning(score, 100, count // 2), leaning(score, 0, count // 2)
        ),
        "leaning on the label": leaning(target.y, 0.8, count),
    }[way]


def series(drift, rng):
    """Daily rows with slowly changing columns, and a level that takes a step of `drift` each day."""
    X = signal.lfilter([0.7], [1, -0.7], rng.normal(size=(2 * DAYS, 3)), axis=0)
    y = (
        X[:, 0]
        + np.abs(X[:, 1])
        + drift * rng.normal(size=2 * DAYS).cumsum()
        + 0.5 * rng.normal(size=2 * DAYS)
    )
    days = np.datetime64("2021-01-01") + np.arange(2 * DAYS)
    table = as_table(pa.table({"day": days, **dict(zip("abc", X.T, strict=True)), "y": y}))
    return pairs.Pair(table.slice(0, DAYS), table.slice(DAYS, DAYS), "y", "regression")


def measure(name, way, repeat):
    rng = np.random.default_rng(repeat)
    if way in SERIES:
        pair, known = series(SERIES[way], rng), np.arange(LABELS)
    else:
        pair, known = claims.load(name, SOURCE_ROWS), chosen(name, way, rng)
    model = claims.train(pair, known)
    interval = model.report["transfer"]["model"]["interval"]
    holds = interval and claims.holds(interval, claims.truth(model, pair, known))
    return {"warned": claims.warned(model, "labels_not_random"), "holds": holds}


def false_alarm(name, repeat):
    """With 10 to 500 random labels, and a date column. Every other draw is of whole groups of like rows."""
    (source, target), rng = encoded(name), np.random.default_rng(repeat)
    order = np.argsort(target.X[:, 0] + rng.normal(size=len(target)))
    units = np.argsort(order) // (5 if repeat % 2 else 1)
    count = min([10, 50, 50, 200, 500][repeat % 5], len(target) // 2)
    known = rng.permutation(units.max() + 1)[units] < count * (units.max() + 1) / len(target)
    labelled = replace(target, groups=units).take(known)
    problem = Problem(source, labelled, target.X[~known], None, [], [], Layout.of_array(source.X))
    times = {"day": (1.0 * units[known], 1.0 * units[~known])}
    return bool(labelling_notices(replace(problem, unlabelled_units=units[~known], times=times), repeat))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1, help="of each way from each pair")
    draws, rows = parser.parse_args().draws, []

    def run(measure, *given):
        return saved("auto_labelling", f"{measure.__name__} {given}", partial(measure, *given))

    alarms = [run(false_alarm, name, repeat) for name in pairs.TABLES for repeat in range(40 * draws)]
    print(f"labels_not_random on random labels: {sum(alarms)} of {len(alarms)}, {np.mean(alarms):.1%}\n")
    for way in [*WAYS, *SERIES]:
        names = ["series"] * len(pairs.TABLES) if way in SERIES else pairs.TABLES
        runs = [run(measure, name, way, repeat) for repeat, name in enumerate(names * draws)]
        scored = [each["holds"] for each in runs if each["holds"] is not None]
        rows.append([way, len(runs), sum(each["warned"] for each in runs), len(scored), sum(scored)])
    print_table(["Labelled rows", "Draws", "Warned", "Given a score", "Its interval holds the truth"], rows)


if __name__ == "__main__":
    main()
