"""Time and peak memory of methods with their defaults, at the usual size and at ten times that.

    python -m benchmarks.service.sweep [--shapes wide text] [--methods train/auto weights/kmm | all]
        [--rows 5000]

Every method runs on the plain shape and the main ones on the others, through HTTP and the library.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.common import parquet, print_table, timed
from benchmarks.shapes import LABELLED, SHAPES, pair
from steelyard.core.arrays import stack_rows
from steelyard.core.features.encoder import Encoder
from steelyard.core.methods import METHODS
from steelyard.core.tables.read import read_table
from tests.service import running_service

EVERY = [f"{kind}/{name}" for kind in ("weights", "train", "generate") for name in sorted(METHODS[kind])]
MAIN = ["weights/auto", "weights/kmm", "train/auto", "train/tradaboost"]


class Stored:
    """A pair as the service's data sets and as the library's matrices."""

    def __init__(self, service, shape, rows):
        self.service, self.pair = service, pair(shape, rows)
        self.ids, tables = [], []
        for table in (*self.pair.sources, self.pair.target):
            self.ids.append(service.upload(parquet(table)))
            with tempfile.NamedTemporaryFile() as file:
                pq.write_table(table.drop_columns(["class", "value"]), file.name)
                tables.append(read_table(Path(file.name)))
        *sources, self.target = map(Encoder.fit(tables).transform, tables)
        self.source = stack_rows(sources)

    def through_http(self, method, label):
        """Seconds from POST to the end, and megabytes. None if it is refused at submission."""
        body = {"kind": method.kind, "source": self.ids[:-1], "target": self.ids[-1], "label": label}
        body |= {"method": method.name, "ignore": ["value" if label == "class" else "class"]}
        started = time.perf_counter()
        answer = self.service.http.post("/v1/jobs", json=body)
        if answer.status_code == 422:
            return None
        job = self.service.wait(answer.raise_for_status().json())
        assert job["status"] == "succeeded", (method.name, job["error"])
        return time.perf_counter() - started, round(job["peak_memory_mb"])

    def through_library(self, method, label):
        y = np.concatenate([table[label].to_numpy() for table in self.pair.sources])
        if method.kind == "weights":
            return timed(lambda: method().fit(self.source, self.target, y_source=y), 1)[0]
        known = self.target[:LABELLED], self.pair.target[label][:LABELLED].to_numpy()
        ids = np.repeat(np.arange(len(self.pair.sources)), list(map(len, self.pair.sources)))
        more = {"X_unlabelled": self.target[LABELLED:], "source_ids": ids} if method.kind == "train" else {}
        return timed(lambda: method().fit(self.source, y, *known, **more), 1)[0]


def measure(service, shape, names, rows):
    sizes = [Stored(service, shape, size) for size in (rows, 10 * rows)]
    for name in names:
        kind, _, short = name.partition("/")
        method = METHODS[kind][short]
        label = "value" if getattr(method, "tasks", None) == ("regression",) else "class"
        cells = []
        for stored in sizes:
            cost = stored.through_http(method, label)
            cells += ["refused", "", ""] if cost is None else [*cost, stored.through_library(method, label)]
        yield [shape, kind, f"`{short}`", *cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--methods", nargs="+", choices=[*EVERY, "all"])
    parser.add_argument("--rows", type=int, default=5000)
    given = parser.parse_args()
    header = [cell for n in (1, 10) for cell in (f"HTTP s, {n * given.rows:,} rows", "peak MB", "library s")]
    with tempfile.TemporaryDirectory() as folder, running_service(folder, slots=1) as service:
        for shape in given.shapes:
            chosen = given.methods or (["all"] if shape == "plain" else MAIN)
            rows = measure(service, shape, EVERY if "all" in chosen else chosen, given.rows)
            print_table(["shape", "job", "method", *header], rows)


if __name__ == "__main__":
    main()
