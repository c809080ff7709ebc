"""What heavy requests add to the API's memory, and how quickly small ones are answered meanwhile.

`python -m benchmarks.service.load [NAME ...]` takes about two minutes. The names are those of `LOADS`,
`all` and `waiting`. `--short` stands for `all waiting`.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import parquet, print_table
from tests.service import running_service
from tests.tables import customers, endless_job, quick_job

AS_PARQUET = {"Accept": "application/vnd.apache.parquet"}
LOADS = {
    "classes": "150,000 rows to a model of 500 classes, as JSON",
    "downloads": "16 downloads of a 72 MB table: 12 as Parquet, 2 as CSV, 2 as JSON",
    "bodies": "10 small Parquet bodies of 2.9 million rows",
    "wide": "2 uploads of 3 rows x 10,000 columns",
}


def csv(table):
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    return sink.getvalue().to_pybytes()


def prepare(service):
    """The requests of each load, and the path of a small model."""
    rng = np.random.default_rng(0)
    small = f"/v1/models/{service.run(**quick_job(service))['model_id']}/predict"

    def points(count):
        return {name: rng.normal(size=count).round(5) for name in "abcd"}

    labelled = service.upload(
        parquet(pa.table(points(2500) | {"kind": [f"k{n % 500}" for n in range(2500)]}))
    )
    job = service.run(kind="train", source=labelled, target=labelled, label="kind", method="source_only")
    table = service.upload(parquet(pa.table({f"x{n}": rng.normal(size=450_000) for n in range(20)})))
    same = {"age": np.full(2_900_000, 40.0), "spend": np.full(2_900_000, 50.0)}
    body = parquet(pa.table(same | {"plan": pa.repeat("plus", 2_900_000)}))
    formats = 12 * ["parquet"] + 2 * ["csv", "json"]
    return small, {
        "classes": [("POST", f"/v1/models/{job['model_id']}/predict", csv(pa.table(points(150_000))), {})],
        "downloads": [("GET", f"/v1/datasets/{table}/content?format={one}", None, {}) for one in formats],
        "bodies": 10 * [("POST", small, body, AS_PARQUET)],
        "wide": 2
        * [("POST", "/v1/datasets", csv(pa.table({f"x{n}": [1, 2, 3] for n in range(10_000)})), {})],
    }


def watch(url, pid, small, pipe):
    """In a process of its own, so that the load's threads do not slow the clock."""
    api, rows, seconds, peak = psutil.Process(pid), customers(2000), [[], [], []], 0
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as http:
        calls = [lambda: http.get("/health"), lambda: http.post(small, json={"rows": rows[:1]})]
        pipe.send("ready")
        while not pipe.poll(0.02):
            larger = [lambda: http.post(small, json={"rows": rows})] * (len(seconds[0]) % 20 == 0)
            for call, times in zip(calls + larger, seconds, strict=False):
                started = time.perf_counter()
                call().raise_for_status()
                times.append(time.perf_counter() - started)
            peak = max(peak, api.memory_info().rss)
    pipe.send((peak, [1000 * float(np.quantile(times, 0.99)) for times in seconds]))


def measure(folder, small, requests):
    """On a fresh API, which has kept no memory from an earlier load."""
    with running_service(folder, "--no-worker") as service, ThreadPoolExecutor(len(requests)) as pool:

        def send(request):
            method, path, body, headers = request
            with service.http.stream(method, path, content=body, headers=headers) as response:
                assert response.is_success, response.read()
                return sum(map(len, response.iter_raw()))

        api, (ours, theirs) = psutil.Process(service.process.popen.pid), multiprocessing.Pipe()
        idle = api.memory_info().rss
        multiprocessing.Process(target=watch, args=(service.url, api.pid, small, theirs), daemon=True).start()
        ours.recv()
        started = time.perf_counter()
        sent = sum(pool.map(send, requests))
        seconds = time.perf_counter() - started
        ours.send("stop")
        peak, percentiles = ours.recv()
    return [sent >> 20, seconds, (peak - idle) >> 20, *percentiles]


def waiting(folder):
    """The share of a core that callers of `?wait=` cost."""
    with running_service(folder, "--no-worker") as service, ThreadPoolExecutor(500) as pool:
        job, api = service.submit(**endless_job(service)), psutil.Process(service.process.popen.pid)
        with httpx.Client(timeout=600, trust_env=False, limits=httpx.Limits(max_connections=500)) as http:
            callers = [
                pool.submit(http.get, f"{service.url}/v1/jobs/{job['id']}?wait=600") for _ in range(500)
            ]
            time.sleep(4)
            share = api.cpu_percent(4) / 100
            service.call("POST", f"/v1/jobs/{job['id']}/cancel")
            assert {caller.result().json()["status"] for caller in callers} == {"cancelled"}
    print_table(["Callers who wait", "Share of a core"], [[500, share]])


if __name__ == "__main__":
    names = ["all", "waiting"] if "--short" in sys.argv else sys.argv[1:] or [*LOADS, "all", "waiting"]
    with tempfile.TemporaryDirectory() as data:
        with running_service(data) as first:
            small_model, loads = prepare(first)
        loads["all"] = [request for requests in loads.values() for request in requests]
        print_table(
            ["Load", "Sent, MB", "Seconds", "Added, MB", "`/health` p99, ms", "1 row", "2,000 rows"],
            (
                [LOADS.get(name, "All at once"), *measure(data, small_model, loads[name])]
                for name in names
                if name in loads
            ),
        )
        if "waiting" in names:
            waiting(data)
