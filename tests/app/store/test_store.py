import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from steelyard.app.errors import StartupError
from steelyard.app.store import chunks, jobs, resources
from steelyard.app.store.database import Database
from steelyard.app.store.migrate import migrate
from steelyard.app.store.resources import Packed
from steelyard.app.store.schema import metadata


@pytest.fixture
def empty(database_url, tmp_path):
    database = Database(database_url or f"sqlite:///{tmp_path}/test.db")
    yield database
    database.engine.dispose()


@pytest.fixture
def database(empty):
    migrate(empty)
    return empty


def model(content=b"content"):
    return Packed("model", {}, {"content": io.BytesIO(content)})


def store(database, packed):
    with database.write() as connection:
        return resources.add(connection, packed)


def add_job(database, key=None):
    return jobs.add(database, {"kind": "train"}, [], key, 100, lambda *_: None)


def test_migrations_give_the_declared_schema(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_schema_is_refused(database):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = 'later'"))
    with pytest.raises(StartupError, match="newer release"):
        migrate(database)


@given(
    st.binary(min_size=1, max_size=40),
    st.lists(st.tuples(st.integers(0, 45), st.integers(0, 45)), max_size=4),
)
def test_chunks_read_like_a_file(database, monkeypatch, content, reads):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 7)
    reader = chunks.PartReader(database, store(database, model(content)), "content")
    assert b"".join(reader.pieces()) == content
    for start, size in reads:
        reader.seek(start)
        assert reader.read(size) == content[start : start + size]


def test_only_the_latest_attempt_publishes_and_only_once(database):
    job_id = add_job(database)
    stale, latest = jobs.claim(database, job_id), jobs.claim(database, job_id)
    jobs.publish(database, stale, b"stale", [model()], 1)
    jobs.fail(database, stale, "job_crashed", "")
    assert jobs.get(database, job_id)["status"] == "running"
    for report in (b"first", b"second"):
        jobs.publish(database, latest, report, [model()], 1)
    assert jobs.report(database, job_id) == b"first"
    assert len(resources.page(database, "model", None, 10)["items"]) == 1
    assert jobs.claim(database, job_id) is None


def test_a_cancelled_job_publishes_nothing(database):
    attempt = jobs.claim(database, add_job(database))
    jobs.cancel(database, attempt.job_id)
    jobs.publish(database, attempt, b"{}", [model()], 1)
    assert jobs.get(database, attempt.job_id)["status"] == "cancelled"
    assert resources.page(database, "model", None, 10)["items"] == []


def test_racing_submissions_with_one_key_make_one_job(database):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: add_job(database, "key"), range(8)))) == 1


def test_deleting_frees_the_space(database):
    model_id = store(database, model(bytes(20 << 20)))
    resources.delete(database, "model", model_id)
    assert database.first(sa.text("SELECT count(*) FROM chunks"))[0] == 0
    if database.is_sqlite:
        assert Path(database.url.database).stat().st_size < 1 << 20
