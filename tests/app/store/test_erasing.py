"""What is deleted cannot be read from SQLite's files."""

import io
import sqlite3
from contextlib import closing

import pytest

from steelyard.app.store import jobs, resources, space
from steelyard.app.store.migrate import opened

SECRET = "Zebedee Quillfeather"


@pytest.fixture
def database(tmp_path):
    with opened(f"sqlite:///{tmp_path}/test.db") as database:
        yield database


def store(database, content):
    with database.write() as connection:
        return resources.add(connection, resources.Packed("dataset", {}, {"content": io.BytesIO(content)}))


def is_readable(folder):
    return any(SECRET.encode() in path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize("rows", [1, 2000, 300_000])
def test_a_deleted_table_is_in_no_file(database, tmp_path, rows):
    dataset = store(database, SECRET.encode() * rows)
    store(database, bytes(100_000))
    assert is_readable(tmp_path)
    resources.delete(database, "dataset", dataset)
    assert not is_readable(tmp_path)


def test_a_job_deleted_during_a_backup_is_erased_after_it(database, tmp_path):
    job = jobs.add(database, {"where": SECRET}, [], None, 1, lambda *_: None)
    jobs.cancel(database, job)
    with closing(sqlite3.connect(tmp_path / "test.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM jobs").fetchall()
        jobs.delete(database, job)
    assert is_readable(tmp_path)
    space.give_back(database)
    assert not is_readable(tmp_path)
