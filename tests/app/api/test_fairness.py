"""No caller waits on another's link or on another's bulk work. Work is held open, so nothing is timed."""

import asyncio
import gzip
import io
import json
import threading
from contextlib import AsyncExitStack
from types import SimpleNamespace

import httpx
import pytest

import steelyard
from steelyard.app.api import backlog, factory, streaming
from steelyard.app.api.memory import MemoryBudget
from steelyard.app.api.routes import jobs as job_routes
from steelyard.app.client.connection import Connection
from steelyard.app.settings import Settings
from steelyard.app.store import resources
from steelyard.app.store.contents import Result, model_file, pack_dataset, pack_result
from steelyard.app.store.migrate import opened
from steelyard.app.uses import Predict
from steelyard.core.tables.formats.json_rows import table_from_rows
from steelyard.core.tables.options import Limits, ReadOptions
from tests.tables import customers

PIECES = [bytes([number]) * 300_000 for number in range(5)]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


async def slow_answer(budget, pieces):
    """The task that sends it, the event that lets its caller read, and what the caller has read."""
    stack, may_read, got = AsyncExitStack(), asyncio.Event(), []

    async def send(message):
        await may_read.wait()
        got.append(message.get("body", b""))

    run = await stack.enter_async_context(budget.admit("download", 9999))
    answer = streaming._Streamed(bytearray(b"head"), pieces, run, stack, "text/csv", None)
    return asyncio.create_task(answer({}, asyncio.Event().wait, send)), may_read, got


@pytest.mark.parametrize("has_room", [True, False])
def test_an_unread_answer_waits_on_disk_if_there_is_room(has_room, monkeypatch):
    monkeypatch.setattr(backlog, "SPARED_BYTES", 0 if has_room else 2**70)

    async def scenario():
        budget, pieces = MemoryBudget(1600, 60 if has_room else 0.05), iter(PIECES)
        sending, may_read, got = await slow_answer(budget, pieces)
        try:
            async with budget.admit("download", 9999):
                was_served = True
        except steelyard.SteelyardError:
            was_served = False
        assert (was_served, got, pieces.__length_hint__()) == (has_room, [], 0 if has_room else len(PIECES))
        may_read.set()
        await sending
        assert (b"".join(got), budget.held) == (b"".join([b"head", *PIECES]), 0)

    asyncio.run(scenario())


