"""Threads for native code. Idle ones spin, so on a small problem the pools only slow each other down."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from steelyard.core.arrays import Matrix

CELLS_FOR_THREADS = 5_000_000
"""A method on fewer values than this gets one thread for its linear algebra."""
CELLS_FOR_TREE_THREADS = 400_000


@cache
def thread_pools() -> Any:
    """Kept, because searching the loaded libraries is slow."""
    import scipy.linalg  # noqa: F401  It brings a pool of its own.

    return ThreadpoolController()


@contextmanager
def threads_for(*matrices: Matrix) -> Iterator[None]:
    is_large = sum(X.size for X in matrices) >= CELLS_FOR_THREADS
    with nullcontext() if is_large else thread_pools().limit(limits=1, user_api="blas"):
        yield


def tree_threads(X: Matrix) -> int:
    """XGBoost's `nthread`, in which 0 stands for all that the process may use."""
    return int(X.size < CELLS_FOR_TREE_THREADS)
