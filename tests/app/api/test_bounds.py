"""Large, slow and compressed requests take a bounded share of the service."""

import asyncio
import gzip
import json
import re
import threading

import httpx
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from steelyard.app.api import streaming, watchers
from steelyard.app.api.memory import MemoryBudget
from steelyard.app.settings import machine_bytes
from steelyard.app.store import jobs
from tests.service import wait_until
from tests.tables import customers, quick_job

CLASSES = 200
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def model(service):
    rows = [{"x": n % CLASSES + n / 9999, "kind": f"k{n % CLASSES}"} for n in range(3 * CLASSES)]
    dataset = service.upload(rows)
    fields = {"label": "kind", "method": "source_only", "learner": "tree"}
    return service.run(kind="train", source=dataset, target=dataset, **fields)["model_id"]


def xs(count):
    return pd.DataFrame({"x": np.arange(count) % CLASSES + 0.01}).to_csv(index=False).encode()


def held(service):
    return float(
        re.search(r"^steelyard_request_memory_bytes (.*)", service.http.get("/metrics").text, re.M)[1]
    )


def test_a_streamed_answer_is_whole(service, model):
    response = service.http.post(f"/v1/models/{model}/predict", content=xs(30 * CLASSES))
    assert "content-length" not in response.headers
    few = service.call("POST", f"/v1/models/{model}/predict", content=xs(CLASSES))
    assert response.json() == {
        key: values if key == "classes" else 30 * values for key, values in few.items()
    }


def test_a_caller_who_leaves_frees_the_memory(service, model):
    with service.http.stream("POST", f"/v1/models/{model}/predict", content=xs(500_000)):
        assert held(service) > 0
        assert service.predict(model, [{"x": 3}])["predictions"]
    wait_until(lambda: held(service) == 0)
    assert not service.process.events("Exception in ASGI application\n")


def test_a_caller_who_stops_reading_is_dropped(monkeypatch):
    async def scenario():
        async def stuck(*_):
            await asyncio.Event().wait()

        async def send(message):
            if message.get("body"):
                await stuck()

        budget, stack = MemoryBudget(1200), streaming.AsyncExitStack()
        run = await stack.enter_async_context(budget.admit("download", 100))
        with pytest.raises(TimeoutError):
            await streaming._Streamed(bytearray(1), iter([]), run, stack, "text/csv", None)({}, stuck, send)
        return budget.held

    monkeypatch.setattr(streaming, "STALL_SECONDS", 0.01)
    assert asyncio.run(scenario()) == 0


def test_work_waits_only_for_its_like():
    async def scenario():
        budget, started, done = MemoryBudget(1600), [], asyncio.Event()

        async def work(purpose, cost):
            async with budget.admit(purpose, cost):
                started.append((purpose, cost))
                await done.wait()

        asked = [("upload", 9999), ("upload", 200), ("upload", 10), ("prediction", 200), ("prediction", 101)]
        tasks = [asyncio.create_task(work(*one)) for one in asked]
        await asyncio.sleep(0)
        assert started == [("upload", 9999), ("upload", 10), ("prediction", 200)]
        tasks[1].cancel()
        done.set()
        await asyncio.wait(tasks)
        assert (started[3:], budget.held) == ([("prediction", 101)], 0)

    asyncio.run(scenario())


def test_many_who_wait_share_one_query(monkeypatch):
    answers = [{"job"}, {"job"}, set()]
    monkeypatch.setattr(jobs, "unfinished_ids", lambda _: answers.pop(0))

    async def scenario():
        endings = watchers.Endings(None, lambda: False)
        await asyncio.gather(*(endings.wait("job", 600) for _ in range(500)))

    asyncio.run(scenario())
    assert answers == []


def test_a_silent_database_holds_one_thread(monkeypatch):
    monkeypatch.setattr(watchers, "PROBE_SECONDS", 0.01)
    thawed, asked = threading.Event(), []

    async def scenario():
        probe = watchers.Probe(lambda: asked.append(1) or thawed.wait())
        for _ in range(3):
            with pytest.raises(sa.exc.TimeoutError):
                await probe()
        thawed.set()

    asyncio.run(scenario())
    assert len(asked) <= 1


def test_compressed_bodies_keep_the_limits(service, model):
    tensors = json.dumps({"inputs": [{"name": "x", "shape": [1], "datatype": "FP64", "data": [3]}]}).encode()
    path = f"/v2/models/{model}/infer"
    assert service.call("POST", path, content=gzip.compress(tensors), headers=GZIP) == service.call(
        "POST", path, content=tensors
    )
    stored = json.dumps({"dataset": service.upload(xs(2))}).encode()
    answer = service.call("POST", f"/v1/models/{model}/predict", content=gzip.compress(stored), headers=GZIP)
    assert len(answer["predictions"]) == 2
    for route, body, headers, status in [
        ("/v1/jobs", gzip.compress(b" " * 9_000_000), GZIP, 413),
        ("/v1/datasets", gzip.compress(xs(9))[:-9], GZIP, 422),
        ("/v1/datasets", xs(9), GZIP, 422),
        ("/v1/datasets", xs(9), {"Content-Encoding": "br"}, 415),
    ]:
        # A connection of its own, since the service closes one whose body it has not read.
        assert httpx.post(service.url + route, content=body, headers=headers).status_code == status


def test_a_huge_answer_in_tensors_is_refused(service, model):
    body = {"inputs": [{"name": "x", "shape": [90_000], "datatype": "FP64", "data": [1] * 90_000}]}
    assert service.http.post(f"/v2/models/{model}/infer", json=body).json()["code"] == "limit_exceeded"


def test_a_containers_cap_is_the_machines_memory(tmp_path):
    (tmp_path / "pod/box").mkdir(parents=True)
    for name, text in {
        "own": "0::/pod/box",
        "pod/memory.max": "5000000",
        "pod/box/memory.max": "max",
    }.items():
        (tmp_path / name).write_text(f"{text}\n")
    assert machine_bytes(tmp_path, tmp_path / "own") == 5_000_000


@pytest.mark.parametrize("count", [3, 5000])
def test_rows_in_chunks_are_answered_as_those_sent_whole(service, count):
    path = f"/v1/models/{service.run(**quick_job(service))['model_id']}/predict"
    body = json.dumps({"rows": customers(count)}).encode()
    chunks = (body[at : at + 9000] for at in range(0, len(body), 9000))
    assert service.call("POST", path, content=chunks) == service.call("POST", path, content=body)
