"""A bounded run of uploads and jobs on loopback while processes are killed, frozen and restarted."""

import contextlib
import itertools
import random
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil

from steelyard.core.tables.scan import PART_ROWS
from tests.service import Process, Receiver, Service, has_ended, wait_until
from tests.tables import customers

WORKER_TIMEOUT = 2
PREDICT_EVERY = 6


class Cluster:
    """One API on a fixed port and two workers, on one database."""

    def __init__(self, folder, postgres, **settings):
        self.folder, self.postgres = folder, postgres
        url = postgres and postgres.new_database()
        self.settings = {"database_url": url, "worker_timeout": WORKER_TIMEOUT, "slots": 1, "job_threads": 1}
        self.settings |= settings
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.started = []
        self.descendants = set()
        self.workers = [self.start("worker"), self.start("worker")]
        self.api = self.start_api()

    def start(self, *arguments):
        self.started.append(Process(self.folder, *arguments, **self.settings))
        return self.started[-1]

    def start_api(self):
        return self.start("serve", "--no-worker", "--port", str(self.port))

    def kill(self, process):
        self.descendants.update(psutil.Process(process.popen.pid).children(recursive=True))
        process.popen.kill()
        process.popen.wait()

    def busy_worker(self):
        """A worker and its job's process. There is always one soon, as the clients keep submitting."""
        return wait_until(
            lambda: [(w, job) for w in self.workers for job in w.job_processes() if w.events("job started")]
        )[0]

    def kill_api(self):
        self.kill(self.api)
        self.api = self.start_api()
        self.api.wait_for("listening")

    def kill_worker(self):
        worker, _ = self.busy_worker()
        self.kill(worker)
        self.workers.remove(worker)
        self.workers.append(self.start("worker"))
        self.workers[-1].wait_for("worker started")

    def kill_job(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.busy_worker()[1].kill()

    def freeze_worker(self):
        worker, job = self.busy_worker()
        frozen = [worker.popen, job]
        for signum, pause in ((signal.SIGSTOP, 2 * WORKER_TIMEOUT), (signal.SIGCONT, 0)):
            for process in frozen:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(signum)
            time.sleep(pause)

    def restart_postgres(self):
        self.postgres.control("restart", "immediate")

    def stop(self):
        for process in self.started:
            if process.popen.poll() is None:
                self.descendants.update(psutil.Process(process.popen.pid).children(recursive=True))
                process.popen.terminate()
        for process in self.started:
            process.stop()


def insist(http, method, path, **request):
    """The answer to a request that is sent until the service is there to take it."""

    def attempt():
        with contextlib.suppress(httpx.TransportError):
            response = http.request(method, path, **request)
            assert response.is_success or response.status_code == 503, response.text
            return response.is_success and response.json()

    return wait_until(attempt)


def run_with_faults(folder, postgres, jobs, faults):
    """Run at least `jobs` jobs through `faults` faults, check every promise, and count what happened."""
    with contextlib.ExitStack() as stack:
        receiver = stack.enter_context(Receiver(503))
        cluster = Cluster(folder, postgres, **receiver.settings)
        stack.callback(cluster.stop)
        http = stack.enter_context(Service(cluster.api).http)
        for worker in cluster.workers:
            worker.wait_for("worker started")
        source = insist(http, "POST", "/v1/datasets", json={"rows": customers(300)})["id"]
        ages = np.random.default_rng(0).uniform(20, 60, PART_ROWS + 1).round(1)
        many = "".join(["age,spend,plan\n", *(f"{age},50,plus\n" for age in ages)]).encode()
        many = insist(http, "POST", "/v1/datasets", content=many)["id"]
        numbers, calm = itertools.count(), threading.Event()
        uploads, ended = {}, {}

        def client():
            while (number := next(numbers)) < jobs or not calm.is_set():
                rows = customers(40, 0.5, seed=number)
                target = insist(http, "POST", "/v1/datasets", json={"rows": rows})["id"]
                uploads[target] = rows
                body = {
                    "kind": "train",
                    "source": source,
                    "target": target,
                    "label": "churn",
                    "method": "tradaboost",
                }
                # Whatever is visible is whole, at the first moment that it is visible.
                if (job := run(body, str(number)))["status"] == "succeeded":
                    insist(http, "POST", f"/v1/models/{job['model_id']}/predict", json={"rows": rows})
                    assert (
                        len(insist(http, "GET", f"/v1/weights/{job['weights_id']}/values")["weights"]) == 300
                    )
                    assert insist(http, "GET", f"/v1/jobs/{job['id']}/report")["method"] == "tradaboost"
                    if number % PREDICT_EVERY == 0:
                        predict(job["model_id"], f"predict {number}")

        def predict(model, key):
            if (job := run({"kind": "predict", "model": model, "dataset": many}, key))[
                "status"
            ] == "succeeded":
                direct = insist(http, "POST", f"/v1/models/{model}/predict", json={"dataset": many})
                stored = insist(http, "GET", f"/v1/datasets/{job['dataset_id']}/content")["rows"]
                found = [row["probability_left"] for row in stored]
                np.testing.assert_allclose(found, np.array(direct["probabilities"])[:, 0], atol=1e-6)

        def run(body, key):
            body |= {"callback_url": receiver.url}
            job = insist(http, "POST", "/v1/jobs", json=body, headers={"Idempotency-Key": key})
            ended[job["id"]] = wait_until(lambda: ending(job["id"]))
            return ended[job["id"]]

        def ending(job_id):
            job = insist(http, "GET", f"/v1/jobs/{job_id}", params={"wait": 5})
            return job["finished_at"] and job

        kinds = [cluster.kill_job, cluster.kill_worker, cluster.freeze_worker, cluster.kill_api]
        plan = list(
            itertools.islice(itertools.cycle(kinds + [cluster.restart_postgres] * bool(postgres)), faults)
        )
        pauses = random.Random(0)
        with ThreadPoolExecutor(3) as pool:
            clients = [pool.submit(client) for _ in range(3)]
            try:
                for fault in plan:
                    time.sleep(pauses.uniform(0, 0.5))
                    fault()
            finally:
                calm.set()
            for finished in clients:
                finished.result()
        check_what_is_stored(http, uploads, ended)
        wait_until(lambda: {job["id"] for job in receiver.jobs()} == ended.keys())
        assert all(job == ended[job["id"]] for job in receiver.jobs())
    wait_until(lambda: all(map(has_ended, cluster.descendants)), 10)
    outcomes = Counter((job["error"] or {"code": "succeeded"})["code"] for job in ended.values())
    assert outcomes.keys() <= {"succeeded", "job_crashed"}
    assert outcomes["job_crashed"] <= plan.count(cluster.kill_job)
    reruns = sum(
        event["attempt"] > 1 for process in cluster.started for event in process.events("job started")
    )
    kinds = Counter(f"{job['request']['kind']} jobs" for job in ended.values())
    counts = {"jobs": len(ended), **kinds, **outcomes, "reruns": reruns, "callbacks": len(receiver.calls)}
    return {**counts, **Counter(fault.__name__ for fault in plan)}


def check_what_is_stored(http, uploads, ended):
    def everything(path):
        page = insist(http, "GET", path, params={"limit": 1000})
        items = page["items"]
        while page["next_cursor"]:
            page = insist(http, "GET", path, params={"limit": 1000, "cursor": page["next_cursor"]})
            items += page["items"]
        return items

    assert {job["id"]: job for job in everything("/v1/jobs")} == ended
    succeeded = [job for job in ended.values() if job["status"] == "succeeded"]
    for results, kind in (("/v1/models", "train"), ("/v1/weights", "train"), ("/v1/datasets", "predict")):
        makers = sorted(result["job_id"] for result in everything(results) if result["job_id"])
        assert makers == sorted(job["id"] for job in succeeded if job["request"]["kind"] == kind)
    for dataset, rows in uploads.items():
        assert insist(http, "GET", f"/v1/datasets/{dataset}/content")["rows"] == rows
