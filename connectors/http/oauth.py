"""Access tokens by OAuth 2's client credentials grant."""

import asyncio
import ssl
import time
from collections.abc import Callable
from math import inf
from pathlib import Path
from urllib.parse import quote

import httpx
import msgspec

from ...errors.classify import ConnectorError
from .answers import retry_after
from .credentials import basic
from .settings import OAuth2
from .syntax import is_header_value
from .transport import unusable_tls_files

RENEW_EARLY = 30.0  # seconds, or half of a shorter life


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class Tokens:
    """`on_secret` is told each secret before it is sent anywhere."""

    def __init__(
        self,
        settings: OAuth2,
        timeout: float,
        trusted: Path | None,
        identity: list[Path],
        on_secret: Callable[[str], None],
    ) -> None:
        self._settings, self._timeout, self._on_secret = settings, timeout, on_secret
        self._trusted, self._identity = trusted, identity
        self._client: httpx.AsyncClient | None = None
        self._authorization, self._renew_at = "", -inf
        self._fetching: asyncio.Task[str | ConnectorError] | None = None

    async def authorization(self, refused: str | None = None) -> str:
        """The header's value. `refused` is one that the upstream has just answered with a 401."""
        if refused == self._authorization:
            self._authorization, self._renew_at = "", -inf
        if time.monotonic() < self._renew_at:
            return self._authorization
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._outcome())
        # All who need a token share one request, which outlives any one of them.
        outcome = await asyncio.shield(self._fetching)
        if isinstance(outcome, ConnectorError):
            raise outcome
        return outcome

    async def _outcome(self) -> str | ConnectorError:
        """A failure is a value, because all its callers may have gone."""
        try:
            return self._accept(time.monotonic(), await self._ask())
        except ConnectorError as error:
            return error
        except httpx.TimeoutException as error:
            return ConnectorError("The OAuth token endpoint timed out", "timeout", private=repr(error))
        except httpx.HTTPError as error:
            return ConnectorError(
                "The OAuth token endpoint cannot be reached", "connection", private=repr(error)
            )

    async def _ask(self) -> httpx.Response:
        settings = self._settings
        scope = settings.scopes if isinstance(settings.scopes, str) else " ".join(settings.scopes)
        form = {"grant_type": "client_credentials", "scope": scope, "audience": settings.audience}
        headers = {"Accept": "application/json"}
        if settings.client_auth == "body":
            form |= {"client_id": settings.client_id, "client_secret": settings.client_secret}
        else:  # RFC 6749 has both parts URL-encoded first
            headers["Authorization"] = basic(quote(settings.client_id, ""), quote(settings.client_secret, ""))
            self._on_secret(headers["Authorization"])
        self._client = self._client or httpx.AsyncClient(verify=self._tls(), timeout=self._timeout)
        data = {name: value for name, value in form.items() if value}
        return await self._client.post(settings.token_url.strip(), data=data, headers=headers)

    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        try:
            if self._trusted:
                context.load_verify_locations(self._trusted)
            if self._identity:
                context.load_cert_chain(self._identity[0], self._identity[-1], password="")
        except OSError as error:
            raise unusable_tls_files(error) from None
        return context

    def _accept(self, asked_at: float, answer: httpx.Response) -> str:
        status = answer.status_code
        if not answer.is_success:
            raise ConnectorError(
                f"The OAuth token endpoint gave no token (HTTP {status})",
                "unavailable" if status >= 500 else "rate-limit" if status == 429 else "auth",
                retry_after=retry_after(answer.headers.get("retry-after", "")),
                private=answer.text,
            )
        try:
            grant = msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError):
            grant = None
        if grant is None or not grant.access_token or not is_header_value(grant.access_token):
            raise ConnectorError("The OAuth token endpoint's answer has no usable access_token", "auth")
        life = inf if grant.expires_in is None else grant.expires_in
        self._authorization = f"Bearer {grant.access_token}"
        self._renew_at = asked_at + max(life - RENEW_EARLY, life / 2)
        self._on_secret(self._authorization)
        return self._authorization

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
        if self._client:
            await self._client.aclose()