def test_a_fault_in_a_long_answer_leaves_it_unfinished():
    async def scenario():
        sending, may_read, _ = await slow_answer(
            budget := MemoryBudget(1600), (b"a" * (1 // n) for n in (1, 0))
        )
        may_read.set()
        with pytest.raises(ZeroDivisionError):
            await sending
        assert budget.held == 0

    asyncio.run(scenario())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("fair"), customers(3000)
    model = steelyard.train(rows[:100], rows[100:150], label="churn", method="source_only")
    with opened(f"sqlite:///{folder}/test.db") as database, (folder / "scratch").open("w+b") as scratch:
        table = pack_dataset(table_from_rows(rows, ReadOptions(), Limits()), scratch)
        with database.write() as connection:
            ids = [
                resources.add(connection, one) for one in (table, *pack_result(Result({}, model=model), None))
            ]
        yield database, *ids


def api(database, **settings):
    app = factory.create_app(Settings(**settings), database, None, threading.Event())
    return app.state.context, httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://localhost"
    )


def test_one_row_in_any_form_passes_bulk_work_that_holds_every_thread(stored, monkeypatch):
    (database, _, model), started, may_end, predict = stored, [], threading.Event(), Predict.predict

    def held(use, rows):
        if getattr(rows, "rows", None) != 1 and rows != [ROW]:
            started.append(1)
            may_end.wait(90)
        return predict(use, rows)

    async def chunks(body):
        yield json.dumps(body).encode()

    ROW, csv = {"age": 30, "spend": 40, "plan": "plus"}, b"age,spend,plan\n30,40,plus\n"
    tensors = [{"name": name, "shape": [1], "datatype": "BYTES", "data": [ROW[name]]} for name in ROW]
    path = f"/v1/models/{model}/predict"

    async def scenario():
        _, http = api(database)
        bulk = 2 * [{"content": csv + b"1,2,plus\n" * 50}] + factory.QUICK_THREADS * [
            {"json": {"rows": 50 * [ROW]}}
        ]
        others = asyncio.gather(*(http.post(path, **one) for one in bulk))
        try:
            await until(lambda: len(started) == len(bulk))
            async with asyncio.timeout(60):
                answers = [
                    await http.post(path, json={"rows": [ROW]}),
                    await http.post(path, content=chunks({"rows": [ROW]})),
                    await http.post(path, content=csv),
                    await http.post(path, content=gzip.compress(csv), headers={"Content-Encoding": "gzip"}),
                    await http.post(path, files={"file": csv}),
                    await http.post(f"/v2/models/{model}/infer", content=chunks({"inputs": tensors})),
                ]
        finally:
            may_end.set()
        assert {one.status_code for one in [*answers, *await others]} == {200}
        assert len({one.text for one in answers[:-1]}) == 1

    monkeypatch.setattr(Predict, "predict", held)
    asyncio.run(scenario())


def test_submissions_wait_for_memory_and_are_told_when_it_is_too_long(stored, monkeypatch):
    (database, table, _), checked, may_end = stored, [], threading.Event()

    def held(*_):
        checked.append(1)
        may_end.wait(90)
        raise steelyard.InputError("Checked.")

    async def scenario():
        context, http = api(database, request_memory_mb=8, request_wait=0.05)
        body = {"kind": "train", "source": table, "target": table, "label": "churn"}
        first = asyncio.create_task(http.post("/v1/jobs", json=body))
        try:
            await until(lambda: checked)
            refused = await asyncio.gather(*(http.post("/v1/jobs", json=body) for _ in range(3)))
            assert (await http.get(f"/v1/datasets/{table}/content")).is_success
        finally:
            may_end.set()
        said = {(one.status_code, one.json()["code"], one.headers["retry-after"]) for one in refused}
        assert (said, (await first).status_code) == ({(503, "busy", "2")}, 422)
        assert (len(checked), context.memory.held) == (1, 0)

    monkeypatch.setattr(job_routes, "submit", held)
    asyncio.run(scenario())


def test_the_client_sends_a_file_again_after_waiting_in_vain(tmp_path):
    seen = []

    def handle_request(request):
        seen.append(b"".join(request.stream))
        busy = httpx.Response(503, json={"code": "busy", "detail": ""}, headers={"Retry-After": "0"})
        return busy if len(seen) % 2 else httpx.Response(200, json={})

    connection = Connection("http://localhost", None, None, 60)
    connection._http._transport = SimpleNamespace(handle_request=handle_request)
    (tmp_path / "rows").write_bytes(b"rows")
    with (tmp_path / "rows").open("rb") as file:
        assert connection.call("POST", "/v1/datasets", content=file) == {}
    with pytest.raises(steelyard.SteelyardError):
        connection.call("POST", "/v1/datasets", content=iter([b"piped"]))
    assert seen == [b"rows", b"rows", b"piped"]


def test_files_of_texts_leave_the_threads_of_small_requests_free(stored, monkeypatch):
    (database, _, model), started, may_end, predict = stored, [], threading.Event(), Predict.predict
    with database.write() as connection:
        file = {"content": io.BytesIO(model_file(database, model))}
        texts = resources.add(connection, resources.Packed("model", {}, file, attachments={"encoder": b"a"}))

    def held(use, rows):
        if rows.rows > 100:
            started.append(1)
            may_end.wait(90)
        return predict(use, rows)

    async def scenario():
        def ask(name, count):
            return http.post(
                f"/v1/models/{name}/predict", content=b"age,spend,plan\n" + b"1,2,plus\n" * count
            )

        _, http = api(database)
        others = asyncio.gather(ask(texts, 3000), ask(texts, 3000))
        try:
            await until(lambda: len(started) == 2)
            assert (await asyncio.wait_for(ask(model, 100), 60)).is_success
        finally:
            may_end.set()
        assert all(one.is_success for one in await others)

    monkeypatch.setattr(Predict, "predict", held)
    asyncio.run(scenario())
