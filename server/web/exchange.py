"""One HTTP request and its response. Lighter than Starlette's pair, since every call passes through it."""

import asyncio
import codecs
import re
from collections.abc import AsyncGenerator, Awaitable, Iterable
from math import ceil
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.types import Message, Receive, Scope, Send

from ...errors.entry import AppError, ErrorEntry
from ...errors.render import new_request_id
from ...project.model import Limits
from ...project.values import encode, nests_deeper

Headers = Iterable[tuple[bytes, bytes]]

VERSION = 1  # of the API
JSON = b"application/json; charset=utf-8"
# Two shortcuts that `serve` offers in the scope. Under any other server they are missing.
HAS_ARRIVED = "clearfault.arrived"  # the body needs no timer, as is usual
HOLD_HEAD = "clearfault.hold"  # the protocol's `JoinedWrites`
LARGEST_JOINED = 64 * 1024  # copying a larger body costs more than a second write

_REQUEST_ID = re.compile(rb"[\w.:=+/@-]{1,128}")


class Exchange:
    __slots__ = ("_send", "headers", "in_flight", "path", "receive", "request_id", "scope", "started")

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self._send = scope, receive, send
        self.path: str = scope["path"]
        if (prefix := scope.get("root_path")) and self.path.startswith(f"{prefix}/"):
            self.path = self.path[len(prefix) :]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.request_id = given.decode() if given and _REQUEST_ID.fullmatch(given) else new_request_id()
        self.started = False
        self.in_flight: set[object] | None = None  # the requests that it counts among, once admitted

    @property
    def raw_path(self) -> str:
        """`path` as it was sent, where the server says that."""
        raw: str = (self.scope.get("raw_path") or b"").decode(errors="replace") or quote(self.scope["path"])
        prefix_segments = self.scope["path"].count("/") - self.path.count("/")
        return "/" + raw.split("/", prefix_segments + 1)[-1]

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.started = True
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", self.request_id.encode())]
        return self._send(message)

    def leave(self) -> None:
        """It no longer counts against `limits.concurrent-requests`."""
        if self.in_flight:
            self.in_flight.discard(self)

    def through(self, send: Send) -> None:
        """Puts a middleware's `send` in the way of the response."""
        self._send = send

    async def respond(self, status: int, body: Any, headers: Headers = (), media_type: bytes = JSON) -> None:
        content = body if type(body) is bytes else encode(body)
        size, scope = len(content), self.scope
        headers = [(b"content-type", media_type), (b"content-length", b"%d" % size), *headers]
        if HOLD_HEAD in scope:
            scope[HOLD_HEAD].holds = size <= LARGEST_JOINED and scope["method"] != "HEAD"
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await asyncio.sleep(0)  # groups the system calls of concurrent requests: see docs/architecture.md
        await self._send({"type": "http.response.body", "body": content})

    async def body(self, limits: Limits) -> bytes:
        if int(self.headers.get(b"content-length", 0)) > limits.request_bytes:
            raise _too_large(limits.request_bytes)
        if self.headers.get(b"content-encoding", b"identity") != b"identity":
            raise AppError("parse-error", "The request's body must not be compressed")
        if self.scope.get(HAS_ARRIVED) and b"content-length" in self.headers:
            message = await self.receive()
            if "body" not in message:
                raise _left_early()
            return message["body"]
        return await self._arriving_body(limits)

    async def blocks(self, size: int, patience: float) -> AsyncGenerator[bytes]:
        """The body in pieces of about this size, each of which must arrive within `patience`."""
        more = True
        while more:
            block = bytearray()
            try:
                async with asyncio.timeout(patience):
                    while more and len(block) < size:
                        message = await self.receive()
                        if message["type"] == "http.disconnect":
                            raise _left_early()
                        block += message.get("body", b"")
                        more = message.get("more_body", False)
            except TimeoutError:
                raise AppError(
                    "timeout", "The body did not arrive in time (limits.request-timeout)"
                ) from None
            yield bytes(block)

    async def departure(self) -> None:
        """Returns once the caller has left."""
        while (await self.receive())["type"] != "http.disconnect":
            pass

    async def _arriving_body(self, limits: Limits) -> bytes:
        most = limits.request_bytes
        body, message = bytearray(), {"type": "http.request", "more_body": True}
        try:
            async with asyncio.timeout(limits.request_timeout):
                while message.get("more_body") and len(body) <= most:
                    message = await self.receive()
                    body += message.get("body", b"")
        except TimeoutError:
            raise AppError("timeout", "The body did not arrive in time (limits.request-timeout)") from None
        if len(body) > most:
            raise _too_large(most)
        if message["type"] == "http.disconnect":
            raise _left_early()
        # Some servers drop the body of a request that asks for an upgrade. It must not pass for an empty one.
        is_announced = b"transfer-encoding" in self.headers and b"upgrade" in self.headers
        if not body and (is_announced or int(self.headers.get(b"content-length", 0))):
            raise AppError("parse-error", "The request's body was lost. Send it without an Upgrade header")
        return bytes(body)


def _left_early() -> AppError:
    return AppError("parse-error", "The caller left before its body was read")


def _too_large(most: int) -> AppError:
    return AppError("quota-exceeded", f"The request is larger than {most} bytes (limits.request-bytes)")


def read_json[T](text: bytes, decoder: msgspec.json.Decoder[T], limits: Limits, wrong_shape: str) -> T:
    """`wrong_shape` is the code for JSON that parses, but is not of the decoder's type."""
    text = text.removeprefix(codecs.BOM_UTF8)
    if nests_deeper(text, limits.json_depth):
        message = f"The JSON nests deeper than {limits.json_depth} levels (limits.json-depth)"
        raise AppError("quota-exceeded", message)
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise AppError(wrong_shape, f"The request has the wrong shape: {str(error)[:300]}") from None
    except (msgspec.DecodeError, ValueError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error).removeprefix("JSON is ")
        raise AppError("parse-error", f"The request is not valid JSON: {cause}") from None


def error_headers(entry: ErrorEntry) -> list[tuple[bytes, bytes]]:
    """What HTTP has its own header for."""
    headers = [(b"www-authenticate", b"Bearer")] if entry.http_status == 401 else []
    if entry.retry_after_ms:
        headers.append((b"retry-after", b"%d" % ceil(entry.retry_after_ms / 1000)))
    if entry.code == "method-not-allowed" and entry.hint:
        headers.append((b"allow", ", ".join(entry.hint["allow"]).encode()))
    return headers


def is_json(headers: dict[bytes, bytes]) -> bool:
    """Any site can make a browser post a form. JSON, like a token, makes it ask for CORS first."""
    return headers.get(b"content-type", b"")[:16].lower() == b"application/json"


def is_local(headers: dict[bytes, bytes]) -> bool:
    """Whether it is for localhost, and from no other site: not by script, nor by rebinding a name."""
    host = headers.get(b"host", b"")
    is_loopback = host.partition(b":")[0] in (b"127.0.0.1", b"localhost")
    return is_loopback and headers.get(b"origin") in (None, b"http://" + host)


def require_version(header: bytes) -> None:
    if (major := header.partition(b".")[0][:20]) == b"%d" % VERSION:
        return
    actual = int(major) if major.isdigit() else major.decode("latin-1")
    message = f"The client speaks version {actual!r} of the API, and this server version {VERSION}"
    raise AppError(
        "schema-version-error", message, hint={"expectedVersion": VERSION, "actualVersion": actual}
    )


def wrong_method(message: str, *allowed: str) -> AppError:
    return AppError("method-not-allowed", message, hint={"allow": list(allowed)})
