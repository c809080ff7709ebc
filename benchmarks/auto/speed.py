"""The time that `auto` takes beside one default boosted-tree fit on the same rows. About a minute."""

import numpy as np
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.common import print_table, timed
from steelyard.core import AutoTransfer

BOOSTED = {
    "regression": (xgboost.XGBRegressor, HistGradientBoostingRegressor),
    "classification": (xgboost.XGBClassifier, HistGradientBoostingClassifier),
}


def domain(rng, rows, shift, task):
    X = rng.normal(size=(rows, 20)) + shift
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:8].sum(axis=1) / 2 + shift * X[:, 8]
    y += rng.normal(size=rows) / 2
    return X, y if task == "regression" else (y > 0).astype(int)


def measure(task, rows, labels):
    rng = np.random.default_rng(0)
    source, target = domain(rng, rows, 0, task), domain(rng, labels, 0.3, task)
    unlabelled = domain(rng, rows // 10, 0.3, task)[0]
    X, y = (np.concatenate(parts) for parts in zip(source, target, strict=True))
    fits = [timed(lambda kind=kind: kind().fit(X, y))[0] for kind in BOOSTED[task]]
    ours = timed(lambda: AutoTransfer().fit(*source, *target, X_unlabelled=unlabelled))[0]
    return [task, f"{rows:,}", labels, *fits, ours, ours / min(fits)]


if __name__ == "__main__":
    header = [
        "Task",
        "Source rows",
        "Labels",
        "XGBoost, s",
        "scikit-learn, s",
        "auto, s",
        "auto / faster fit",
    ]
    print_table(header, [measure(task, *size) for size in ((300, 50), (50_000, 200)) for task in BOOSTED])
    print("Targets: a ratio of at most 20 at 50,000 rows, and a few seconds at 300.")
