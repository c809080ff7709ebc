"""Generated rows of 20 mixed columns, kept in BENCHMARK_CACHE as Parquet files of a million rows each."""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import HERE

FILE_ROWS = 10**6
LEVELS = 3, 8, 40, 300
CACHE = Path(os.environ.get("BENCHMARK_CACHE", HERE / "results")).resolve() / "large"


def rows(count, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    x, counts = rng.normal(size=(10, count)).astype("f4"), rng.poisson(4, size=(4, count))
    x[0] += shift
    codes, flag = [rng.integers(size, size=count) for size in LEVELS], rng.random(count) < 0.3
    columns = {f"x{at}": one.round(3) if at % 2 else one for at, one in enumerate(x)}
    columns |= {f"n{at}": one for at, one in enumerate(counts)}
    for at, size in enumerate(LEVELS):
        columns[f"c{at}"] = pa.array([f"v{level}" for level in range(size)]).take(codes[at])
    effects = np.random.default_rng(0).normal(size=max(LEVELS))
    score = x[0] + np.sin(2 * x[1]) + x[2] * x[3] + 0.5 * np.abs(x[4]) * (codes[0] == 1) + 0.7 * flag - 1.5
    score += 0.2 * (counts[0] - 4) + 0.5 * effects[codes[2]] + 0.4 * effects[codes[3]]
    label = pa.array(["no", "yes"]).take((rng.random(count) < 1 / (1 + np.exp(-score))).astype("i1"))
    return pa.table(columns | {"flag": flag, "y": label})


def cached(name, make):
    if not (path := CACHE / f"{name}.parquet").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(make(), unfinished := path.with_suffix(".unfinished"))
        unfinished.rename(path)
    return path


def source(count):
    """A folder of so many rows, to the nearest million. Folders of different sizes share their files."""
    folder = CACHE / f"source-{count}"
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(max(round(count / FILE_ROWS), 1)):
        file = cached(f"files/{number:04}", lambda number=number: rows(FILE_ROWS, number + 1))
        if not (folder / file.name).exists():
            (folder / file.name).hardlink_to(file)
    return folder


def target():
    """20,000 shifted rows, of which 500 have a label."""

    def make():
        table = rows(20_000, 10**6, 0.5)
        return table.set_column(19, "y", pa.array(table["y"].to_pylist()[:500] + [None] * 19_500))

    return cached("target", make)


def held_back():
    return cached("held-back", lambda: rows(200_000, 10**6 + 1, 0.5))


if __name__ == "__main__":
    print(target(), held_back(), *(source(int(float(count))) for count in sys.argv[1:]))
