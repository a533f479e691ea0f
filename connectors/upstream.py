"""A live connection: sends a call to its driver under a deadline, and again where that is safe."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager

from ..errors.classify import ConnectorError
from ..errors.entry import AppError, ErrorEntry
from ..project.connector import Retry, RetryPolicy
from .breaker import Circuit
from .call import Call, CallRecord, Delivery, Request
from .driver import AnyDriver
from .failures import apply_rules, as_connector_error, entry_of, is_outage, mark_unknown, may_be_applied
from .timeouts import TIMER_SLACK, Timeouts

# A burst waits for a free slot. A back end that hangs must not make callers pile up behind it.
LONGEST_WAIT_FOR_SLOT = 1.0


class Upstream:
    def __init__(self, driver: AnyDriver) -> None:
        self.driver = driver
        self.circuit = Circuit(driver.connection.breaker)
        self._name: str = driver.connection.name
        self._timeout: float = driver.connection.timeout
        self.sending = 0
        # One back end must not use up the server's capacity: it may hold half of it, and a quarter may wait.
        limits = driver.context.limits
        self._slots = asyncio.Semaphore(
            min(driver.connection.max_concurrent, max(limits.concurrent_requests // 2, 1))
        )
        self._most_waiting = max(limits.concurrent_requests // 4, 1)
        self._waiting: Counter[int | None] = Counter()
        self._is_stalled = False  # a call has waited for a slot in vain, and nothing has answered since
        self._fair_wait = limits.request_timeout / 2
        self._redactor = driver.context.redactor
        self._loop, self._timeouts = asyncio.get_running_loop(), Timeouts()

    async def send[T](
        self,
        attempt: Callable[[], Awaitable[T]],
        policy: RetryPolicy,
        call: Call,
        delivery: Delivery,
        record: CallRecord,
    ) -> T | ErrorEntry:
        """Raises only where the request's own deadline passes, which is the platform's refusal."""
        timeout = delivery.timeout or policy.timeout or self._timeout
        retry, request, attempt_log = delivery.retry or policy.retry, record.request, delivery.attempt_log
        attempts, unknown = delivery.failures_before, delivery.unknown_before
        while True:
            outcome = await self._attempt(attempt, timeout, call, delivery, record)
            if not isinstance(outcome, ConnectorError):
                return outcome
            attempts += 1
            unknown = unknown or (not policy.reads and call.in_doubt and may_be_applied(outcome))
            if outcome.status is None or not self.driver.trusted:
                apply_rules(outcome, self.driver.rules)
            entry = entry_of(outcome, record, self._redactor)
            again = entry.category == "transient" and (not unknown or policy.repeatable)
            if unknown:
                mark_unknown(entry, policy, callers_key=delivery.idempotency_key is not None)
            if attempt_log:
                attempt_log.failed(entry)
            if isinstance(outcome, _RequestExpired):
                raise AppError.from_entry(entry)
            if retry is None or retry.max_attempts == 1 or not again:
                return entry
            if isinstance(outcome, _CircuitOpen) and not attempt_log:
                return entry  # a run can wait for it to close, but a caller is better told at once
            if attempts >= retry.max_attempts:
                return _exhausted(entry, attempts)
            asked = outcome.retry_after or 0.0
            wait = max(asked, _backoff(retry, attempts))
            if (asked > timeout and not delivery.patient) or self._loop.time() + wait >= request.deadline:
                return entry
            if not self._may_wait(request):
                return entry
            with self._waits(request):
                await asyncio.sleep(wait)

    async def _attempt[T](
        self,
        attempt: Callable[[], Awaitable[T]],
        timeout: float,
        call: Call,
        delivery: Delivery,
        record: CallRecord,
    ) -> T | ConnectorError:
        clock, request = self._loop.time, record.request
        call.in_doubt = False
        if clock() + TIMER_SLACK >= request.deadline:
            return _RequestExpired(
                "The request timed out before this was sent (limits.request-timeout)", "timeout"
            )
        while wait := self.circuit.admit(admitted_at := clock()):
            if not delivery.patient:
                message = f"Connection '{self._name}' is unavailable: its circuit is open after many failures"
                return _CircuitOpen(message, "unavailable", retry_after=wait)
            await asyncio.sleep(min(wait, 1.0))
        if delivery.patient or not self._slots.locked():
            await self._slots.acquire()
        elif not await self._await_slot(request, timeout):
            message = f"Connection '{self._name}' is unavailable: it is at its limit of concurrent calls"
            return ConnectorError(message, "unavailable", retry_after=LONGEST_WAIT_FOR_SLOT)
        self.sending += 1
        if delivery.attempt_log:
            try:
                await delivery.attempt_log.sending(call)
            except BaseException:
                self._release()
                raise
        deadline = clock() + timeout
        timer = self._timeouts.start(min(deadline, request.deadline))
        try:
            call.in_doubt = True
            async with timer:
                value = await attempt()
        except Exception as raised:
            if not timer.expired():
                error, self._is_stalled = as_connector_error(raised), False
                call.in_doubt &= not isinstance(raised, ConnectionRefusedError)
            elif deadline > request.deadline:
                error = _RequestExpired("The request timed out (limits.request-timeout)", "timeout")
                if request.deadline - admitted_at < self._fair_wait:
                    return error  # the request spent its time elsewhere, which is not the back end's fault
            else:
                error = ConnectorError(f"Connection '{self._name}' timed out after {timeout:g}s", "timeout")
            if not record.injected:
                self.circuit.record(admitted_at, clock(), outage=is_outage(error))
            return error.with_traceback(None)
        finally:
            self._timeouts.end(timer)
            self._release()
        self._is_stalled = False
        if not record.injected:
            self.circuit.record(admitted_at, clock(), outage=False)
        return value

    def _release(self) -> None:
        self.sending -= 1
        self._slots.release()

    async def _await_slot(self, request: Request, timeout: float) -> bool:
        """A run's step waits longer: it holds no API request, and its refusal would roll the run back."""
        is_step = request.serial is None
        if not is_step and (self._is_stalled or not self._may_wait(request)):
            return False
        give_up = self._loop.time() + (timeout if is_step else LONGEST_WAIT_FOR_SLOT)
        try:
            with self._waits(request):
                async with asyncio.timeout_at(min(give_up, request.deadline)):
                    return await self._slots.acquire()
        except TimeoutError:
            self._is_stalled |= give_up <= request.deadline
            return False

    def _may_wait(self, request: Request) -> bool:
        waiting = self._waiting
        return len(waiting) < self._most_waiting or request.serial is None or request.serial in waiting

    @contextmanager
    def _waits(self, request: Request) -> Generator[None]:
        """It counts requests, however many calls each has."""
        self._waiting[request.serial] += 1
        try:
            yield
        finally:
            self._waiting[request.serial] -= 1
            if not self._waiting[request.serial]:
                del self._waiting[request.serial]


class _CircuitOpen(ConnectorError):
    pass


class _RequestExpired(ConnectorError):
    pass


def _backoff(retry: Retry, attempts: int) -> float:
    return min(retry.backoff * 2 ** min(attempts - 1, 32), retry.max_backoff) * random.uniform(0.5, 1.0)


def _exhausted(last: ErrorEntry, attempts: int) -> ErrorEntry:
    return ErrorEntry.of(
        "retry-exhausted",
        f"Failed after {attempts} attempts: {last.message}",
        retryable=last.retryable,
        hint={"attempts": attempts},
        retry_after_ms=last.retry_after_ms,
        outcome_unknown=last.outcome_unknown,
        cause=last,
    )
