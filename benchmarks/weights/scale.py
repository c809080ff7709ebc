"""Weights jobs through HTTP at 100,000 and 1,000,000 rows per domain, x 20 columns.

python -m benchmarks.weights.scale [--rows 1000000] [--methods kmm auto]
"""

import argparse
import io
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import parquet, print_table
from benchmarks.weights.tasks import gaussian_task
from tests.service import running_service

PARQUET = {"Accept": "application/vnd.apache.parquet"}


def upload(service, X):
    return service.upload(parquet(pa.table({f"x{i}": column for i, column in enumerate(X.T)})))


def measure(service, rows, methods):
    """Each method's seconds from POST to success, peak memory and error."""
    task = gaussian_task("", 20, rows, rows, [0.5, 0.4, -0.3], [1, 0.8], np.random.default_rng(0))
    source, target, results = upload(service, task.source), upload(service, task.target), {}
    for method in methods:
        start = time.perf_counter()
        job = service.run(kind="weights", source=source, target=target, method=method)
        seconds = time.perf_counter() - start
        values = service.http.get(f"/v1/weights/{job['weights_id']}/values", headers=PARQUET).content
        weights = pq.read_table(io.BytesIO(values))["weight"].to_numpy()
        results[method] = seconds, round(job["peak_memory_mb"]), task.error(weights)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--methods", nargs="+", default=["kmm", "classifier", "kliep", "ulsif", "auto"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        measure(service, 1_000, ["auto"])
        small, large = (
            measure(service, rows, options.methods) for rows in (options.rows // 10, options.rows)
        )
    sizes = [
        f"{figure} at {rows:,}"
        for rows in (options.rows // 10, options.rows)
        for figure in ("Seconds", "MB", "Error")
    ]
    print_table(
        ["Method", *sizes, "Time ratio"],
        [[name, *small[name], *large[name], large[name][0] / small[name][0]] for name in options.methods],
    )


if __name__ == "__main__":
    main()
