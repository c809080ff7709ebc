"""Our boosted trees beside XGBoost's, with the same settings and one thread each.

python -m benchmarks.methods.trees takes about a minute.
"""

import time

import numpy as np
import xgboost
from scipy import sparse

from benchmarks.common import print_table
from steelyard.core.learners.gbm import MANY_CLASSES, MANY_ROWS, Gbm, _bin_count
from steelyard.core.sample import Sample
from steelyard.core.tasks.warm import warm_up

ROUNDS, RATE, TEST_ROWS = 50, 0.15, 10_000
SHAPES = [(200, 10, 2, 3), (5000, 20, 0, 6), (5000, 20, 30, 4), (500, 1000, 2, 4), (5000, 1500, 2, 6)]
SHAPES += [(200_000, 100, 0, 8), (1_000_000, 20, 2, 8)]
"""Rows, columns, classes and depth."""
SPARSE_COLUMNS = 1500


def draw(rows, columns, classes):
    rng, rows, outputs = np.random.default_rng(0), rows + TEST_ROWS, max(classes, 1)
    if columns == SPARSE_COLUMNS:
        words = np.repeat(np.arange(rows), 60), (columns ** rng.random(rows * 60)).astype(int)
        X = sparse.csr_array((rng.random(rows * 60), np.int32(words)), shape=(rows, columns))
        signal = X[:, 10:] @ rng.normal(size=(columns - 10, outputs))
    else:
        X = rng.normal(size=(rows, columns))
        signal = np.c_[X[:, :8], np.sin(2 * X[:, 0]), X[:, 1] * X[:, 2]] @ rng.normal(size=(10, outputs))
    signal += rng.normal(size=signal.shape)
    return Sample(X, signal.argmax(axis=1) if classes else signal[:, 0], np.ones(rows), classes)


def theirs(train, depth):
    classes = train.n_classes
    params = {"max_depth": depth, "eta": RATE, "lambda": 3, "colsample_bynode": 0.5, "nthread": 1}
    params["min_child_weight"] = 0.5 * min(1, 4 / classes) if classes else 2
    params["subsample"] = 0.8 if len(train) < MANY_ROWS and classes <= MANY_CLASSES else 1
    params["max_bin"] = _bin_count(train, 0)
    if classes > 2:
        params |= {"objective": "multi:softprob", "num_class": classes, "max_delta_step": 3}
    elif classes:
        params["objective"] = "binary:logistic"
    rows = xgboost.QuantileDMatrix(train.X, train.y, max_bin=params["max_bin"], nthread=1)
    booster = xgboost.train(params, rows, ROUNDS)
    return lambda X: booster.predict(xgboost.DMatrix(X))


def measured(fit, train, test, depth):
    """Processor seconds to fit, and the squared error or Brier score."""
    start = time.process_time()
    predict = fit(train, depth)
    seconds, output = time.process_time() - start, predict(test.X)
    if not test.n_classes:
        return seconds, float(np.mean((output - test.y) ** 2))
    output = output if output.ndim == 2 else np.c_[1 - output, output]
    return seconds, float(((output - np.eye(test.n_classes)[test.y]) ** 2).sum(axis=1).mean())


def ours(train, depth):
    return Gbm(ROUNDS, depth, RATE).fit(train).predict


def lines():
    for rows, columns, classes, depth in SHAPES:
        sample = draw(rows, columns, classes)
        parts = sample.take(slice(rows)), sample.take(slice(rows, None)), depth
        (seconds, loss), (their_seconds, their_loss) = measured(ours, *parts), measured(theirs, *parts)
        shape = f"{rows:,} by {columns:,}{', sparse' if columns == SPARSE_COLUMNS else ''}"
        yield shape, classes or "", seconds, their_seconds, loss, their_loss


if __name__ == "__main__":
    warm_up()
    print_table(["Rows by columns", "Classes", "Ours, s", "XGBoost, s", "Our loss", "XGBoost's"], lines())
