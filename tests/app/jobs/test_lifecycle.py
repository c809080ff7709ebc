"""Jobs that are cancelled, crash, run past a limit or lose their worker."""

import contextlib
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.service import Process, Receiver, has_ended, running_service, wait_until
from tests.tables import customers, endless_job, quick_job

pytestmark = pytest.mark.slow


def start(service, body, worker=None):
    """A running job, and its process."""
    job = service.submit(**body)
    wait_until(lambda: service.wait(job, 0)["stage"])
    return job, wait_until(lambda: (worker or service.process).job_processes())[0]


def test_cancelling_ends_the_process_and_frees_the_inputs(service):
    body = endless_job(service)
    job, process = start(service, body)
    path = f"/v1/jobs/{job['id']}"
    assert service.http.delete(f"/v1/datasets/{body['source']}").status_code == 409
    assert service.http.delete(path).status_code == service.http.get(f"{path}/report").status_code == 409
    assert service.wait(job, 0.1)["status"] == "running"
    assert service.call("POST", f"{path}/cancel")["status"] == "cancelled"
    wait_until(lambda: has_ended(process))
    assert service.http.delete(f"/v1/datasets/{body['source']}").status_code == 204
    done = service.run(**quick_job(service))
    assert service.call("POST", f"/v1/jobs/{done['id']}/cancel") == done


def test_a_crash_or_a_time_limit_ends_that_job_alone(service):
    body = endless_job(service)
    job, process = start(service, body)
    process.kill()
    assert service.wait(job)["error"]["code"] == "job_crashed"
    assert service.wait(service.submit(**body, time_limit=0.2))["error"]["code"] == "time_limit"
    assert service.run(**quick_job(service))["progress"] == 1


def test_many_clients_at_once(service):
    body = quick_job(service)

    def client(number):
        dataset = service.upload(customers(50, seed=number))
        job = service.submit(**{**body, "target": dataset})
        return service.call("POST", f"/v1/jobs/{job['id']}/cancel")["status"]

    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(client, range(32))) <= {"cancelled", "succeeded"}


def freeze(worker):
    """Between its writes. Frozen within one, it would keep SQLite locked for all."""
    with contextlib.closing(sqlite3.connect(worker.folder / "steelyard.db", timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        worker.popen.send_signal(signal.SIGSTOP)
        wait_until(lambda: psutil.Process(worker.popen.pid).status() == psutil.STATUS_STOPPED)


def test_replicas_and_workers_share_only_the_database(tmp_path, database_url):
    """They start together on an empty database; then the worker with a job is frozen, and then killed."""
    settings = {"database_url": database_url, "worker_timeout": 2, "slots": 1, "max_queued_jobs": 1}
    with contextlib.ExitStack() as stack:
        worker = Process(tmp_path, "worker", **settings)
        stack.callback(worker.stop)
        api = stack.enter_context(running_service(tmp_path, "--no-worker", **settings))
        body = quick_job(api)
        held, process = start(api, endless_job(api), worker)

        key = {"Idempotency-Key": "waiting"}
        waiting = api.call("POST", "/v1/jobs", json=body, headers=key)
        full = api.http.post("/v1/jobs", json=body)
        assert (full.status_code, full.headers["retry-after"]) == (429, "2")
        assert api.call("POST", "/v1/jobs", json=body, headers=key) == waiting

        replica = stack.enter_context(running_service(tmp_path, **settings))
        model = api.wait(waiting)["model_id"]
        freeze(worker)
        taken = wait_until(lambda: replica.process.events("job started")[1:])
        assert (taken[0]["job_id"], taken[0]["attempt"]) == (held["id"], 2)
        worker.popen.kill()
        wait_until(lambda: has_ended(process))
        api.call("POST", f"/v1/jobs/{held['id']}/cancel")

        rows, other = customers(1), api.run(**body, learner="tree")["model_id"]
        api.call("PUT", "/v1/aliases/live", json={"model": model})
        assert replica.predict("live", rows) == api.predict(model, rows) != api.predict(other, rows)
        api.call("PUT", "/v1/aliases/live", json={"model": other})
        api.http.delete(f"/v1/models/{model}")
        wait_until(lambda: replica.predict("live", rows) == api.predict(other, rows))
        wait_until(lambda: replica.http.post(f"/v1/models/{model}/predict", json=rows).status_code == 404)


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def test_a_restart_keeps_models_and_resumes_jobs(tmp_path, database_url, receiver):
    rows = customers(5)
    settings = {"database_url": database_url, **receiver.settings}
    with running_service(tmp_path, **settings) as service:
        model = service.run(**quick_job(service))["model_id"]
        before = service.predict(model, rows)
        job, process = start(service, endless_job(service) | {"callback_url": receiver.url})
        assert service.process.stop() == 0
        assert has_ended(process)
    with running_service(tmp_path, **settings, job_memory_mb=10) as service:
        assert service.predict(model, rows) == before
        assert service.wait(job)["error"]["code"] == "memory_limit"
        assert wait_until(receiver.jobs) == [service.wait(job)]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_named_and_does_no_damage(tmp_path):
    table = customers(60_000)
    with running_service(tmp_path, "--no-worker") as service:
        kept = service.upload(table[:10])
        pid, unlimited = service.process.popen.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 << 20, unlimited))
        response = service.http.post("/v1/datasets", json={"rows": table})
        assert (response.status_code, response.json()["code"]) == (507, "storage_full")
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        added = service.upload(table)
        assert [item["id"] for item in service.call("GET", "/v1/datasets")["items"]] == [added, kept]
