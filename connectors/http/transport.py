"""Sends a request and reads its answer. This is the only module that knows pyreqwest."""

import asyncio
import atexit
import gzip
import io
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import msgspec
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import BuilderError, ConnectTimeoutError, DecodeError, RequestError
from pyreqwest.http import Url
from pyreqwest.response import Response

from ...errors.classify import ConnectorError
from ..budget import hold
from ..call import Call

LONGEST_URL = 65_000  # the library refuses 64 KiB
LONGEST_CONNECT = 10.0
MOST_REDIRECTS = 5
# Under the 5 s after which Node, uvicorn and Apache close an idle socket, so that a write seldom meets one.
IDLE_SOCKET_LIFE = timedelta(seconds=4)
_READ_SIZE = 256 * 1024  # the library reserves this much for each read of an answer with no stated length
_LONGEST_INFLATED_INLINE = 16 * 1024
_COMPRESSIONS = {"gzip", "x-gzip", "deflate", "br", "zstd", "compress"}
_USUAL_HEADERS = {"user-agent": "clearfault", "accept-encoding": "gzip, deflate, br, zstd"}


class HttpRequest(msgspec.Struct, gc=False):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None = None

    def __str__(self) -> str:
        """For the log, without the query, where credentials may be."""
        return f"{self.method} {self.url.partition('?')[0][:500]}"


class Headers(Mapping[str, str]):
    """An answer's headers, fetched when asked for. The library cannot read a value that is not ASCII."""

    __slots__ = ("_response",)

    def __init__(self, response: Response) -> None:
        self._response = response

    def text(self, name: str) -> str:
        """Empty where the header is absent."""
        try:
            return ", ".join(self._response.get_header_all(name))
        except ValueError:
            return ""

    def is_unreadable(self, name: str) -> bool:
        try:
            self._response.get_header_all(name)
        except ValueError:
            return True
        return False

    def __getitem__(self, name: str) -> str:
        if text := self.text(name):
            return text
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return filter(self.text, dict.fromkeys(self._response.headers))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Answer(msgspec.Struct, gc=False):
    request: HttpRequest
    status: int
    headers: Headers
    body: bytes | None  # None where it is past the limit


def origin_of(url: str) -> str | None:
    return Url(url).origin_ascii if Url.is_valid(url) else None


def resolved(url: str, reference: str) -> str | None:
    """Where a link in the answer from `url` leads."""
    with suppress(ValueError):
        return str(Url(url).join(reference)) if reference else None
    return None


def same_origin_url(url: str, reference: str) -> str | None:
    """As `resolved`, unless that is another origin."""
    with suppress(ValueError):
        target = Url(url).join(reference).with_fragment(None)
        if target.origin_ascii == origin_of(url) and "@" not in target.authority:
            return str(target)
    return None


async def fetch(
    url: str,
    limit: int,
    timeout: float,
    admit: Callable[[str], None],
    headers: dict[str, str] | None = None,
    body: bytes | None = None,
) -> Answer:
    """Gets a document, with the same proxies and certificate authorities as a connector's calls.

    `admit` gets the URL and each redirect's, and raises for one that must not be visited.
    """
    transport = Transport({}, limit, None, [])
    try:
        async with asyncio.timeout(timeout):
            for _ in range(MOST_REDIRECTS + 1):
                admit(url)
                if not url.lower().startswith(("http://", "https://")) or origin_of(url) is None:
                    raise ConnectorError("This is not an http or https URL", "config")
                request = HttpRequest("POST" if body else "GET", url, headers or {}, body)
                answer = await transport.send(request, Call(""), timeout, reads=True)
                if answer.body is None:
                    raise ConnectorError(f"The document is larger than {limit} bytes", "quota")
                target = resolved(url, answer.headers.text("location")) if 300 < answer.status < 400 else None
                if target is None:
                    return answer
                url = target
            raise ConnectorError(f"The server redirects more than {MOST_REDIRECTS} times", "config")
    except TimeoutError:
        raise ConnectorError(f"The server did not answer within {timeout:g}s", "timeout") from None
    finally:
        await transport.close()


