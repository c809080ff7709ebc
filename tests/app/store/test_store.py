import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from steelyard.app.api.routes.jobs import submit
from steelyard.app.errors import StartupError
from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.settings import Settings
from steelyard.app.store import chunks, jobs, resources, space
from steelyard.app.store.database import Database, is_disk_full
from steelyard.app.store.migrate import migrate, opened
from steelyard.app.store.resources import Packed
from steelyard.app.store.schema import metadata
from steelyard.core.errors import InputError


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
    return jobs.add(database, {"kind": "predict"}, [], key, 100, lambda *_: None)


def test_migrations_give_the_declared_schema(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_second_schema_is_filled_from_the_first(empty, monkeypatch):
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "1"))
        migrate(empty)
    with empty.write() as connection:
        for statement in (
            """INSERT INTO resources VALUES ('d', 'dataset', NULL, 1, '{"rows": 3, "columns": [1, 2]}')""",
            "INSERT INTO resources VALUES ('m', 'model', NULL, 1, '{}')",
            "INSERT INTO aliases VALUES ('live', 'm')",
        ):
            connection.exec_driver_sql(statement)
    migrate(empty)
    assert empty.rows(sa.text("SELECT step, name, model_id FROM alias_history")) == [(1, "live", "m")]
    [listed] = resources.page(empty, "dataset", None, 10)["items"]
    assert listed == {"id": "d", "job_id": None, "created_at": 1, "rows": 3, "column_count": 2}


@pytest.mark.parametrize("deleted_before", ["reading", "queueing"])
def test_a_submission_that_races_a_delete_is_the_requests_fault(database, deleted_before):
    model_id = store(database, model())

    class Racing(JobSpec):
        def input_ids(self):
            return [model_id]

        def check(self, inputs):
            resources.delete(database, "model", model_id)
            if deleted_before == "reading":
                chunks.PartReader(database, model_id, "content")

        def run(self, inputs):
            raise AssertionError

    service = SimpleNamespace(database=database, settings=Settings(), queue=SimpleNamespace(enqueue=None))
    with pytest.raises(InputError, match="just been deleted"):
        submit(service, Racing(), None)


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
    for report in (b'{"run":1}', b'{"run":2}'):
        jobs.publish(database, latest, report, [model()], 1)
    assert jobs.report(database, job_id) == b'{"run":1}'
    assert len(resources.page(database, "model", None, 10)["items"]) == 1
    assert jobs.claim(database, job_id) is None


def test_progress_never_falls_while_the_stage_moves_on(database):
    attempt, seen = jobs.claim(database, add_job(database)), []
    for progress, stage in [(0.4, "training"), (0, "waiting for the store"), (0.5, "training")]:
        jobs.advance(database, attempt, progress, stage)
        job = jobs.get(database, attempt.job_id)
        seen.append((job["progress"], job["stage"]))
    assert seen == [(0.4, "training"), (0.4, "waiting for the store"), (0.5, "training")]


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


def test_a_repeated_key_finds_its_twin_in_a_full_queue(database):
    first, again = (jobs.add(database, {}, [], "key", 1, lambda *_: None) for _ in range(2))
    assert first == again


def test_only_interruptions_use_up_a_jobs_tries(database):
    job_id = add_job(database)
    for _ in range(2 * jobs.MAX_INTERRUPTIONS):
        jobs.update(database, jobs.claim(database, job_id), status="queued")
    assert all(jobs.claim(database, job_id) for _ in range(1 + jobs.MAX_INTERRUPTIONS))
    assert jobs.claim(database, job_id) is None
    assert jobs.get(database, job_id)["error"]["code"] == "interrupted"


@pytest.mark.parametrize("outcome", ["succeeded", "failed", "cancelled"])
def test_a_job_follows_its_parts_and_leaves_none_behind(database, outcome):
    queued = []

    def enqueue(_, job_id):
        queued.append(job_id)

    job_id = jobs.add(database, {}, [], None, 1, enqueue, [{}, {}])
    first, second = (jobs.claim(database, part) for part in queued)
    jobs.publish(database, first, b"{}", [Packed("dataset", {}, {"content": io.BytesIO(b"rows")})], 9)
    jobs.follow_parts(database, job_id, enqueue)
    assert (jobs.counts(database), job_id in queued) == ({"running": 1}, False)
    assert resources.page(database, "dataset", None, 10)["items"] == []
    assert jobs.claim(database, first.job_id) is None  # What is done is not done again.
    if outcome == "failed":
        jobs.fail(database, second, "job_crashed", "")
    if outcome == "cancelled":
        jobs.cancel(database, job_id)
    jobs.publish(database, second, b"{}", [], 1)
    jobs.follow_parts(database, job_id, enqueue)
    assert (job_id in queued) == (outcome == "succeeded")
    if job_id in queued:
        jobs.publish(database, jobs.claim(database, job_id), b"{}", [], 1)
        assert jobs.get(database, job_id)["peak_memory_mb"] == 9
    assert database.rows(sa.text("SELECT status FROM jobs")) == [(outcome,)]
    assert database.rows(sa.text("SELECT * FROM chunks")) == []


def test_another_applications_migrations_are_left_alone(empty):
    with empty.write() as connection:
        connection.execute(sa.text("CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num"))
    for _ in range(2):
        migrate(empty)
    assert jobs.get(empty, add_job(empty))["status"] == "queued"
    assert empty.rows(sa.text("SELECT * FROM alembic_version")) == [("theirs",)]


def test_the_database_is_private_in_a_folder_that_is_not(tmp_path):
    (tmp_path / "old.db").touch(0o644)
    for name, hidden_from in (("new.db", 0o077), ("old.db", 0o007)):
        with opened(f"sqlite:///{tmp_path / name}"):
            assert not any((tmp_path / f"{name}{end}").stat().st_mode & hidden_from for end in ("", "-wal"))


def test_a_nearly_full_disk_takes_no_upload_and_still_deletes(tmp_path, monkeypatch):
    def free(_):
        return disk - sum(file.stat().st_size for file in tmp_path.iterdir())

    disk, log = 76 << 20, tmp_path / "test.db-wal"
    monkeypatch.setattr(space, "_free", free)
    monkeypatch.setattr(space, "_empty_log", lambda *_: True)  # So that the log shows how large it grew.
    with opened(f"sqlite:///{tmp_path}/test.db") as database:
        space.keep_reserve(database)
        first, _ = (store(database, model(bytes(size << 20))) for size in (12, 12))
        with pytest.raises(OSError) as refused:
            store(database, model(bytes(12 << 20)))
        assert is_disk_full(refused.value)
        database.rows(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
        disk -= free(None)  # Something else takes all that is left.
        resources.delete(database, "model", first)
        assert 0 < log.stat().st_size < space.RESERVE_BYTES
        assert free(None) > 12 << 20
