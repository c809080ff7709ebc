"""Data sets by reference in a real service, its client and the commands."""

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import steelyard
from tests.service import running_service

QUICK = {"label": "y", "method": "pooled"}


def write(place, filesystem=None):
    x = np.random.default_rng(0).normal(size=300)
    table = pa.table({"x": x, "y": np.where(x > 0, "up", "down"), "year": 2022 + np.arange(300) // 100})
    options = {"partitioning": ["year"], "partitioning_flavor": "hive", "filesystem": filesystem}
    ds.write_dataset(table, place, format="parquet", preserve_order=True, **options)
    return table


@pytest.fixture(scope="module")
def opened(tmp_path_factory, seaweed, postgres):
    """A service, and the places that it may read."""
    urls = {"file": tmp_path_factory.mktemp("tables").as_uri()}
    urls |= {"s3": f"s3://{seaweed.new_bucket()}"} if seaweed else {}
    urls |= {"postgresql": postgres.new_database()} if postgres else {}
    with running_service(tmp_path_factory.mktemp("service"), data_urls=" ".join(urls.values())) as service:
        yield service, urls


def test_nothing_is_read_by_default(service, tmp_path):
    write(tmp_path)
    answer = service.http.post("/v1/datasets", json={"url": tmp_path.as_uri()})
    assert (answer.status_code, answer.json()["code"]) == (422, "url_not_allowed")
    answer = service.http.post(
        "/v1/datasets", json={"url": "postgresql://me:hush@127.0.0.1/db", "table": "t"}
    )
    assert answer.status_code == 422 and "hush" not in answer.text + service.process.log()


@pytest.mark.parametrize("scheme", ["file", "s3"])
def test_files(opened, seaweed, scheme):
    service, urls = opened
    if scheme not in urls:
        pytest.skip("needs TEST_SEAWEED_BIN")
    url, files = f"{urls[scheme]}/orders", seaweed.files if scheme == "s3" else pa.fs.LocalFileSystem()
    table = write(path := url.partition("://")[2], files)
    with steelyard.Client(service.url) as client:
        dataset = client.register(url)
        assert (dataset.rows, dataset.name, len(dataset.columns)) == (300, "orders", 3)
        assert service.call("GET", f"/v1/datasets/{dataset.id}")["url"] == url
        assert service.call("GET", f"/v1/datasets/{dataset.id}/content")["rows"] == table.to_pylist()
        sides = [{"dataset": dataset, "where": {"year": years}} for years in ([2022, 2023], 2024)]
        job = client.train(*sides, progress=False, **QUICK)
        expected = client.predict(job, table).predictions
        assert client.predict(job, url, where={"year": 2024}).predictions == expected[200:]
        done = client.run("predict", model=job, dataset=dataset, progress=False)
        rows = service.call("GET", f"/v1/datasets/{done.dataset_id}/content")["rows"]
        assert [row["prediction"] for row in rows] == expected

        files.delete_file(f"{path}/year=2024/part-0.parquet")
        failed = service.wait(service.submit(kind="predict", model=job.model_id, dataset=dataset.id))
        assert failed["error"]["code"] == "dataset_changed" and "year=2024" in failed["error"]["message"]
        client.delete(dataset)
        assert client.register(url).rows == 200


def test_each_job_reads_a_database_as_it_then_is(opened):
    service, urls = opened
    if "postgresql" not in urls:
        pytest.skip("needs TEST_POSTGRES_BIN")
    with (
        psycopg.connect(urls["postgresql"], autocommit=True) as link,
        steelyard.Client(service.url) as client,
    ):
        link.execute(
            "CREATE TABLE t AS SELECT sin(n) x, sin(n) > 0 y, n % 2 odd FROM generate_series(1, 200) n"
        )
        dataset = client.register(urls["postgresql"], "t")
        sides = [{"dataset": dataset, "where": {"odd": odd}} for odd in (0, 1)]
        job = client.train(*sides, progress=False, **QUICK)
        link.execute("INSERT INTO t VALUES (0.5, NULL, 1)")
        done = client.run("predict", model=job, dataset=dataset, progress=False)
        assert (dataset.rows, client.dataset(done.dataset_id).rows) == (200, 201)
