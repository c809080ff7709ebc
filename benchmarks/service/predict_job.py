"""The `predict` job: its memory at two sizes, and two one-thread workers against one. About a minute."""

import contextlib
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa

from benchmarks.common import parquet, print_table
from tests.service import Process, running_service
from tests.tables import customers, quick_job

if __name__ == "__main__":
    sizes, rng, results = list(map(int, sys.argv[1:])) or [500_000, 5_000_000], np.random.default_rng(0), []
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(folder, "--no-worker") as service,
        contextlib.ExitStack() as stack,
    ):
        datasets, models = {}, {}
        for rows in sizes:
            numbers = {"age": rng.normal(40, 10, rows), "spend": rng.normal(50, 9, rows)}
            plans = pa.array(["basic", "plus"]).take(rng.integers(2, size=rows))
            datasets[rows] = service.upload(parquet(pa.table(numbers | {"plan": plans})))
        body = {**quick_job(service), "source": service.upload(customers(5000))}
        for _ in range(2):
            worker = Process(folder, "worker", slots=1, job_threads=1)
            stack.callback(worker.stop)
            worker.wait_for("worker started")
            models = models or {
                one: service.run(**body, learner=one)["model_id"] for one in ("linear", "gbm")
            }
            for learner, model in models.items():
                for rows, dataset in datasets.items():
                    started = time.perf_counter()
                    job = service.run(kind="predict", model=model, dataset=dataset)
                    results.append([learner, rows, time.perf_counter() - started, job["peak_memory_mb"]])
    alone, shared = results[: len(results) // 2], results[len(results) // 2 :]
    print_table(
        ["Model", "Rows", "Peak memory, MB", "One worker, s", "Two, s", "Ratio"],
        [[*one[:2], one[3], one[2], two[2], two[2] / one[2]] for one, two in zip(alone, shared, strict=True)],
    )
