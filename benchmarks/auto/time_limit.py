"""How long `auto` takes under a time limit, on shapes that would take far longer. About a minute."""

import time

import numpy as np
from scipy import sparse

from benchmarks.common import print_table
from steelyard.core import AutoTransfer
from steelyard.core.features.layout import Kind, Layout
from steelyard.core.features.matrix import Features

LIMITS, TARGET_ROWS, WORDS = (1, 5), 3000, 30_000
SHAPES = {
    "300,000 rows": {"rows": 300_000},
    "300,000 rows, no labels": {"rows": 300_000, "labels": 0},
    "500 columns": {"columns": 500, "classes": 2},
    "50 classes": {"classes": 50, "labels": 200},
    "2,000 labels": {"classes": 2, "labels": 2000},
    "a table and text": {"rows": 100_000, "classes": 3, "has_text": True},
}


def given(rows=20_000, columns=30, classes=0, labels=50, has_text=False):
    rng, count = np.random.default_rng(0), rows + TARGET_ROWS
    X, topic = rng.standard_normal((count, columns), np.float32), rng.integers(2, size=count)
    X[rows:, :3] += 0.3
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + topic + rng.normal(size=count) / 2
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    kinds = [Kind.NUMBER] * columns + [Kind.TERM] * WORDS * has_text
    if has_text:
        words = np.c_[50 * topic + rng.integers(50, size=count), rng.integers(100, WORDS, (count, 30))]
        places = np.arange(count).repeat(31), words.ravel()
        X = sparse.hstack(
            [X, sparse.csr_array((np.full(words.size, 0.18, np.float32), places))], format="csr"
        )
    owners = np.minimum(np.arange(len(kinds)), columns)
    both = Features(X, Layout([f"c{at}" for at in np.unique(owners)], owners, np.array(kinds), columns, True))
    source, known, rest = slice(rows), slice(rows, rows + labels), slice(rows + labels, None)
    return (both.take(source), y[source], both.take(known), y[known]), both.take(rest)


def seconds(limit, labelled, unlabelled):
    start = time.monotonic()
    AutoTransfer(time_limit=limit).fit(*labelled, X_unlabelled=unlabelled)
    return time.monotonic() - start


if __name__ == "__main__":
    seconds(None, *given(rows=500))  # Imports and compiled loops are loaded once.
    rows = ([name, *(seconds(limit, *given(**shape)) for limit in LIMITS)] for name, shape in SHAPES.items())
    print_table(["Shape", *(f"Limit of {limit} s" for limit in LIMITS)], rows)
    print("Target: within a second, or a fifth, of the limit.")
