"""Timeouts for calls that nearly always end in time. They share one timer, since a timer is slow to make."""

import asyncio
from contextvars import Context
from math import inf

TIMER_SLACK = 0.002  # a timer may fire a millisecond early


class Timeouts:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._deadlines: dict[asyncio.Timeout, float] = {}
        self._timer: asyncio.Handle | None = None
        self._fires_at = inf

    def start(self, deadline: float) -> asyncio.Timeout:
        """The caller enters it at once, and passes it to `end` as soon as it has left it."""
        timeout = asyncio.Timeout(None)
        self._deadlines[timeout] = deadline
        if deadline < self._fires_at:
            self._fire_at(deadline)
        return timeout

    def end(self, timeout: asyncio.Timeout) -> None:
        self._deadlines.pop(timeout, None)

    def _fire_at(self, deadline: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._fires_at = self._loop.call_at(deadline, self._expire, context=Context()), deadline

    def _expire(self) -> None:
        now, self._fires_at = self._loop.time(), inf
        for timeout, deadline in list(self._deadlines.items()):
            if deadline <= now + TIMER_SLACK:
                timeout.reschedule(self._deadlines.pop(timeout))
        if self._deadlines:
            self._fire_at(min(self._deadlines.values()))
