"""Counts a worker's calls in plain lists and dicts. Every label is a name from the project or the catalog."""

import asyncio
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import get_args

import msgspec

from ...connectors.breaker import BreakerState
from ...connectors.call import CallRecord, Observer
from ...connectors.timeouts import TIMER_SLACK
from ...errors.entry import ErrorEntry
from ...resolvers.context import BreakerView
from ..web.exchange import Exchange
from .log import FailureLog

Handler = Callable[[Exchange], Awaitable[None]]

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
BREAKER_STATES: tuple[BreakerState, ...] = get_args(BreakerState)

_TRACEPARENT = re.compile(rb"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


class Series(msgspec.Struct, array_like=True):
    """The calls of one action on one connection."""

    connector: str
    action: str
    connection: str
    buckets: list[int]  # by duration, and last those past every bound
    failures: dict[str, int]
    seconds: float = 0.0


class Snapshot(msgspec.Struct):
    series: list[Series]
    failures: dict[str, int]
    requests: int
    in_flight: int
    breakers: list[BreakerView]
    is_live: bool = True


def worst_breakers(snapshots: list[Snapshot]) -> list[BreakerView]:
    views = [view for snapshot in snapshots if snapshot.is_live for view in snapshot.breakers]
    views.sort(key=lambda view: (view.connection, BREAKER_STATES.index(view.state)))
    return list({view.connection: view for view in views}.values())


class Meter(Observer):
    def __init__(self, log: FailureLog) -> None:
        self.series: dict[tuple[str, str, str | None], Series] = {}
        self._log = log

    def around(self, route: Handler) -> Handler:
        """Lets a meter see each request."""
        return route

    def close(self) -> None:
        pass

    def began(self, call: CallRecord) -> None:
        call.started = perf_counter()
        headers = call.request.headers
        if headers and (given := headers.get(b"traceparent")) and _TRACEPARENT.fullmatch(given):
            call.traceparent = given.decode()

    def ended(self, call: CallRecord, error: ErrorEntry | None) -> None:
        if error is None:
            return self._count(call, None)
        self._count(call, error.code)
        return self._log.failed_call(call, error)

    def abandoned(self, call: CallRecord) -> None:
        is_late = asyncio.get_running_loop().time() + TIMER_SLACK >= call.request.deadline
        self._count(call, "timeout" if is_late else "cancelled")

    def _count(self, call: CallRecord, code: str | None) -> None:
        if call.injected:
            return
        seconds, key = perf_counter() - call.started, (call.connector, call.operation, call.connection)
        series = self.series.get(key)
        if series is None:
            buckets = [0] * (len(BUCKETS) + 1)
            series = self.series[key] = Series(*key[:2], call.connection or "", buckets, defaultdict(int))
        series.buckets[bisect_left(BUCKETS, seconds)] += 1
        series.seconds += seconds
        if code is not None:
            series.failures[code] += 1
