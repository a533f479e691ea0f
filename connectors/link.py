"""A live connection: sends a call to its driver under a deadline, and again where that is safe."""

import asyncio
import random
import uuid
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..errors.classify import ConnectorError
from ..errors.entry import AppError, ErrorEntry
from ..project.connector import Conduct, Retry
from .breaker import Circuit
from .call import Call
from .driver import AnyDriver
from .failures import apply_rules, as_connector_error, entry_of, is_outage, mark_unknown, may_be_applied
from .plug_ins import is_plug_in

T = TypeVar("T")

# A burst waits for a free slot. A back end that hangs must not make callers pile up behind it.
LONGEST_WAIT_FOR_SLOT = 1.0


class Link:
    def __init__(self, driver: AnyDriver) -> None:
        self.driver = driver
        self.plugged_in = is_plug_in(type(driver))
        self.circuit = Circuit(driver.connection.breaker)
        self._name: str = driver.connection.name
        self._timeout: float = driver.connection.timeout
        self._slots = asyncio.Semaphore(driver.connection.max_concurrent)
        self._redactor = driver.context.redactor
        self._loop = asyncio.get_running_loop()

    async def send(self, attempt: Callable[[], Awaitable[T]], conduct: Conduct, call: Call) -> T | ErrorEntry:
        """Raises only where the request's own deadline passes, which is the platform's refusal."""
        timeout = call.timeout or conduct.timeout or self._timeout
        policy = call.retry or conduct.retry
        callers_key = call.idempotency_key is not None
        if conduct.deduplicated and not callers_key:
            call.idempotency_key = str(uuid.uuid4())
        attempts, unknown = call.failures_before, call.unknown_before
        while True:
            outcome = await self._attempt(attempt, timeout, call)
            if not isinstance(outcome, ConnectorError):
                return outcome
            attempts += 1
            unknown = unknown or (not conduct.reads and call.in_doubt and may_be_applied(outcome))
            # A built-in driver has put each answer that has a status to the rules, with its body.
            if outcome.status is None or self.plugged_in:
                apply_rules(outcome, self.driver.rules)
            entry = entry_of(outcome, call, self._redactor)
            again = entry.category == "transient" and (
                not unknown or conduct.idempotent or conduct.deduplicated
            )
            if unknown:
                mark_unknown(entry, conduct, callers_key=callers_key)
            if call.witness:
                call.witness.failed(entry)
            if isinstance(outcome, _RequestExpired):
                raise AppError.from_entry(entry)
            if policy is None or policy.max_attempts == 1 or not again:
                return entry
            if attempts >= policy.max_attempts:
                return _exhausted(entry, attempts)
            asked = outcome.retry_after or 0.0
            wait = max(asked, _backoff(policy, attempts))
            if (asked > timeout and not call.patient) or self._loop.time() + wait >= call.deadline:
                return entry
            await asyncio.sleep(wait)

    async def _attempt(
        self, attempt: Callable[[], Awaitable[T]], timeout: float, call: Call
    ) -> T | ConnectorError:
        clock = self._loop.time
        call.in_doubt = False
        while wait := self.circuit.admit(clock()):
            if not call.patient:
                message = f"Connection '{self._name}' is unavailable: its circuit is open after many failures"
                return ConnectorError(message, "unavailable", retry_after=wait)
            await asyncio.sleep(min(wait, 1.0))
        if not await self._take_slot(call):
            message = f"Connection '{self._name}' is unavailable: it is at its limit of concurrent calls"
            return ConnectorError(message, "unavailable", retry_after=LONGEST_WAIT_FOR_SLOT)
        if call.witness:
            try:
                await call.witness.sending(call)
            except BaseException:
                self._slots.release()
                raise
        deadline = clock() + timeout
        timer = asyncio.timeout_at(min(deadline, call.deadline))
        try:
            call.in_doubt = True
            async with timer:
                value = await attempt()
        except Exception as raised:
            if not timer.expired():
                error = as_connector_error(raised)
            elif deadline > call.deadline:
                return _RequestExpired("The request timed out (limits.request-timeout)", "timeout")
            else:
                error = ConnectorError(f"Connection '{self._name}' timed out after {timeout:g}s", "timeout")
            self.circuit.record(clock(), outage=is_outage(error))
            return error.with_traceback(None)
        finally:
            self._slots.release()
        self.circuit.record(clock(), outage=False)
        return value

    async def _take_slot(self, call: Call) -> bool:
        if not self._slots.locked() or call.patient:
            return await self._slots.acquire()
        try:
            return await asyncio.wait_for(self._slots.acquire(), LONGEST_WAIT_FOR_SLOT)
        except TimeoutError:
            return False


class _RequestExpired(ConnectorError):
    pass


def _backoff(policy: Retry, attempts: int) -> float:
    return min(policy.backoff * 2 ** min(attempts - 1, 32), policy.max_backoff) * random.uniform(0.5, 1.0)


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
