"""Boosting beside ADAPT, and the time and memory of every boosting method and learner.

python -m benchmarks.boosting_speed        (about three minutes, most of it ADAPT's)
"""

import tracemalloc
from functools import partial

import numpy as np

from benchmarks.common import print_table, run_peer, timed
from steelyard.core import (
    AdaBoost,
    MultiSourceTrAdaBoost,
    Pooled,
    TaskTrAdaBoost,
    TrAdaBoost,
    TrAdaBoostR2,
    TwoStageTrAdaBoostR2,
)
from steelyard.core.learners.warm import warm_up

COLUMNS, TARGET_ROWS, TEST_ROWS = 20, 300, 10_000


def make_task(shift, rows, regression=False):
    """Normal rows under a partly nonlinear rule. `shift` says how the source differs from the target."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=COLUMNS) * 0.8 ** np.arange(COLUMNS)

    def draw(count, slopes, mean=0.0):
        X = rng.normal(mean, size=(count, COLUMNS))
        return X, X @ slopes + 0.5 * X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=count)

    turned = slopes + 0.6 * rng.normal(size=COLUMNS) * 0.8 ** np.arange(COLUMNS)
    Xs, ys = draw(rows, turned if shift == "another rule" else slopes, 0.5 * (shift == "moved rows"))
    if shift == "40% reversed":
        ys[: rows * 2 // 5] *= -1
    (Xt, yt), (X_test, y_test) = draw(TARGET_ROWS, slopes), draw(TEST_ROWS, slopes)
    if not regression:
        ys, yt, y_test = ((y > 0).astype(int) for y in (ys, yt, y_test))
    return {"Xs": Xs, "ys": ys, "Xt": Xt, "yt": yt, "X_test": X_test}, y_test


def beside_adapt(method, learner, shift, rows, wanted):
    regression = method is TwoStageTrAdaBoostR2
    data, truth = make_task(shift, rows, regression)
    steps, repeats = 10 if regression else 20, 1 if learner == "tree" else 3
    theirs = run_peer(
        "boosting.py", data, method=method.__name__, learner=learner, steps=steps, repeats=repeats
    )
    seconds, model = timed(
        lambda: method(learner=learner).fit(data["Xs"], data["ys"], data["Xt"], data["yt"])
    )
    errors = [
        np.mean((found - truth) ** 2.0) for found in (model.predict(data["X_test"]), theirs["predictions"])
    ]
    peer_seconds = float(theirs["seconds"])
    return [method.name, learner, shift, rows, seconds, peer_seconds, peer_seconds / seconds, wanted, *errors]


def cost(trainer, rows):
    """Seconds, and the peak megabytes of arrays beyond the input."""
    data, _ = make_task("another rule", rows, regression="classification" not in trainer.tasks)
    fit = partial(trainer.fit, data["Xs"], data["ys"], data["Xt"], data["yt"], source_ids=np.arange(rows) % 3)
    seconds, _ = timed(fit, repeats=1)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main():
    warm_up()
    shifts = ["another rule", "40% reversed", "moved rows"]
    runs = [
        (TrAdaBoost, learner, s, 50_000, ratio)
        for learner, ratio in (("tree", 30), ("linear", 3))
        for s in shifts
    ]
    runs += [(TwoStageTrAdaBoostR2, learner, shifts[0], 5000, 10) for learner in ("tree", "linear")]
    header = ["Method", "Learner", "Source", "Source rows", "Seconds", "ADAPT's seconds", "Ratio", "Wanted"]
    print_table([*header, "Error", "ADAPT's error"], [beside_adapt(*run) for run in runs])

    methods = [
        AdaBoost,
        TrAdaBoost,
        TrAdaBoostR2,
        TwoStageTrAdaBoostR2,
        MultiSourceTrAdaBoost,
        TaskTrAdaBoost,
    ]
    trainers = {method.name: method() for method in methods}
    for learner in ("linear", "svm", "kernel_svm", "tree", "forest", "gbm", "knn"):
        trainers[f"pooled, {learner}"] = Pooled(learner=learner)
    print_table(
        ["Method", "Seconds at 5,000", "MB at 5,000", "Seconds at 50,000", "MB at 50,000"],
        [[name, *cost(trainer, 5000), *cost(trainer, 50_000)] for name, trainer in trainers.items()],
    )


if __name__ == "__main__":
    main()