class Transport:
    """`trusted` is a PEM file of certificate authorities, and `identity` the client's certificate and key."""

    def __init__(
        self, headers: dict[str, str], limit: int, trusted: Path | None, identity: list[Path]
    ) -> None:
        self._headers, self._limit = _USUAL_HEADERS | headers, limit
        self._trusted, self._identity = trusted, identity
        self._clients: dict[tuple[float, bool], Client] = {}

    async def send(self, request: HttpRequest, call: Call, timeout: float, *, reads: bool) -> Answer:
        if len(request.url) > LONGEST_URL:
            raise ConnectorError(f"The params make a URL of more than {LONGEST_URL} characters", "quota")
        await asyncio.sleep(0)  # groups the system calls of concurrent requests: see docs/architecture.md
        pooled = True
        while True:
            builder = (
                self._client(timeout, pooled).request(request.method, request.url).headers(request.headers)
            )
            if request.body:
                builder = builder.body_bytes(request.body)
            elif request.method in ("POST", "PUT", "PATCH"):
                builder = builder.header("content-length", "0")
            try:
                async with builder.streamed_read_buffer_limit(_READ_SIZE).build_streamed() as response:
                    return Answer(request, response.status, Headers(response), await self._read(response))
            except RequestError as error:
                causes = [cause["message"] for cause in error.details["causes"] or ()]
                if not (pooled and reads and "client error (SendRequest)" in causes):
                    raise _failure(error, causes, request, call) from None
            pooled = False  # the pool's other sockets may be as stale as that one

    async def _read(self, response: Response) -> bytes | None:
        reader = response.body_reader
        pieces: list[memoryview] = []
        size = 0
        while piece := await reader.read(_READ_SIZE):
            if (size := size + len(piece)) > self._limit:
                return None
            pieces.append(memoryview(piece))
            if len(piece) < _READ_SIZE:
                break
            hold(len(piece))
        body, headers = b"".join(pieces), Headers(response)
        # The library has removed this header where it has decompressed the body.
        encoding = headers.text("content-encoding")
        if not (encoding and body):
            return body
        if len(body) > _LONGEST_INFLATED_INLINE:
            inflated = await asyncio.to_thread(_inflated, body, encoding, self._limit)
        else:
            inflated = _inflated(body, encoding, self._limit)
        hold(len(inflated or b""))
        return inflated

    def _client(self, timeout: float, pooled: bool) -> Client:
        client = self._clients.get((timeout, pooled))
        if client is None:
            client = self._clients[timeout, pooled] = self._build(timeout, pooled)
        return client

    def _build(self, timeout: float, pooled: bool) -> Client:
        # Connecting gives up before the call does. That is the only way to learn that nothing was sent.
        connecting = timedelta(seconds=min(timeout * 0.8, LONGEST_CONNECT))
        builder = ClientBuilder().follow_redirects(False).connect_timeout(connecting)
        builder = builder.gzip(False)  # the library would stop, silently, after a body's first gzip member
        builder = builder.default_headers(self._headers).pool_idle_timeout(IDLE_SOCKET_LIFE)
        if not pooled:
            builder = builder.pool_max_idle_per_host(0)
        try:
            if self._trusted:
                builder = builder.add_root_certificate_pem(self._trusted.read_bytes())
            if self._identity:
                builder = builder.identity_pem(b"\n".join(path.read_bytes() for path in self._identity))
            with _as_batch_work():
                return builder.build()
        except (OSError, ValueError, BuilderError) as error:
            raise unusable_tls_files(error) from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


def _inflated(body: bytes, encoding: str, limit: int) -> bytes | None:
    for name in reversed(encoding.lower().replace(",", " ").split()):
        if name not in _COMPRESSIONS:
            continue  # `identity`, or a character set that a server put in the wrong header
        if not name.endswith("gzip"):
            raise _not_decompressed(f"Content-Encoding: {encoding}")
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise _not_decompressed(str(error)) from None
        if len(body) > limit:
            return None
    return body


def _not_decompressed(private: str) -> ConnectorError:
    return ConnectorError("Failed to parse the answer: it does not decompress", "parse", private=private)


@contextmanager
def _as_batch_work() -> Generator[None]:
    """The first client starts the library's I/O thread, which inherits this scheduling policy.

    On a shared core that thread would otherwise preempt the event loop for each call. As batch work it waits
    its turn and takes many calls at once, which saves a fifth of a request's CPU time.
    """
    changed = False
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            changed = True
    try:
        yield
    finally:
        if changed:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@atexit.register
def _wait_for_io_thread() -> None:
    """The library's thread may still be in the call that woke the event loop. To exit now would abort."""
    give_up, ours = time.monotonic() + 1, {thread.ident for thread in threading.enumerate()}
    frames = sys._current_frames  # pyright: ignore[reportPrivateUsage]
    while frames().keys() - ours and time.monotonic() < give_up:
        time.sleep(0.001)


def unusable_tls_files(error: Exception) -> ConnectorError:
    return ConnectorError("The connection's tls files cannot be used", "config", private=str(error))


def _failure(error: RequestError, causes: list[str], request: HttpRequest, call: Call) -> ConnectorError:
    reason = ": ".join(cause for cause in causes if " for url (" not in cause) or error.message
    private = f"{request}: {reason}"
    if "client error (Connect)" in causes:
        call.in_doubt = False
        if isinstance(error, ConnectTimeoutError):
            return ConnectorError("Connecting to the upstream timed out", "timeout", private=private)
        return ConnectorError(_connect_failure(reason.lower()), "connection", private=private)
    if isinstance(error, DecodeError) and "error reading a body from connection" not in causes:
        return _not_decompressed(private)
    return ConnectorError("Connection reset before the answer was complete", "connection", private=private)


def _connect_failure(reason: str) -> str:
    if "refused" in reason:
        return "Connection refused"
    if "dns error" in reason:
        return "The upstream's host name does not resolve"
    if "certificate" in reason:
        return "The upstream's TLS certificate was not accepted"
    return "Could not connect to the upstream"
