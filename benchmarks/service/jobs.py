"""The job system: a small job's latency, two workers against one, 32 clients, and memory over 1,000 jobs.

`python -m benchmarks.service.jobs [latency] [workers] [crowd]`; all three take about four minutes.
"""

import contextlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.common import print_table, timed
from tests.service import Process, running_service
from tests.tables import customers, quick_job


def latency(folder):
    rows = []
    with running_service(folder) as service:
        source, target = service.upload(customers(500)), service.upload(customers(500, 0.5, seed=1))
        weights = [("weights", method) for method in ("auto", "kmm", "classifier")]
        for kind, method in weights + [("train", m) for m in ("pooled", "weighted", "tradaboost", "auto")]:
            body = {"kind": kind, "source": source, "target": target, "label": "churn", "method": method}
            rows.append([kind, method, timed(lambda body=body: service.run(**body), repeats=7)[0]])
    print_table(["500 + 500 rows", "method", "POST to succeeded, s"], rows)


def workers(folder):
    seconds = []
    with running_service(folder, "--no-worker") as service, contextlib.ExitStack() as stack:
        body = {**quick_job(service), "source": service.upload(customers(30_000)), "learner": "forest"}
        for _ in range(2):
            worker = Process(folder, "worker", slots=1, job_threads=1)
            stack.callback(worker.stop)
            worker.wait_for("worker started")
            started = time.perf_counter()
            batch = [service.submit(**body, seed=seed) for seed in range(12)]
            assert all(service.wait(job)["status"] == "succeeded" for job in batch)
            seconds.append(time.perf_counter() - started)
    print_table(["12 jobs, one worker, s", "two workers, s", "ratio"], [[*seconds, seconds[0] / seconds[1]]])


def crowd(folder):
    """Any failed request, a locked database included, ends the run."""
    with running_service(folder, slots=2) as service:
        body, root = quick_job(service), psutil.Process(service.process.popen.pid)

        def client(number):
            rows = customers(60, seed=number)
            job = service.run(**{**body, "target": service.upload(rows)})
            service.predict(job["model_id"], rows[:1])
            service.http.delete(f"/v1/models/{job['model_id']}").raise_for_status()

        rows = []
        with ThreadPoolExecutor(32) as pool:
            for done in range(200, 1001, 200):
                list(pool.map(client, range(200)))
                fork_server = sum(child.memory_info().rss for child in root.children())
                rows.append([done, root.memory_info().rss >> 20, fork_server >> 20, root.num_fds()])
        assert "database is locked" not in service.process.log()
    print_table(["jobs, 32 clients, SQLite", "service, MB", "fork server, MB", "open files"], rows)


if __name__ == "__main__":
    for part in (latency, workers, crowd):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                part(folder)
