"""Results in parts, and in a folder of the user's."""

import io
import re

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import steelyard
from steelyard.app.jobs import child
from steelyard.app.jobs.specs import weights
from steelyard.app.jobs.specs.request import JOB_REQUEST
from steelyard.app.store import downloads, jobs, resources
from steelyard.app.store.contents import StoredInputs, pack_dataset
from steelyard.app.store.migrate import opened
from steelyard.core.align import aligned, sampling
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.references.urls import ANY_URL
from steelyard.core.tasks import every_row
from tests.service import Process, running_service, wait_until
from tests.tables import quick_job


def customers(count, shift=0.0):
    rng = np.random.default_rng(count)
    numbers = {"age": rng.normal(40 + shift, 9, count), "spend": rng.normal(50, 9, count)}
    return pa.table(numbers | {"plan": rng.choice(["basic", "plus"], count), "number": np.arange(count)})


def names_in(files, path):
    return sorted(one.base_name for one in files.get_file_info(fs.FileSelector(path, allow_not_found=True)))


def whole_result(files, path):
    success, *names = names_in(files, path)
    assert success == "_SUCCESS" and all(re.fullmatch(r"part-\d{5}-\w+\.parquet", name) for name in names)
    return pa.concat_tables(pq.read_table(f"{path}/{name}", filesystem=files) for name in names)


def test_nothing_is_written_by_default(service, tmp_path):
    body = quick_job(service) | {"kind": "weights", "method": "auto", "output": f"{tmp_path.as_uri()}/new"}
    answer = service.http.post("/v1/jobs", json=body)
    assert (answer.status_code, answer.json()["code"]) == (422, "url_not_allowed")
    assert "STEELYARD_OUTPUT_URLS" in answer.text and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_every_row_comes_out_once_though_a_worker_dies_and_the_store_stops(tmp_path, seaweed, database_url):
    files = seaweed.files if seaweed else fs.LocalFileSystem()
    root = seaweed.new_bucket() if seaweed else str(tmp_path / "results")
    url, rows = f"{'s3' if seaweed else 'file'}://{root}", customers(20_000)
    settings = {"output_urls": url, "database_url": database_url, "worker_timeout": 1, "slots": 1}
    with (
        running_service(tmp_path, "--no-worker", **settings) as service,
        steelyard.Client(service.url) as client,
    ):
        worker = Process(tmp_path, "worker", **settings)
        try:
            model = service.run(**quick_job(service))["model_id"]
            asked = {"id_column": "number", "explain": 1, "where": {"plan": "plus"}}
            job = client.submit("predict", model=model, dataset=rows, output=f"{url}/a", **asked)
            wait_until(lambda: any(one.startswith("part") for one in names_in(files, f"{root}/a")))
            worker.popen.kill()
            assert "_SUCCESS" not in names_in(files, f"{root}/a")
            if seaweed:
                seaweed.stop()
            worker.stop()
            worker = Process(tmp_path, "worker", **settings)
            if seaweed:
                worker.wait_for("waiting for the store")
                seaweed.start()
            job = client.wait(job, progress=False)
            expected = client.predict(model, client.upload(rows), **asked)
            found = whole_result(files, f"{root}/a")
            assert (found["number"].to_pylist(), job.dataset_id) == (expected.ids, None)
            assert found["prediction"].to_pylist() == expected.predictions
            details = {"model": model, "rows": len(found), "parts": 4, "output": f"{url}/a"}
            assert client.report(job)["details"] == details

            for output, code in [(f"{url}/a", "output_exists"), (f"{url}/a/../../b", "url_not_allowed")]:
                body = {
                    "kind": "predict",
                    "model": model,
                    "dataset": job.request["dataset"],
                    "output": output,
                }
                if not (seaweed and ".." in output):  # No step leads out of a bucket.
                    assert service.http.post("/v1/jobs", json=body).json()["code"] == code
            client.predict_into(model, rows[:50], f"{url}/b", threshold=0.01)
            rare = client.predict(model, rows[:50], threshold=0.01).predictions
            assert whole_result(files, f"{root}/b")["prediction"].to_pylist() == rare
            job = client.weigh(
                rows[:500], customers(200, 3), ignore=["number"], output=f"{url}/w", progress=False
            )
            assert whole_result(files, f"{root}/w")["weight"].to_pylist() == client.weights(job).weights
        finally:
            worker.stop()


