"""Backing up a running service, as docs/reference/operating.md tells it."""

import contextlib
import sqlite3

from tests.service import running_service
from tests.tables import customers, quick_job


def test_a_backup_restores_data_models_and_the_queue(service, postgres, database_url, tmp_path):
    job, rows = service.run(**quick_job(service)), customers(3)
    if postgres:
        postgres.run("pg_dump", "--format=custom", "--file=backup.dump", service.process.database_url)
        postgres.run("pg_restore", "--no-owner", f"--dbname={database_url}", "backup.dump")
    else:
        with contextlib.closing(sqlite3.connect(service.process.folder / "steelyard.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(tmp_path / "steelyard.db")])
    with running_service(tmp_path, database_url=database_url) as restored:
        assert restored.predict(job["model_id"], rows) == service.predict(job["model_id"], rows)
        again = restored.run(**job["request"])
        assert restored.predict(again["model_id"], rows) == service.predict(job["model_id"], rows)
