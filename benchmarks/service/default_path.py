"""The default methods and the commands, each as a ratio to its yardstick. About 100 seconds.

python -m benchmarks.service.default_path [commands] [shapes] [weights]
"""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import steelyard
from benchmarks.common import HERE, parquet, peer_python, print_table, timed
from benchmarks.shapes import LABELLED, draw, pair
from tests.service import running_service


def mixed(rows, labelled, drift, seed):
    """20 numbers, 8 categories, a skewed amount with gaps, and a date."""
    table, rng = draw("plain", rows, labelled, drift, seed).drop_columns("value"), np.random.default_rng(seed)
    more = {f"kind{j}": np.char.add("k", (rng.zipf(1.5, rows) % (3 + j)).astype(str)) for j in range(8)}
    more["amount"] = pa.array(rng.lognormal(size=rows).round(2), mask=rng.random(rows) < 0.1)
    more["day"] = np.datetime64("2024-01-01") + rng.integers(0, 700, rows)
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


def commands(folder):
    def seconds(*command):
        def run():
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        run()  # The first run fills the caches of compiled loops and of the disk.
        return timed(run)[0]

    for package in ("app", "core"):
        compileall.compile_dir(Path(steelyard.__file__).parent / package, quiet=1)
    pyarrow.csv.write_csv(mixed(1000, 1000, 0, 1), folder / "old.csv")
    pyarrow.csv.write_csv(mixed(450, 100, 1, 0), folder / "new.csv")
    script = seconds(peer_python("script"), HERE / "peers" / "script.py", "old.csv", "new.csv", "class")
    ours = sys.executable, "-m", "steelyard"
    train = seconds(*ours, "train", "old.csv", "new.csv", "--label", "class")
    yield "`steelyard train`", train, "the script", script, 1.3
    predict = seconds(*ours, "predict", "model.steelyard", "new.csv")
    yield "`steelyard predict`", predict, "the script", script, 0.6


def shapes(folder):
    def seconds(shape):
        source, target = draw(shape, 5000, 5000, 0, 1), draw(shape, 2000, LABELLED, 1, 0)
        return timed(lambda: steelyard.train(source, target, label="class", ignore=["value"]))[0]

    plain = seconds("plain")
    for shape, name in ("wide", "500 columns"), ("50 classes", "50 classes"):
        yield f"`auto` training, {name}", seconds(shape), "20 columns, 2 classes", plain, 3


def weights(folder):
    with running_service(folder, slots=1) as service:
        for shape, name in ("plain", "20 numbers"), ("mixed", "30 mixed columns"):
            tables = pair(shape, 50_000)
            *sources, target = (service.upload(parquet(table)) for table in (*tables.sources, tables.target))
            run = partial(
                service.run, kind="weights", source=sources, target=target, ignore=["class", "value"]
            )
            auto, kmm = (timed(partial(run, method=method))[0] for method in ("auto", "kmm"))
            yield f"Default weights through HTTP, {name}", auto, "`kmm`", kmm, 2


def measure(parts):
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            for work, seconds, yardstick, theirs, target in part(Path(folder)):
                yield [work, seconds, yardstick, theirs, seconds / theirs, target]


if __name__ == "__main__":
    chosen = [part for part in (commands, shapes, weights) if part.__name__ in sys.argv or len(sys.argv) == 1]
    print_table(["Work", "Seconds", "Yardstick", "Its seconds", "Ratio", "Target"], measure(chosen))
