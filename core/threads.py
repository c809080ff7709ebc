"""Threads for native code. Idle ones spin, so on a small problem the pools only slow each other down."""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock, Thread
from typing import Any, Generic, TypeVar, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from steelyard.core import progress
from steelyard.core.arrays import Floats, Matrix, row_blocks

CELLS_FOR_THREADS = 5_000_000
"""A method on fewer values than this gets one thread for its linear algebra."""
MAX_THREADS = 4
"""Unless OMP_NUM_THREADS allows more."""

T = TypeVar("T")
_has_one_thread = ContextVar("has_one_thread", default=False)


@cache
def thread_pools() -> Any:
    """Kept, because searching the loaded libraries is slow."""
    import scipy.linalg  # noqa: F401  It brings a pool of its own.

    return ThreadpoolController()


class _SharedLimit:
    """BLAS has one limit for the whole process. Of callers that overlap, the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(thread_pools().limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


_ONE_BLAS_THREAD = _SharedLimit()


@contextmanager
def threads_for(*matrices: Matrix) -> Iterator[None]:
    is_large = sum(X.size for X in matrices) >= CELLS_FOR_THREADS
    with nullcontext() if is_large else _ONE_BLAS_THREAD:
        yield


def allowed_threads() -> int:
    import joblib

    if _has_one_thread.get():
        return 1
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # It may list nested levels.
    return max(int(given), 1) if given.isdecimal() else min(int(joblib.cpu_count()), MAX_THREADS)


def once(done: dict[Any, Any], key: Hashable, work: Callable[[], T]) -> T:
    """Kept in `done`. Threads that ask for the same key wait for the first."""
    with done.setdefault(f"lock of {key}", Lock()):
        if key not in done:
            done[key] = work()
    return cast(T, done[key])


class worked_once(Generic[T]):
    """A cached property with a lock for each instance.

    Python 3.11's has one lock for them all, and later versions have none.
    """

    def __init__(self, work: Callable[[Any], T]) -> None:
        self._work = work

    def __get__(self, instance: object, owner: type | None = None) -> T:
        return once(vars(instance), self._work.__name__, partial(self._work, instance))


def side_by_side(tasks: Sequence[Callable[[], T]], stage: str | None = None) -> list[T]:
    """Run tasks that change nothing they share. Each gets one thread, so results do not depend on the cores.

    It pays only where they spend their time in native code. A `stage` is told the share that is done.
    """
    if len(tasks) == 1:
        return [tasks[0]()]
    futures = [Future[T]() for _ in tasks]
    waiting = iter(list(zip(tasks, futures, strict=True)))

    def work() -> None:
        _has_one_thread.set(True)
        with thread_pools().limit(limits=1, user_api="openmp"):
            for task, future in waiting:
                try:
                    if future.set_running_or_notify_cancel():
                        future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)

    with threads_for():
        # An executor's threads would finish their queue before an interrupted command could exit.
        workers = [Thread(target=work, daemon=True) for _ in tasks[: allowed_threads()]]
        for worker in workers:
            worker.start()
        try:
            for done, future in enumerate(futures, 1):
                future.result()
                if stage:
                    progress.report(done / len(tasks), stage)
        finally:
            for future in futures:
                future.cancel()
            for worker in workers:
                worker.join()
    return [future.result() for future in futures]


def in_blocks(work: Callable[[Matrix], Floats], X: Matrix, block_rows: int) -> Floats:
    """`work(X)`, done on blocks of its rows side by side."""
    if X.shape[0] <= block_rows:
        return work(X)

    def work_on(rows: slice) -> Floats:
        return work(X[rows])

    tasks = [partial(work_on, rows) for rows in row_blocks(X.shape[0], 1, block_rows)]
    return np.concatenate(side_by_side(tasks))
