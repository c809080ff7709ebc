"""The library's heaviest everyday work, beside another install of Steelyard such as the last release.

python -m benchmarks.service.heavy [--beside PYTHON] [labelled] [vectors] [categories]
"""

import argparse
import json
import logging
import subprocess
import time

import numpy as np
import pyarrow as pa

import steelyard
from benchmarks.common import print_table, timed
from benchmarks.shapes import draw


def tables(shape, *sizes):
    """The source, and then targets. Each size is the rows and how many have labels."""
    return [draw(shape, *size, min(at, 1), at + 1).drop_columns("value") for at, size in enumerate(sizes)]


def labelled():
    for shape in ("mixed", "orders", "survey"):
        source, target, fresh = tables(shape, (50_000, 50_000), (50_000, 50_000), (20_000, 20_000))
        seconds, model = timed(lambda: steelyard.train(source, target, label="class"), 1)  # noqa: B023
        yield f"50,000 labelled target rows, `{shape}`: seconds", seconds
        yield "Its log loss", model.evaluate(fresh)["metrics"]["log_loss"]["value"]


def vectors():
    rng = np.random.default_rng(0)
    centres, mixing = rng.normal(size=(20, 40)), rng.normal(size=(40, 1024))

    def table(rows, labels, shift):
        y = rng.integers(0, 20, rows)
        X = np.maximum((0.6 * centres[y] + rng.normal(size=(rows, 40)) + shift) @ mixing, 0)
        X += rng.normal(size=X.shape)
        names = pa.array(np.char.add("kind", y.astype(str)), mask=np.arange(rows) >= labels)
        return pa.table({"photo": pa.FixedSizeListArray.from_arrays(X.ravel(), 1024), "class": names})

    shift = rng.normal(0, 0.5, 40)
    source, fresh = table(720, 720, 0), table(2000, 2000, shift)
    for labels in (0, 60):
        target, started = table(720, labels, shift), time.process_time()
        model = steelyard.train(source, target, label="class")
        yield f"720 vectors of 1,024 numbers, {labels} labels: CPU seconds", time.process_time() - started
        yield "Its log loss", model.evaluate(fresh)["metrics"]["log_loss"]["value"]


def categories():
    for shape in ("400 shops", "categories", "orders"):
        source, target, fresh = tables(shape, (5000, 5000), (2000, 200), (200_000, 0))
        row, seconds = fresh.slice(0, 1).to_pylist(), []
        for fields in ({"method": "pooled", "learner": "linear"}, {}):
            model = steelyard.train(source, target, label="class", **fields)
            bulk = timed(lambda: model.predict(fresh), 5)[0]  # noqa: B023
            seconds.append([timed(lambda: model.predict(row), 2000)[0], bulk])  # noqa: B023
        for work, ratio in zip(("one row", "bulk"), np.divide(*seconds), strict=True):
            yield f"`auto`'s rate over a linear model's, `{shape}`, {work}", ratio


PARTS = {part.__name__: part for part in (labelled, vectors, categories)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--beside", metavar="PYTHON", help="the other install's interpreter")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    steelyard.train(*tables("mixed", (500, 500), (200, 50)), label="class")  # Loads the compiled loops.
    rows = [list(row) for name in options.parts for row in PARTS[name]()]
    if options.json:
        print(json.dumps(rows))
    elif options.beside:
        command = [options.beside, "-m", __spec__.name, "--json", *options.parts]
        theirs = [figure for _, figure in json.loads(subprocess.check_output(command))]
        rows = [[*row, other, row[1] / other] for row, other in zip(rows, theirs, strict=True)]
        print_table(["Work", "Now", "Beside", "Ratio"], rows)
    else:
        print_table(["Work", "Now"], rows)
