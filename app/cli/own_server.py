"""The service that a command starts for itself, as a process group of its own.

It prints its URL, and ends when its standard input closes, which happens however the command ends. Its
argument is the idempotency key of the command's job; with an empty one it only reads, and runs no jobs.
"""

import importlib
import logging
import multiprocessing.util
import os
import shutil
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING

from steelyard.app import logs
from steelyard.app.cli.serving import load_settings
from steelyard.app.errors import StartupError
from steelyard.app.jobs import forks

if TYPE_CHECKING:
    from steelyard.app.settings import Settings

GRACE_SECONDS = 10

_is_listening = threading.Event()


def main(job_key: str) -> None:
    threading.Thread(target=_end_with_command, daemon=True).start()
    if job_key:
        forks.start_early()
        threading.Thread(target=_prepare_plots, daemon=True).start()
    from steelyard.app import server

    logs.logger.addFilter(_announce)
    try:
        settings = load_settings(None)
        if not (job_key or settings.database_url or settings.data_dir.is_dir()):
            raise StartupError(
                f"No job has been run here: there is no folder {settings.data_dir}. Give --data-dir or --url."
            )
        server.serve(settings, "127.0.0.1", 0, with_worker=bool(job_key))
        if job_key:
            _cancel(settings, job_key)
    except (StartupError, OSError) as error:
        sys.stderr.write(f"{error}\n")
    _end_group()


def _prepare_plots() -> None:
    """While the job runs, since its report is asked for next."""
    _is_listening.wait()
    importlib.import_module("steelyard.app.pages.canvas")


def _announce(record: logging.LogRecord) -> bool:
    """Pass the URL to the command, and keep only faults in the log."""
    if record.msg == "listening":
        _is_listening.set()
        os.write(sys.stdout.fileno(), f"{record.__dict__['fields']['url']}\n".encode())
    return record.levelno >= logging.WARNING


def _end_with_command() -> None:
    os.read(sys.stdin.fileno(), 1)
    if _is_listening.is_set():
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
    _end_group()


def _cancel(settings: "Settings", job_key: str) -> None:
    """The job of a command that was killed would otherwise hold up the next command's."""
    from steelyard.app.store import jobs
    from steelyard.app.store.database import Database
    from steelyard.app.store.schema import jobs as table

    database = Database(settings.url)
    if job := database.first(table.select().where(table.c.idempotency_key == job_key)):
        jobs.cancel(database, job.id)
    database.engine.dispose()


def _end_group() -> None:
    """At once, where an ordinary exit would leave the fork server to finish its imports."""
    sys.stderr.flush()
    shutil.rmtree(multiprocessing.util.get_temp_dir(), ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
