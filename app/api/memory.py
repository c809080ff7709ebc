"""The memory that requests may use between them. Work waits for its share, and then runs in a thread."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Literal, TypeAlias, get_args

import pyarrow as pa
from anyio import CapacityLimiter, to_thread

from steelyard.app.errors import Busy
from steelyard.app.settings import MEGABYTE, machine_bytes
from steelyard.core.errors import LimitError

Purpose = Literal["upload", "download", "prediction", "submission"]
Run: TypeAlias = Callable[..., Awaitable[Any]]
"""Calls a function with its arguments in a thread."""

THREADS_PER_LANE = 2


class MemoryBudget:
    """Each purpose has an equal part, so that none waits for another. A quarter of it is for small work."""

    def __init__(self, total: float, patience: float | None = None) -> None:
        self._patience = patience
        part = int(total) // len(get_args(Purpose))
        self._small = part // 8
        self._lanes = {
            (purpose, is_small): _Lane(part // 4 if is_small else part - part // 4)
            for purpose in get_args(Purpose)
            for is_small in (True, False)
        }

    @property
    def held(self) -> int:
        return sum(lane.size - lane.free for lane in self._lanes.values())

    @asynccontextmanager
    async def admit(self, purpose: Purpose, cost: int) -> AsyncIterator[Run]:
        """Holds `cost` bytes until the block ends."""
        is_small = cost <= self._small
        lane = self._lanes[purpose, is_small]
        try:
            async with asyncio.timeout(self._patience):
                held = await lane.take(cost)
        except TimeoutError:
            raise Busy(f"Other {purpose}s have kept the service busy for too long. Send it again.") from None
        try:
            yield functools.partial(to_thread.run_sync, limiter=lane.threads)
        finally:
            lane.give_back(held)
            if not is_small:
                pa.default_memory_pool().release_unused()


class _Lane:
    def __init__(self, size: int) -> None:
        self.size = self.free = size
        self._door = asyncio.Lock()
        self._freed = asyncio.Event()
        self.threads = CapacityLimiter(THREADS_PER_LANE)

    async def take(self, cost: int) -> int:
        """First come, first served. What is larger than the lane has it to itself."""
        cost = min(cost, self.size)
        async with self._door:
            while self.free < cost:
                self._freed.clear()
                await self._freed.wait()
            self.free -= cost
        return cost

    def give_back(self, held: int) -> None:
        self.free += held
        self._freed.set()


def within_machine(needed: int) -> int:
    """For rows that are worked on whole, which could otherwise get the process killed."""
    if needed > (total := machine_bytes()):
        raise LimitError(
            f"These rows would take about {needed // MEGABYTE:,} MB of memory, and the service has "
            f"{total // MEGABYTE:,} MB. Send them in parts."
        )
    return needed
