"""Time and peak memory of every trainer with its defaults, through HTTP. About eight minutes.

The tables have 20 numbers, 100 labelled and 2,000 unlabelled target rows. Times are whole jobs: reading,
encoding, the comparison of the domains, tuning, fitting and storing.
"""

import argparse
import io
import tempfile
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks import dai_tasks
from benchmarks.common import print_table
from steelyard.core.method import METHODS
from tests.service import running_service

COLUMNS, LABELLED, UNLABELLED, SOURCES = 20, 100, 2000, 3


def upload(service, table):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return service.upload(file.getvalue())


def draw(rows, labelled, drift, seed):
    """Rows whose mean and whose rule both move with `drift`, with a class and a quantity to predict."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.2 * drift, size=(rows, COLUMNS))
    value = X[:, 0] - X[:, 1] + drift * X[:, 2] + 0.5 * X[:, 3] * X[:, 4] + rng.normal(0, 0.5, rows)
    hidden = np.arange(rows) >= labelled
    labels = {"class": pa.array(value > 0, mask=hidden), "value": pa.array(value, mask=hidden)}
    return pa.table({f"x{j}": column for j, column in enumerate(X.T)} | labels)


def cost(job):
    took = datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])
    return [took.total_seconds(), round(job["peak_memory_mb"])]


def train(service, method, sources, target):
    """Seconds and megabytes, or that the job was refused at submission."""
    label, other = (
        ("class", "value") if "classification" in METHODS["train"][method].tasks else ("value", "class")
    )
    body = {"kind": "train", "method": method, "source": sources, "target": target, "label": label}
    answer = service.http.post("/v1/jobs", json=body | {"ignore": [other]})
    if answer.status_code == 422 and answer.json()["code"] == "limit_exceeded":
        return ["refused", "refused"]
    assert answer.is_success, answer.text
    job = service.wait(answer.json())
    assert job["status"] == "succeeded", job["error"]
    return cost(job)


def tables(service, methods, sizes):
    target = upload(service, draw(LABELLED + UNLABELLED, LABELLED, 1, 0))
    sources = [
        [upload(service, draw(rows, rows, 0, 1 + part)) for part, rows in enumerate(shares)]
        for shares in ([(size + part) // SOURCES for part in range(SOURCES)] for size in sizes)
    ]
    for method in methods:
        # The first job of each method compiles or loads what it needs.
        train(service, method, [upload(service, draw(200, 200, 0, 9))], target)
        small, large = (train(service, method, source, target) for source in sources)
        growth = "" if "refused" in (*small, *large) else large[0] / small[0]
        yield [f"`{method}`", *small, *large, growth]


def newsgroups(service, tasks):
    for task in tasks:
        source, target = dai_tasks.read(task)
        labels = np.array(target["label"].to_pylist())
        known = dai_tasks.draw(labels, round(0.01 * len(source)), 0)
        hidden = target.set_column(1, "label", pa.array(labels, mask=~known))
        domains = {"source": upload(service, source), "target": upload(service, hidden)}
        for method in ("lp_svm", "tsvm"):
            job = service.run(kind="train", method=method, label="label", **domains)
            path = f"/v1/models/{job['model_id']}/predict"
            said = np.array(service.call("POST", path, json={"dataset": domains["target"]})["predictions"])
            yield [task, f"`{method}`", *cost(job), float((said != labels)[~known].mean())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", default=sorted(METHODS["train"]))
    parser.add_argument("--sizes", nargs=2, type=int, default=[5_000, 50_000])
    parser.add_argument("--tasks", nargs="*", default=dai_tasks.NEWSGROUPS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_service(folder, slots=1) as service:
        sizes = [cell for size in given.sizes for cell in (f"seconds, {size:,} rows", "peak MB")]
        print_table(["method", *sizes, "time ratio"], tables(service, given.methods, given.sizes))
        print_table(["task", "method", "seconds", "peak MB", "error"], newsgroups(service, given.tasks))


if __name__ == "__main__":
    main()
