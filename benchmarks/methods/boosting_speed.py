"""Boosting beside ADAPT, and the time and memory of every learner.

python -m benchmarks.methods.boosting_speed        (about six minutes, most of it ADAPT's)
"""

import tracemalloc
from functools import partial

import numpy as np

from benchmarks.common import print_table, run_peer, timed
from steelyard.core import (
    Pooled,
    TrAdaBoost,
    TwoStageTrAdaBoostR2,
)
from steelyard.core.tasks.warm import warm_up

COLUMNS, TARGET_ROWS, TEST_ROWS, DRAWS = 20, 300, 10_000, 3


def make_task(shift, rows, regression=False, seed=0):
    """Normal rows under a partly nonlinear rule. `shift` says how the source differs from the target."""
    rng = np.random.default_rng(seed)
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
    draws = [one_draw(method, learner, shift, rows, seed) for seed in range(DRAWS)]
    seconds, peer_seconds, *errors = np.mean(draws, axis=0).tolist()
    return [method.name, learner, shift, rows, seconds, peer_seconds, peer_seconds / seconds, wanted, *errors]


def one_draw(method, learner, shift, rows, seed):
    regression = method is TwoStageTrAdaBoostR2
    data, truth = make_task(shift, rows, regression, seed)
    steps = 10 if regression else 20
    theirs = run_peer("boosting.py", data, method=method.__name__, learner=learner, steps=steps)
    seconds, model = timed(
        lambda: method(learner=learner).fit(data["Xs"], data["ys"], data["Xt"], data["yt"])
    )
    errors = [
        np.mean((found - truth) ** 2.0) for found in (model.predict(data["X_test"]), theirs["predictions"])
    ]
    return seconds, float(theirs["seconds"]), *errors


def cost(learner, rows):
    """Seconds, and the peak megabytes of arrays beyond the input."""
    data, _ = make_task("another rule", rows)
    fit = partial(Pooled(learner=learner).fit, data["Xs"], data["ys"], data["Xt"], data["yt"])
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

    learners = ("linear", "svm", "kernel_svm", "tree", "forest", "gbm", "knn")
    print_table(
        ["Learner", "Seconds at 5,000", "MB at 5,000", "Seconds at 50,000", "MB at 50,000"],
        [[f"`{learner}`", *cost(learner, 5000), *cost(learner, 50_000)] for learner in learners],
    )


if __name__ == "__main__":
    main()
