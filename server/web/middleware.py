"""What every request passes first: its id, CORS, and the guarantee that a failure has a typed body."""

from collections.abc import Awaitable

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ...errors.entry import AppError
from ...errors.render import as_app_error, refusal_body
from ..graphql import http as graphql_http
from ..mcp.authorization import challenge
from ..mcp.serve import serve_mcp
from ..rest.serve import serve_rest
from ..worker.worker import Worker
from .exchange import Exchange, error_headers, is_local, require_version

EXCHANGE = "clearfault.exchange"  # in the scope, for Starlette's routes

_NEVER_SHED = {"/healthz", "/readyz", "/metrics"}


class Middleware:
    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        self._app, self._worker = app, worker
        self._cors = _Cors(self._behind_cors, worker)
        self._route = worker.meter.around(self._dispatch)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["type"] != "http":
            if scope["type"] == "websocket" and self._worker.is_demo and not is_local(dict(scope["headers"])):
                return send({"type": "websocket.close"})
            return self._app(scope, receive, send)
        exchange = scope[EXCHANGE] = Exchange(scope, receive, send)
        if b"origin" not in exchange.headers:
            return self._route(exchange)
        return self._cors(scope, receive, exchange.send if scope["method"] == "OPTIONS" else send)

    async def _behind_cors(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "OPTIONS":
            scope[EXCHANGE].through(send)
        await self._route(scope[EXCHANGE])

    async def _dispatch(self, exchange: Exchange) -> None:
        worker = self._worker
        try:
            if worker.is_demo and not is_local(exchange.headers):
                raise AppError("permission-denied", "The demo answers only its own pages, on localhost")
            if b"clearfault-version" in exchange.headers:
                require_version(exchange.headers[b"clearfault-version"])
            if exchange.path not in _NEVER_SHED:
                worker.admit(exchange, exchange.scope, exchange.headers)
                exchange.in_flight = worker.admission.in_flight
            # The busy routes skip Starlette's router.
            if exchange.path == "/graphql":
                await graphql_http.serve_graphql(worker, exchange)
            elif exchange.path.startswith("/v1/"):
                await serve_rest(worker, exchange)
            elif exchange.path == "/mcp":
                await serve_mcp(worker, exchange)
            else:
                await self._app(exchange.scope, exchange.receive, exchange.send)
        except Exception as error:
            await self._refuse(exchange, as_app_error(error))
        finally:
            exchange.leave()
            del exchange.scope[EXCHANGE]  # a cycle, which would cost the collector a pause

    async def _refuse(self, exchange: Exchange, error: AppError) -> None:
        entry = error.entry
        if exchange.path == "/graphql" and not exchange.started:
            return await graphql_http.refuse(self._worker, exchange, error)
        self._worker.log.refusal(exchange.request_id, error)
        if not exchange.started:
            needs_token = exchange.path == "/mcp" and entry.http_status == 401
            headers = (
                [(b"www-authenticate", challenge(exchange.scope))] if needs_token else error_headers(entry)
            )
            await exchange.respond(entry.http_status, refusal_body(entry, exchange.request_id), headers)
        return None


class _Cors(CORSMiddleware):
    """Its origins are the current project's, so they follow a reload."""

    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        super().__init__(
            app,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[
                "X-Request-Id",
                "Retry-After",
                "WWW-Authenticate",
                "ETag",
                "Content-Range",
                "Content-Disposition",
            ],
        )
        self._worker = worker

    def is_allowed_origin(self, origin: str) -> bool:
        return self._worker.allows_origin(origin)
