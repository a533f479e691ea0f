"""`Idempotency-Key`: one effect per caller, key and field, across workers and restarts."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Raw

from ..connectors.call import Call, Result
from ..connectors.failures import mark_unknown
from ..errors.entry import AppError, ErrorEntry
from ..project.connector import Conduct
from ..project.values import encode
from ..state import idempotency as keys
from .context import Context

LONGEST_KEY = 255
# A double click waits this long for the first click's result.
LONGEST_WAIT = 5.0
# A holder stops at its request's deadline. This long after that, it is taken to have crashed.
GRACE = 2.0

_canonical = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


class _Stored(msgspec.Struct):
    data: Raw
    errors: list[ErrorEntry]


def caller_key(context: Context) -> str | None:
    """The request's key, made unique to its caller and field. An upstream gets this, never the original."""
    key = context.headers.get(b"idempotency-key")
    if key is None:
        return None
    if not 0 < len(key) <= LONGEST_KEY:
        raise AppError("invalid-parameters", f"Idempotency-Key must have 1 to {LONGEST_KEY} characters")
    return _digest([context.caller.id, key, context.field])


def _digest(value: Any) -> str:
    return hashlib.sha256(_canonical(value)).hexdigest()


async def once(
    context: Context, request: Any, conduct: Conduct, call: Call, perform: Callable[[], Awaitable[Result]]
) -> Result:
    """Performs a write, or gives the result that its key already has. `request` identifies the write."""
    id = call.idempotency_key = caller_key(context)
    if id is None:
        return await perform()
    state, fingerprint = context.runtime.state, _digest(request)
    left = context.deadline - asyncio.get_running_loop().time()
    until, patience = time.time() + left + GRACE, time.time() + min(left, LONGEST_WAIT)
    expiry = until + context.runtime.project.settings.retention.idempotency_keys
    while not await keys.claim_key(state, id, fingerprint, now=time.time(), until=until, expiry=expiry):
        if (key := await keys.read_key(state, id)) is None:
            continue  # released just now
        if key.request != fingerprint:
            raise AppError("conflict", "This Idempotency-Key was already used for another request")
        if key.result is not None:
            stored = msgspec.json.decode(key.result, type=_Stored)
            return Result(stored.data, stored.errors)
        if key.held_until > time.time():
            if time.time() > patience:
                raise AppError(
                    "locked", "A request with this Idempotency-Key is in flight", retry_after_ms=1000
                )
            await asyncio.sleep(0.05)
        elif key.held_until != keys.UNHELD or not (conduct.idempotent or conduct.deduplicated):
            await keys.pass_key(state, id, key.held_until, keys.UNHELD)
            entry = ErrorEntry.of("timeout", "The first request with this Idempotency-Key never finished")
            context.runtime.log("warning", context.request_id, mark_unknown(entry, conduct, callers_key=True))
            return Result(errors=[entry])
        elif await keys.pass_key(state, id, keys.UNHELD, until):
            call.unknown_before = True
            break
    try:
        result = await perform()
    except AppError as error:
        await _record(context, id, until, call, Result(errors=[error.entry]))
        raise
    await _record(context, id, until, call, result)
    return result


async def _record(context: Context, id: str, until: float, call: Call, result: Result) -> None:
    state, error = context.runtime.state, result.errors[0] if result.errors else None
    try:
        if error and (error.retryable or not call.sent) and (error.outcome_unknown or call.unknown_before):
            await keys.pass_key(state, id, until, keys.UNHELD)
        elif error and (error.retryable or not call.sent):
            await keys.release_key(state, id, until)
        else:
            await keys.settle_key(state, id, encode({"data": result.data, "errors": result.errors}).decode())
    except AppError as failure:
        # The caller still gets the result. The key stays held, so no repeat can apply the write again.
        context.runtime.log("error", context.request_id, failure.entry, private=failure.private)
