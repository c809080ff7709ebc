"""The service that a command talks to: the one that the user names, or else one of its own."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from steelyard.app.cli.terminal import say
from steelyard.app.client.errors import SteelyardError
from steelyard.app.errors import StartupError

if TYPE_CHECKING:
    from steelyard.app.client.client import Client

FAULTS_IN_THE_LOG = ("internal_error", "job_crashed", "unreachable")


@contextlib.contextmanager
def connect(url: str | None, data_dir: Path | None, job_key: str = "") -> Iterator["Client"]:
    """`job_key` is the idempotency key of the job that the command will submit, if it will."""
    if url and data_dir:
        raise SteelyardError(
            "--data-dir is for the command's own service, but --url or STEELYARD_URL names another."
        )
    with contextlib.ExitStack() as stack:
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        if not url:
            yield stack.enter_context(_own_service(data_dir, job_key))
            return
        from steelyard.app.client.client import Client

        yield stack.enter_context(Client(url))


@contextlib.contextmanager
def _own_service(data_dir: Path | None, job_key: str) -> Iterator["Client"]:
    # The key keeps the machine's other users out. One slot gives the one job every core.
    key = secrets.token_urlsafe()
    settings = {"STEELYARD_API_KEYS": key, "STEELYARD_PREDICT_KEYS": "", "STEELYARD_LOG_LEVEL": "INFO"}
    if data_dir:
        settings["STEELYARD_DATA_DIR"] = str(data_dir)
    if job_key:
        say("Starting a service for this command", aside=True, dim=True)
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            # -P: a file in the user's folder must not stand in for a module.
            [sys.executable, "-P", "-m", "steelyard.app.cli.own_server", job_key],
            env={"STEELYARD_SLOTS": "1", **os.environ, **settings},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        ) as server,
    ):
        from steelyard.app.client.client import Client

        def logged() -> list[str]:
            log.seek(0)
            return log.read().splitlines()

        assert server.stdin and server.stdout
        try:
            if not (url := server.stdout.readline().strip()):
                raise StartupError(next(reversed(logged()), "The command's own service did not start."))
            with Client(url, key, timeout=None, patience=0) as client:
                yield client
        except SteelyardError as error:
            for line in logged() if error.code in FAULTS_IN_THE_LOG else []:
                say(line, aside=True, dim=True)
            raise
        finally:
            server.stdin.close()  # This is what ends it.
            server.wait()
