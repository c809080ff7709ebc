"""The two costliest trainers on the newsgroup tasks, through HTTP, with 1% target labels."""

import tempfile
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks.common import parquet, print_table, timed
from benchmarks.methods import dai_tasks
from tests.service import running_service


def measure(service):
    for task in dai_tasks.NEWSGROUPS:
        source, target = dai_tasks.read(task)
        labels = np.array(target["label"].to_pylist())
        known = dai_tasks.draw(labels, round(0.01 * len(source)), 0)
        hidden = target.set_column(1, "label", pa.array(labels, mask=~known))
        domains = {"source": service.upload(parquet(source)), "target": service.upload(parquet(hidden))}
        for method in ("lp_svm", "tsvm"):
            seconds, job = timed(
                partial(service.run, kind="train", method=method, label="label", **domains), 1
            )
            path = f"/v1/models/{job['model_id']}/predict"
            said = np.array(service.call("POST", path, json={"dataset": domains["target"]})["predictions"])
            yield [
                task,
                f"`{method}`",
                seconds,
                round(job["peak_memory_mb"]),
                float((said != labels)[~known].mean()),
            ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_service(folder) as service:
        print_table(["task", "method", "seconds", "peak MB", "error"], measure(service))
