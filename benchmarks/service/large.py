"""20 mixed columns by reference: `python -m benchmarks.service.large ROWS [train] [predict] [weights]`.

It needs two idle cores, and 3.5 GB of disk for each 100 million rows. Scoring workers have one thread.
"""

import contextlib
import json
import multiprocessing
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import steelyard
from benchmarks.common import HERE, peer_python, print_table
from benchmarks.service import large_data as data
from steelyard.core.align import sampling
from tests.service import Process, running_service

IN_MEMORY, LOOPED = 2 * 10**6, 10**7


def loss(model):
    rows = pq.read_table(data.held_back())
    chances = model.predict(rows).probabilities
    return f"{-np.log(np.where(np.array(rows['y']) == 'yes', chances[:, 1], chances[:, 0])).mean():.4f}"


def train_in_memory(count):
    """On all the rows, with no sample."""
    sampling.MOST_ROWS = sampling.MOST_CELLS = 10**12
    rows, started = pq.read_table(data.source(count)), time.perf_counter()
    model = steelyard.train(rows, data.target(), label="y")
    return [
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        loss(model),
    ]


class Bench:
    def __init__(self, folder, stack):
        self.folder = Path(folder)
        self.settings = {"data_urls": data.CACHE.as_uri(), "output_urls": self.folder.as_uri(), "slots": 1}
        self.service = stack.enter_context(running_service(folder, "--no-worker", **self.settings))

    @contextlib.contextmanager
    def workers(self, count, threads=1):
        started = [Process(self.folder, "worker", job_threads=threads, **self.settings) for _ in range(count)]
        try:
            for worker in started:
                worker.wait_for("worker started")
            yield
        finally:
            for worker in started:
                worker.stop()

    def dataset(self, path):
        return self.service.call("POST", "/v1/datasets", json={"url": path.as_uri()})["id"]

    def sides(self, count):
        return {
            "source": self.dataset(data.source(count)),
            "target": self.dataset(data.target()),
            "label": "y",
        }

    def timed(self, **body):
        started = time.perf_counter()
        job = self.service.run(**body)
        return job, time.perf_counter() - started

    def megabytes(self):
        return sum(file.stat().st_size for file in self.folder.glob("steelyard.db*")) / 2**20

    def written(self, count, workers, **body):
        """The figures of a job with `output`, from the request to its `_SUCCESS`."""
        output = self.folder / "output"
        with self.workers(workers):
            before = self.megabytes()
            job, seconds = self.timed(output=output.as_uri(), **body)
            grown = self.megabytes() - before
        assert (output / "_SUCCESS").exists() and ds.dataset(output).count_rows() == count
        shutil.rmtree(output)
        return [f"{count:,}", seconds, f"{count / seconds:,.0f}", round(job["peak_memory_mb"]), grown]


def train(bench, count):
    found = []
    with bench.workers(1, threads=2):
        for rows in (count, max(count // 10, data.FILE_ROWS)):
            before, sides = bench.megabytes(), bench.sides(rows)
            job, seconds = bench.timed(kind="train", **sides)
            grown, path = bench.megabytes() - before, bench.folder / "model"
            path.write_bytes(bench.service.http.get(f"/v1/models/{job['model_id']}/content").content)
            figures = [seconds, round(job["peak_memory_mb"]), loss(steelyard.load_model(path)), grown]
            found.append([f"{rows:,} by reference", *figures])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        rows = min(count, IN_MEMORY)
        found.append([f"{rows:,} in memory", *pool.submit(train_in_memory, rows).result(), ""])
    print_table(["Rows", "Seconds", "Peak memory, MB", "Log loss", "Database grows, MB"], found)


def predict(bench, count):
    with bench.workers(1, threads=2):
        model = bench.service.run(kind="train", **bench.sides(min(count, IN_MEMORY)))["model_id"]
    body = {"kind": "predict", "model": model, "dataset": bench.dataset(data.source(count))}
    one, two = (bench.written(count, workers, **body) for workers in (1, 2))
    first = min(data.source(rows := min(count, LOOPED)).iterdir())
    script = [
        peer_python("lightgbm"),
        HERE / "peers/scoring_loop.py",
        first,
        first.parent,
        bench.folder / "loop",
    ]
    loop = json.loads(subprocess.check_output(script))
    looped = [f"{rows:,}", loop["seconds"], f"{rows / loop['seconds']:,.0f}", round(loop["mb"]), ""]
    print_table(
        ["Scored by", "Rows", "Seconds", "Rows a second", "Peak memory, MB", "Database grows, MB"],
        [["One worker", *one], ["Two workers", *two], ["PyArrow and LightGBM", *looped]],
    )
    print(f"Two workers take {two[1] / one[1]:.3f} of one's time.")

    (path := bench.folder / "model").write_bytes(
        bench.service.http.get(f"/v1/models/{model}/content").content
    )
    pa.set_cpu_count(1)
    loaded, frame, started = steelyard.load_model(path), pq.read_table(first).to_pandas(), time.process_time()
    loaded.predict(frame)
    seconds = time.process_time() - started
    print(f"A frame of a million rows: {seconds:.2f} CPU s, {seconds / loop['frame']:.2f} of LightGBM's.\n")


def weights(bench, count):
    print_table(
        ["Weighed by", "Rows", "Seconds", "Rows a second", "Peak memory, MB", "Database grows, MB"],
        [["Two workers", *bench.written(count, 2, kind="weights", **bench.sides(count))]],
    )


if __name__ == "__main__":
    total = max(round(float(sys.argv[1]) / data.FILE_ROWS), 1) * data.FILE_ROWS if sys.argv[1:] else 10**8
    data.source(total)
    with tempfile.TemporaryDirectory(dir=data.CACHE.parent) as scratch, contextlib.ExitStack() as stack:
        running = Bench(scratch, stack)
        for name in sys.argv[2:] or ["train", "predict", "weights"]:
            {"train": train, "predict": predict, "weights": weights}[name](running, total)
