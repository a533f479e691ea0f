"""The answers to reads that have `cache`. Equal reads that are in flight together are sent once."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from ..errors.entry import AppError, ErrorEntry
from ..project.connector import Cache
from ..project.lru import LruCache
from .call import Call, Result
from .timeouts import TIMER_SLACK

BYTES_PER_ENTRY = 500  # beside its data

Send = Callable[[], Awaitable[Result]]


class _Entry(NamedTuple):
    result: Result
    asked_at: float
    writes: int  # how many writes had ended on its connection by then


class ReadCache:
    """One worker's cached answers. A key must hold everything that reaches the back end."""

    def __init__(self, capacity: int) -> None:
        self._entries = LruCache[bytes, _Entry](capacity)
        self._largest = capacity // 8  # so that one answer cannot push all others out
        self._flights: dict[tuple[bytes, int], asyncio.Task[Result]] = {}
        self._writes = Counter[str]()

    async def write(self, connection: str, send: Send) -> Result:
        """Answers read before the write ended expire. They can still serve as stale answers."""
        try:
            return await send()
        finally:
            self._writes[connection] += 1

    async def read(
        self, connection: str, key: bytes, settings: Cache, call: Call, send: Send, deadline: float
    ) -> Result:
        writes, entry = self._writes[connection], self._entries.get(key)
        if entry and entry.writes == writes and time.monotonic() < entry.asked_at + settings.ttl:
            return replace(entry.result, errors=[])
        fetch = partial(self._fetch, key, writes, call, send)
        try:
            result = await self._shared((key, writes), fetch, deadline)
        except AppError as error:  # the deadline of this request, or of the one that sent the call
            if stale := self._stale(key, settings, error.entry):
                return stale
            if asyncio.get_running_loop().time() + TIMER_SLACK >= deadline:
                raise
            result = await send()
        stale = self._stale(key, settings, result.errors[0]) if result.errors else None
        return stale or replace(result, errors=[*result.errors])

    async def _shared(self, id: tuple[bytes, int], fetch: Send, deadline: float) -> Result:
        """In a task of its own, so that the caller who started it can leave."""

        def land(task: asyncio.Task[Result]) -> None:
            del self._flights[id]
            _ = task.cancelled() or task.exception()  # all of its callers may have left

        if id not in self._flights:
            self._flights[id] = asyncio.ensure_future(fetch())
            self._flights[id].add_done_callback(land)
        flight = self._flights[id]
        with suppress(TimeoutError):
            async with asyncio.timeout_at(None if deadline == inf else deadline):
                await asyncio.wait([flight])
        if not flight.done():
            raise AppError("timeout", "The request timed out (limits.request-timeout)", error_class="timeout")
        return flight.result()

    async def _fetch(self, key: bytes, writes: int, call: Call, send: Send) -> Result:
        asked_at, result = time.monotonic(), await send()
        size, kept = len(result.data or b"") + BYTES_PER_ENTRY, self._entries.get(key)
        if (result.errors and _allows_stale(result.errors[0])) or (kept and kept.asked_at > asked_at):
            return result
        if result.errors or not call.storable or size > self._largest:
            self._entries.discard(key)  # the back end has spoken, and the old answer is not what it said
        else:
            self._entries.add(key, _Entry(result, asked_at, writes), size)
        return result

    def _stale(self, key: bytes, settings: Cache, failure: ErrorEntry) -> Result | None:
        entry = self._entries.get(key) if settings.stale_if_error and _allows_stale(failure) else None
        if entry is None or time.monotonic() >= entry.asked_at + settings.ttl + settings.stale_if_error:
            return None
        return replace(entry.result, errors=[failure], stale=True)


def _allows_stale(failure: ErrorEntry) -> bool:
    status = failure.upstream.status if failure.upstream else None
    return failure.category == "transient" or failure.code == "retry-exhausted" or (status or 0) >= 500
