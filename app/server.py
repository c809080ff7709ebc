"""The two long-running processes: the API, with or without a worker in it, and a worker alone."""

import contextlib
import gc
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from types import FrameType

import uvicorn

from steelyard.app import logs
from steelyard.app.api.access import is_loopback
from steelyard.app.api.factory import create_app
from steelyard.app.api.requests.bodies import remove_stale_spools
from steelyard.app.errors import StartupError
from steelyard.app.jobs.queue import Queue
from steelyard.app.jobs.worker import Worker
from steelyard.app.settings import Settings
from steelyard.app.store import space
from steelyard.app.store.database import Database
from steelyard.app.store.migrate import opened
from steelyard.core.tasks.warm import warm_up
from steelyard.core.threads import thread_pools

GRACE_SECONDS = 20


def serve(settings: Settings, host: str, port: int, *, with_worker: bool) -> None:
    if not is_loopback(host) and not settings.api_keys:
        raise StartupError(f"Other machines could reach {host}. Set STEELYARD_API_KEYS to listen there.")
    with (
        _bind(host, port) as listener,
        _running(settings, with_worker=with_worker) as (database, queue, closing),
    ):
        remove_stale_spools()
        config = uvicorn.Config(
            create_app(settings, database, queue, closing),
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        warm_up()
        thread_pools().limit(limits=1, user_api="blas")  # Its idle threads would spin on requests' cores.
        gc.freeze()  # Full collections would walk every imported module, pausing predictions.
        sys.setswitchinterval(0.0002)  # A small request waits this long for a bulk thread, at each step.
        listener.listen(config.backlog)
        address = f"[{host}]" if ":" in host else host
        logs.log("listening", url=f"http://{address}:{listener.getsockname()[1]}")
        if not closing.is_set():
            _Server(config, closing).run([listener])


def work(settings: Settings) -> None:
    with _running(settings, with_worker=True) as (_, _, closing):
        closing.wait()


@contextlib.contextmanager
def _running(settings: Settings, *, with_worker: bool) -> Iterator[tuple[Database, Queue, threading.Event]]:
    logs.configure(settings.log_level)
    gc.set_threshold(700)  # Python's default: here a cycle may hold a whole table, for a long time.
    closing = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: closing.set())
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(opened(settings.url, settings.may_read, settings.may_write))
        queue = Queue(database)
        space.keep_reserve(database)
        threading.Thread(target=space.look_after, args=(database, closing), daemon=True).start()
        if with_worker:
            worker = Worker(settings, database, queue)
            worker.start()
            stack.callback(worker.stop)
        yield database, queue, closing


def _bind(host: str, port: int) -> socket.socket:
    """Take the port before anything slow, but leave it closed to callers until the service is ready."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise StartupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    return listener


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, closing: threading.Event) -> None:
        super().__init__(config)
        self._closing = closing

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._closing.set()
        super().handle_exit(sig, frame)
