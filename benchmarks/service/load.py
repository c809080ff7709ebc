"""What heavy requests add to the API's memory, and how quickly small ones are answered meanwhile.

`python -m benchmarks.service.load [NAME ...]` takes about five minutes. The names are those of `LOADS`,
`all` and `waiting`. `--short` stands for `all waiting`.
"""

import json
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import parquet, print_table
from steelyard.core.features.text.download import DEFAULT
from tests.service import running_service
from tests.tables import customers, endless_job, quick_job
from tests.texts import FILMS, KITCHEN, reviews

AS_PARQUET = {"Accept": "application/vnd.apache.parquet"}
LOADS = {
    "classes": "150,000 rows to a model of 500 classes, as JSON",
    "downloads": "16 downloads of a 72 MB table: 12 as Parquet, 2 as CSV, 2 as JSON",
    "bodies": "10 small Parquet bodies of 2.9 million rows",
    "wide": "2 uploads of 3 rows x 10,000 columns",
    "submissions": "16 jobs with a stacked target of 500,000 rows, and 2 with 1,000 margins",
    "slow": "3 long answers read at 150 kB/s, beside 2 read at once",
    "texts": "2 files of 3,000 texts, and first calls to 8 text models",
}
PROBES = "1 row", "1 row in chunks", "1 text as CSV", "2,000 rows"
SLOW = {"X-Reader": "slow"}
"""Marks a request whose answer is read slowly, until the others are done."""


def csv(table):
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    return sink.getvalue().to_pybytes()


def prepare(service):
    """The requests of each load, and the paths of a small model and of a text model."""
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
    classes = "POST", f"/v1/models/{job['model_id']}/predict", csv(pa.table(points(150_000)))
    download = "GET", f"/v1/datasets/{table}/content?format=csv", None
    texts, of_texts = text_loads(service)
    return (small, texts), {
        "classes": [(*classes, {})],
        "submissions": [("POST", "/v1/jobs", json.dumps(one), {}) for one in heavy_jobs(service, rng)],
        "slow": [(*classes, SLOW), *2 * [(*download, SLOW)], *2 * [(*download, {})]],
        "texts": of_texts,
        "downloads": [("GET", f"/v1/datasets/{table}/content?format={one}", None, {}) for one in formats],
        "bodies": 10 * [("POST", small, body, AS_PARQUET)],
        "wide": 2
        * [("POST", "/v1/datasets", csv(pa.table({f"x{n}": [1, 2, 3] for n in range(10_000)})), {})],
    }


def heavy_jobs(service, rng):
    def rows(count):
        return {"id": np.arange(count)} | {f"x{n}": rng.normal(size=count) for n in range(20)}

    def upload(columns):
        return service.upload(parquet(pa.table(columns)))

    labels = {"y": rng.integers(2, size=2000)}
    target = [upload(rows(500_000)), upload({"id": np.arange(2000)} | labels)]
    stacked = {"kind": "train", "source": upload(rows(2000) | labels), "target": target}
    survey = {f"c{n}": [f"v{value}" for value in rng.integers(200, size=50_000)] for n in range(5)}
    margins = {name: {f"v{value}": 100 + value for value in range(200)} for name in survey}
    raked = {"kind": "weights", "source": upload(survey), "margins": margins, "params": {"max_weight": 1.1}}
    return 16 * [stacked | {"label": "y", "id_column": "id"}] + 2 * [raked]


def text_loads(service):
    tables = {"source": service.upload(reviews(FILMS)), "target": service.upload(reviews(KITCHEN))}
    jobs = [service.run(kind="train", **tables, label="liked", method="source_only") for _ in range(8)]
    assert "text_not_embedded" not in str(service.report(jobs[0])["warnings"])
    paths = [f"/v1/models/{job['model_id']}/predict" for job in jobs]
    file = csv(pa.table({"review": [f"The kettle number {n} is really great" for n in range(3000)]}))
    return paths[0], 2 * [("POST", paths[0], file, {})] + [("POST", one, "review\nGood", {}) for one in paths]


def watch(url, pid, models, pipe):
    """In a process of its own, so that the load's threads do not slow the clock."""
    api, rows, seconds, peak = psutil.Process(pid), customers(2000), [[] for _ in range(5)], 0
    (small, texts), one_row = models, json.dumps({"rows": rows[:1]}).encode()
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as http:
        calls = [
            lambda: http.get("/health"),
            lambda: http.post(small, content=one_row),
            lambda: http.post(small, content=iter([one_row])),
            lambda: http.post(texts, content="review\nA lovely kettle"),
        ]
        for call in calls:
            call()  # Loads the model.
        pipe.send("ready")
        while not pipe.poll(0.02):
            larger = [lambda: http.post(small, json={"rows": rows})] * (len(seconds[0]) % 20 == 0)
            for call, times in zip(calls + larger, seconds, strict=False):
                started = time.perf_counter()
                call().raise_for_status()
                times.append(time.perf_counter() - started)
            peak = max(peak, api.memory_info().rss)
    pipe.send((peak, [1000 * max(times) for times in seconds]))


def measure(folder, models, requests):
    """On a fresh API, which has kept no memory from an earlier load."""
    with running_service(folder, "--no-worker") as service, ThreadPoolExecutor(len(requests)) as pool:

        def send(request):
            method, path, body, headers = request
            with service.http.stream(method, path, content=body, headers=headers) as response:
                if response.status_code == 503:
                    refused.append(path)
                    return send(request)
                assert response.is_success, response.read()
                if headers != SLOW:
                    return sum(map(len, response.iter_raw()))
                for _ in response.iter_raw(15_000):
                    if all(one.done() for one in quick):
                        break
                    time.sleep(0.1)
                return 0

        api, (ours, theirs) = psutil.Process(service.process.popen.pid), multiprocessing.Pipe()
        idle = api.memory_info().rss
        multiprocessing.Process(
            target=watch, args=(service.url, api.pid, models, theirs), daemon=True
        ).start()
        theirs.close()  # Or the watcher's end would go unnoticed.
        ours.recv()
        started = time.perf_counter()
        refused, quick = [], [gate := Future()]
        slow = [pool.submit(send, one) for one in requests if one[3] == SLOW]
        quick += [pool.submit(send, one) for one in requests if one[3] != SLOW]
        gate.set_result(0)
        sent = sum(one.result() for one in quick + slow)
        seconds = time.perf_counter() - started
        ours.send("stop")
        peak, slowest = ours.recv()
        for job in service.call("GET", "/v1/jobs?status=queued")["items"]:
            service.call("POST", f"/v1/jobs/{job['id']}/cancel")
    return [sent >> 20, seconds, len(refused), (peak - idle) >> 20, *slowest]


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
        with running_service(data, text_encoder=DEFAULT) as first:
            probed, loads = prepare(first)
        loads["all"] = [request for requests in loads.values() for request in requests]
        print_table(
            ["Load", "Sent, MB", "Seconds", "503s", "Added, MB", "Slowest `/health`, ms", *PROBES],
            (
                [LOADS.get(name, "All at once"), *measure(data, probed, loads[name])]
                for name in names
                if name in loads
            ),
        )
        if "waiting" in names:
            waiting(data)
