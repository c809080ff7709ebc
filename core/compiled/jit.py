"""Compiles loops with numba. Importing this module imports numba, so do it only on use."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """The machine code is kept on disk. Where no folder is writable, each process compiles it again."""
    loop: Callable[..., Any]
    try:
        loop = numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        loop = numba.njit(nogil=True, **options)(function)
    return loop
