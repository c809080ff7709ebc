"""`auto` on vectors and measurements that have moved, with and without `recentred`. About five minutes."""

import argparse
import logging
import time
from itertools import permutations
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.datasets import load_digits

import steelyard
from benchmarks import claims
from benchmarks.common import data_folder, print_table, saved
from steelyard.core.auto import candidates, trainer
from steelyard.core.auto.candidates.recentred import RECENTRED

TUNED_ON = "digits", "objects", "photos", "sensors"
CASES = {"no labels": 6, "other shares": 6, "no shift": 1, "no shift, other shares": 1, "labels": 2}
"""Each with the most pairs that it takes from a data set."""
LABELS_PER_CLASS = 3


def pairs(name):
    if name == "small_digits":
        return small_digits()
    both = pd.read_parquet(data_folder() / "unlabelled" / f"{name}.parquet")
    sides = {domain: rows.drop(columns="domain") for domain, rows in both.groupby("domain")}
    return [(sides[a], sides[b]) for a, b in permutations(sides, 2) if name != "sensors" or a == "b1"]


def small_digits():
    """As 64 plain columns. The target is blurred, shifted, or seen by a sensor with other gains."""
    (X, y), rng = load_digits(return_X_y=True), np.random.default_rng(0)
    images = X[900:].reshape(-1, 8, 8)
    targets = [
        ndimage.gaussian_filter(images, (0, 1, 1)),
        ndimage.shift(images, (0, 0.4, 0.7), order=1),
        images * rng.uniform(0.3, 1.5, (8, 8)) + rng.normal(0, 5, (8, 8)),
    ]

    def frame(X, y):
        return pd.DataFrame(X.reshape(-1, 64)).add_prefix("pixel_").assign(label=[f"d{each}" for each in y])

    return [(frame(X[:900], y[:900]), frame(each, y[900:])) for each in targets]


def other_shares(target, rng):
    """A fifth of the classes are gone, and the others keep from all of their rows to a seventh."""
    classes = rng.permutation(target["label"].unique())
    kept = np.r_[np.zeros(len(classes) // 5), np.geomspace(1, 1 / 7, len(classes) - len(classes) // 5)]
    return target[rng.random(len(target)) < target["label"].map(dict(zip(classes, kept, strict=True)))]


def measure(source, target, case, seed):
    rng = np.random.default_rng(seed)
    if "no shift" in case:
        half = rng.random(len(source)) < 0.5
        source, target = source[half], source[~half]
    target = (other_shares(target, rng) if "other shares" in case else target).reset_index(drop=True)
    known = rng.permutation(len(target)) < LABELS_PER_CLASS * source["label"].nunique() * (case == "labels")
    hidden = target.assign(label=target["label"].where(known))
    fitted, fit_source = [], trainer.fit_source

    def fit_once(*given):
        fitted.append(fitted[0] if fitted else fit_source(*given))
        return fitted[0]

    def run(entrants):
        with patch.object(candidates, "CANDIDATES", entrants), patch.object(trainer, "fit_source", fit_once):
            model = steelyard.train(source.reset_index(drop=True), hidden, label="label", metric="accuracy")
        right = np.array(model.predict(target).predictions) == target["label"]
        return float(right[~known].mean()), model.report["transfer"]

    accuracy, transfer = run(candidates.CANDIDATES)
    entered = any(each["name"] == RECENTRED for each in transfer["candidates"])
    without = (
        run([each for each in candidates.CANDIDATES if each.name != RECENTRED])[0] if entered else accuracy
    )
    estimate = transfer.get("estimate")
    return [entered, without, accuracy, bool(estimate) and claims.holds(estimate["interval"], accuracy)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--time", action="store_true", help="only the CPU seconds of one job on `objects`")
    options, rows = parser.parse_args(), []
    logging.disable(logging.WARNING)
    if options.time:
        (source, target), started = pairs("objects")[0], time.process_time()
        steelyard.train(source, target.drop(columns="label"), label="label")
        return print(f"{time.process_time() - started:.1f} CPU seconds")
    for case in options.case or CASES:
        for name in (*TUNED_ON, "small_digits"):
            found = [
                saved("auto_moved", f"{name} {at} {case}", lambda: measure(*pair, case, at))  # noqa: B023
                for at, pair in enumerate(pairs(name)[: CASES[case]])
            ]
            entered, without, accuracy, holds = np.array(found, float).T
            counts = [f"{each.sum():.0f} of {len(each)}" for each in (entered, holds)]
            means = [f"{each.mean():.3f}" for each in (without, accuracy)]
            rows.append([case, name, counts[0], *means, "" if case == "labels" else counts[1]])
    return print_table(["Case", "Data", "It enters", "Without it", "With it", "The estimate holds"], rows)


if __name__ == "__main__":
    main()