def run_with_parts(database, request):
    """As workers would, but the last in the queue first."""
    spec, queue, kinds = JOB_REQUEST.validate_python(request), [], []

    def enqueue(_, job_id):
        queue.append(job_id)

    def as_requests(parts):
        return orjson.loads(orjson.dumps([one.model_dump(mode="json", exclude_unset=True) for one in parts]))

    def further(_):
        return as_requests(spec.further_parts(StoredInputs(database, job_id).parts()))

    job_id = jobs.add(
        database, request, [], None, 9, enqueue, as_requests(spec.parts(StoredInputs(database)))
    )
    while queue:
        kinds.append((attempt := jobs.claim(database, queue.pop())).request["kind"])
        result, packed = child._run(database, attempt, io.BytesIO())
        jobs.publish(database, attempt, orjson.dumps(result.report), packed, 0)
        jobs.follow_parts(database, job_id, enqueue, further)
    return jobs.get(database, job_id), kinds


@pytest.mark.parametrize("has_output", [False, True])
def test_weights_in_rounds_of_parts_are_those_of_one_process(tmp_path, monkeypatch, has_output):
    monkeypatch.setattr(sampling, "MOST_ROWS", 2000)
    monkeypatch.setattr(every_row, "part_count", lambda _: 2)
    for module in (aligned, weights):
        monkeypatch.setattr(module, "FEWEST_ROWS", 0)
    first, second, target = customers(9000), customers(4000), customers(500, 3)
    second = second.set_column(3, "number", pa.array([f"n{at}" for at in range(4000)]))
    fields = {"method": "classifier", "id_column": "number", "features": ["age", "spend"]}
    where = {"where": {"plan": "plus"}}
    own = {"output": tmp_path / "own"} if has_output else {}
    expected = steelyard.weigh([{"dataset": first} | where, second], target, **fields, **own)
    with opened(f"sqlite:///{tmp_path}/db", output_urls=ANY_URL) as database:
        with database.write() as connection:
            ids = [
                resources.add(connection, pack_dataset(as_table(one), io.BytesIO()))
                for one in (first, second, target)
            ]
        fields |= {"output": (tmp_path / "out").as_uri()} if has_output else {}
        sides = {"source": [{"dataset": ids[0]} | where, ids[1]], "target": ids[2]}
        job, kinds = run_with_parts(database, {"kind": "weights"} | sides | fields)
        assert kinds == ["fit_part", *["weigh_part"] * 4, *["scale_part"] * 4 * has_output, "weights"]
        assert not resources.page(database, "part", None, 9)["items"]

        def page(*rows):
            return orjson.loads(b"".join(downloads.weights(database, job["weights_id"], "json", *rows)))

        whole = page()
        assert whole["row_ids"] == expected.row_ids and whole["row_ids"][-1] == "n3999"
        assert whole["weights"] == pytest.approx(
            expected.weights
        ) and expected.weights.mean() == pytest.approx(1)
        for start, limit in [(0, 3), (2000, 5000), (expected.rows - 1, 5), (10**6, 1)]:
            assert page(start, limit)["weights"] == whole["weights"][start : start + limit]
    if has_output:
        assert whole_result(fs.LocalFileSystem(), f"{tmp_path}/out")["weight"].to_pylist() == whole["weights"]
        assert ds.dataset(tmp_path / "own").count_rows() == len(whole["weights"])
