"""Makes an APIError of an answer, whoever sent it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, cast

import httpx
import msgspec
from msgspec.structs import replace

from .codes import CODES, USUAL_CODES
from .errors import APIError, Origin, entry_of, error_of
from .models import ErrorEntry, JsonObject
from .values import decode


def parse_error_response(
    status: int,
    body: Any,
    headers: Mapping[str, str] | None = None,
    *,
    method: str | None = None,
    endpoint: str | None = None,
) -> APIError:
    """`body` is text, bytes or parsed JSON. One that is not the server's gets its status's usual code."""
    origin = origin_of(headers, method, endpoint)
    with suppress(ValueError, ArithmeticError, RecursionError):
        body = decode(body) if isinstance(body, str | bytes) else body
    entry = _entry(_object(body).get("error"))
    if entry is None:
        entry = _foreign(status, method)
    else:
        metadata = _object(_object(body).get("metadata"))
        origin = _stamped(origin, metadata.get("request_id"), metadata.get("timestamp"))
    entry.retry_after_ms = entry.retry_after_ms or _retry_after_ms(origin.headers.get("retry-after", ""))
    return error_of(entry, status, origin)


def error_from_response(response: httpx.Response) -> APIError:
    request = response.request
    return parse_error_response(
        response.status_code,
        response.content,
        response.headers,
        method=request.method,
        endpoint=endpoint_of(request),
    )


def error_from_graphql(error: Mapping[str, Any] | str, request_id: str | None = None) -> APIError:
    """Takes a GraphQL error, or one of a payload's `errors` with whichever fields were selected."""
    given: JsonObject = {"message": error} if isinstance(error, str) else dict(error)
    if extensions := _object(given.get("extensions")):
        given = extensions | {"code": extensions.get("errorCode"), "message": given.get("message")}
    entry = _entry(_completed(given)) or entry_of("api-error", str(given.get("message", "The call failed")))
    origin = _stamped(Origin(), given.get("requestId", request_id), given.get("timestamp"))
    return error_of(entry, given.get("httpStatus"), origin)


def origin_of(headers: Mapping[str, str] | None, method: str | None, endpoint: str | None) -> Origin:
    lower = {name.lower(): value for name, value in (headers or {}).items()}
    return Origin(method, endpoint, lower, lower.get("x-request-id") or "unknown")


def endpoint_of(request: httpx.Request) -> str:
    """Without the query, which may hold the user's data."""
    return request.url.raw_path.decode().partition("?")[0]


def unanswered(code: str, message: str, method: str | None) -> ErrorEntry:
    """A request that may have reached the server, and whose answer is lost."""
    if method in (None, "GET", "HEAD"):
        return entry_of(code, message, retryable=True, suggestion=CODES[code].suggestion)
    suggestion = "Find out whether the write was applied before you send it again."
    return entry_of(code, message, retryable=method == "DELETE", outcome_unknown=True, suggestion=suggestion)


def _foreign(status: int, method: str | None) -> ErrorEntry:
    code = USUAL_CODES.get(status, "internal-error" if status >= 500 else "api-error")
    message = f"The answer (HTTP {status}) is not from Clearfault"
    if status >= 500:
        return unanswered(code, message, method)
    return entry_of(code, message, suggestion="Check the base URL, and any proxy before the server.")


def _object(value: object) -> JsonObject:
    return cast(JsonObject, value) if isinstance(value, dict) else {}


def _entry(value: object) -> ErrorEntry | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, ErrorEntry)


def _completed(selected: JsonObject) -> JsonObject:
    entry = {name: value for name, value in selected.items() if value is not None}
    known = CODES.get(str(entry.get("code")), CODES["api-error"])
    if "cause" in entry:
        entry["cause"] = _completed(_object(entry["cause"]))
    # Only the server knows whether a retry is safe.
    usual: JsonObject = {"code": "api-error", "category": known.category, "retryable": False, "details": []}
    return usual | {"message": entry.get("code", "The call failed")} | entry


def _stamped(origin: Origin, request_id: Any, timestamp: Any) -> Origin:
    return replace(
        origin, request_id=request_id or origin.request_id, timestamp=timestamp or origin.timestamp
    )


def _retry_after_ms(header: str) -> int | None:
    with suppress(ValueError, OverflowError):
        if header.isdigit():
            return int(header) * 1000
        return max(0, round((parsedate_to_datetime(header).timestamp() - time.time()) * 1000))
