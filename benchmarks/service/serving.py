"""One-row predictions beside MLServer, `auto` beside a linear model, and bulk scoring.

Needs `wrk`. It takes about two minutes, or one with `--short`.
"""

import contextlib
import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import steelyard
from benchmarks.common import HERE, parquet, peer_python, print_table, timed
from benchmarks.shapes import draw
from steelyard.core.tables.read import read_table
from tests.service import running_service, wait_until
from tests.tables import endless_job

COLUMNS = [f"x{index}" for index in range(20)]
SECONDS = (1, 3) if "--short" in sys.argv else (2, 8)
"""Of warm-up, and of measuring."""
PARQUET = {"Accept": "application/vnd.apache.parquet"}


def numbers(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, len(COLUMNS)))
    return X, (X[:, 0] * X[:, 1] + X[:, 2:6].sum(axis=1) + rng.normal(size=count) > 0).astype(int)


def as_file(X, **more):
    return parquet(pa.table({**dict(zip(COLUMNS, X.T, strict=True)), **more}))


def load(url, body, folder):
    """Requests a second and the 99th percentile in ms, from 16 connections."""
    script = Path(folder, "post.lua")
    header = 'wrk.headers["Content-Type"] = "application/json"'
    script.write_text(f'wrk.method = "POST"\n{header}\nwrk.body = [==[{json.dumps(body)}]==]\n')
    for seconds in SECONDS:
        command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--latency", "-s", script, url]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in output, output
    slowest, unit = re.search(r"99%\s+([\d.]+)(\w+)", output).groups()
    rate = round(float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1]))
    return rate, float(slowest) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]


@contextlib.contextmanager
def mlserver(folder, X, y):
    python = peer_python("mlserver")
    np.savez(folder / "data.npz", X=X, y=y)
    subprocess.run([python, HERE / "peers" / "mlserver_models.py", folder], check=True)
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = dict(
            zip(("http_port", "grpc_port", "metrics_port"), (p.getsockname()[1] for p in probes), strict=True)
        )
    # No worker pool and no access log: its quickest settings in one process.
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    (folder / "settings.json").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{ports['http_port']}/v2/models"

    def ready():
        with contextlib.suppress(httpx.TransportError):
            return all(httpx.get(f"{url}/{name}/ready").is_success for name in ("linear", "gbm"))

    command = [python.with_name("mlserver"), "start", folder]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(ready)
            yield url
        finally:
            process.terminate()


@contextlib.contextmanager
def repeating(call):
    stop = threading.Event()

    def loop():
        while not stop.is_set():
            call()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def bulk(service, name, model_id, file):
    """Seconds through HTTP, for the predictor alone on the encoded matrix, and for reading the file."""
    with steelyard.Client(service.url) as client:
        model = steelyard.load_model(client.download(model_id, file.with_name("model.steelyard")))
    matrix, content = model.encoder.transform(read_table(file)), file.read_bytes()
    path = f"/v1/models/{model_id}/predict"
    whole, _ = timed(lambda: service.http.post(path, content=content, headers=PARQUET).raise_for_status(), 7)
    stored = {"dataset": service.upload(file)}
    kept, _ = timed(lambda: service.http.post(path, json=stored, headers=PARQUET).raise_for_status(), 7)
    bare, _ = timed(lambda: model.predictor.predict(matrix), 7)
    reading, _ = timed(lambda: pq.read_table(file), 7)
    return [name, whole, kept, bare, reading, whole / (bare + reading)]


def auto_beside_linear(service, folder, measure, shape, count):
    """With `count` source rows, and 450 target rows of which 100 have labels."""
    source, target = (
        service.upload(parquet(draw(shape, *sizes).drop_columns("value")))
        for sizes in ((count, count, 0, 1), (450, 100, 1, 2))
    )
    fresh, file = draw(shape, 100_000, 0, 1, 3).drop_columns(["class", "value"]), folder / "mixed.parquet"
    file.write_bytes(parquet(fresh))
    rows = []
    for name, method in (("linear", {"method": "pooled", "learner": "linear"}), ("auto", {})):
        model_id = service.run(kind="train", source=source, target=target, label="class", **method)[
            "model_id"
        ]
        seconds = bulk(service, name, model_id, file)[1:3]
        one = measure(model_id, fresh.slice(0, 1).to_pylist()[0])[0]
        rows.append([name, one, *(round(fresh.num_rows / each) for each in seconds)])
    ratios = [
        "auto / linear",
        *(auto / linear for linear, auto in zip(rows[0][1:], rows[1][1:], strict=True)),
    ]
    header = [shape, "one-row requests/s", "rows/s of a file", "rows/s of a stored data set"]
    print_table(header, [*rows, ratios])


def main(folder):
    X, y = numbers(5000, seed=0)
    tensor = {"name": "x", "shape": [1, len(COLUMNS)], "datatype": "FP64", "data": X[0].tolist()}
    with mlserver(folder, X, y) as url:
        body = {"inputs": [tensor], "outputs": [{"name": "predict_proba"}]}
        theirs = {name: load(f"{url}/{name}/infer", body, folder) for name in ("linear", "gbm")}

    with running_service(folder) as service:
        data = service.upload(as_file(X, y=y))
        train = {"kind": "train", "source": data, "target": data, "label": "y", "method": "source_only"}
        models = {name: service.run(**train, learner=name)["model_id"] for name in theirs}
        row = dict(zip(COLUMNS, X[0].tolist(), strict=True))

        def measure(model_id, row):
            return load(f"{service.url}/v1/models/{model_id}/predict", {"rows": [row]}, folder)

        ours = {name: measure(models[name], row) for name in models}
        header = ["model", "requests/s", "p99, ms", "MLServer, requests/s", "MLServer p99, ms", "ratio"]
        print_table(header, [[n, *ours[n], *theirs[n], ours[n][0] / theirs[n][0]] for n in models])

        for shape, count in ("mixed", 1000), ("400 shops", 5000), ("categories", 20_000):
            auto_beside_linear(service, folder, measure, shape, count)

        job = service.submit(**endless_job(service))
        rows = [["linear, while a job trains", *measure(models["linear"], row)]]
        assert service.wait(job, 0)["status"] == "running"
        service.call("POST", f"/v1/jobs/{job['id']}/cancel")
        batch = as_file(numbers(100_000, seed=1)[0])
        with repeating(lambda: service.http.post(f"/v1/models/{models['gbm']}/predict", content=batch)):
            rows.append(["linear, beside 100,000-row batches", *measure(models["linear"], row)])
        print_table(header[:3], rows)

        file = folder / "batch.parquet"
        file.write_bytes(batch)
        header = ["100,000 rows", "HTTP, s", "stored data set, s", "bare predictor, s", "reading, s", "ratio"]
        print_table(header, [bulk(service, name, models[name], file) for name in models])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
