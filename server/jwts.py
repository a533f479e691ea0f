"""End users' JWTs, checked against a secret or the issuer's published keys."""

import asyncio
import time
from math import inf
from typing import Any

import httpx
import jwt

from ..errors.entry import AppError
from ..project.model import Jwt
from ..project.values import encode
from ..resolvers.context import Caller

CLOCK_SKEW = 5
# A key that the issuer withdraws stops working within the sum of these two.
KEYS_FRESH_SECONDS = 300
TRUSTED_SECONDS = 60
# Anyone can send a token with an unknown key id, so that fetches the keys only this often.
SECONDS_BETWEEN_FETCHES = 2
FETCH_TIMEOUT = 5

_SECRET_ALGORITHMS = ["HS256", "HS384", "HS512"]
_PUBLIC_KEY_ALGORITHMS = {
    "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
    "EC": ["ES256", "ES384", "ES512"],
    "OKP": ["EdDSA"],
}
_CAUSES: list[tuple[type[Exception], str]] = [
    (jwt.ExpiredSignatureError, "has expired"),
    (jwt.ImmatureSignatureError, "is not valid yet"),
    (jwt.InvalidIssuerError, "is from another issuer"),
    (jwt.InvalidAudienceError, "is for another audience"),
    (jwt.MissingRequiredClaimError, "lacks one of the claims iss, aud, sub and exp"),
    (jwt.InvalidSignatureError, "has a bad signature"),
    (Exception, "is malformed, or uses another algorithm"),
]


class Verifier:
    def __init__(self, settings: Jwt) -> None:
        self._settings = settings
        self._scopes = frozenset(f"env:{name}" for name in settings.environments or ())
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = self._tried = -inf
        self._failure: str | None = None
        self._fetching = asyncio.Lock()

    async def verify(self, token: str) -> tuple[Caller, float]:
        """The user, and until when the same token need not be checked again."""
        settings = self._settings
        try:
            key, algorithms = await self._key_for(token)
            claims = jwt.decode(
                token,
                key,
                algorithms,
                audience=settings.audience,
                issuer=settings.issuer,
                leeway=CLOCK_SKEW,
                options={"require": ["exp", "sub"], "verify_iat": False},
            )
            if not claims["sub"]:
                raise jwt.MissingRequiredClaimError("sub")
            id = f"user:{encode([settings.issuer, claims['sub']]).decode()}"
            until = min(float(claims["exp"]), time.time() + TRUSTED_SECONDS)
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            cause = next(cause for kind, cause in _CAUSES if isinstance(error, kind))
            raise AppError("authentication-error", f"The token {cause}") from None
        return Caller("user", id, self._scopes, claims), until

    async def _key_for(self, token: str) -> tuple[Any, list[str]]:
        """The algorithms follow from the key, never from the token."""
        if self._settings.secret:
            return self._settings.secret, _SECRET_ALGORITHMS
        id = jwt.get_unverified_header(token).get("kid")
        is_stale = time.monotonic() > self._fetched + KEYS_FRESH_SECONDS
        if id not in self._keys or (is_stale and not self._fetching.locked()):
            await self._fetch()
        if id in self._keys:  # while the issuer is away, its last keys stand
            return self._keys[id].key, _PUBLIC_KEY_ALGORITHMS[self._keys[id].key_type]
        if self._failure:
            message = "The identity provider's keys cannot be fetched"
            raise AppError("unavailable", message, private=self._failure, retry_after_ms=2000)
        raise AppError("authentication-error", "The token is signed with an unknown key")

    async def _fetch(self) -> None:
        asked = time.monotonic()
        async with self._fetching:
            if self._tried >= asked:
                return
            # A key may have been published since the last fetch, so its token waits for the next one.
            await asyncio.sleep(max(0, self._tried + SECONDS_BETWEEN_FETCHES - asked))
            try:
                async with httpx.AsyncClient(timeout=FETCH_TIMEOUT) as client:
                    response = (await client.get(self._settings.jwks_url or "")).raise_for_status()
                published = jwt.PyJWKSet.from_dict(response.json()).keys
            except (httpx.HTTPError, jwt.PyJWTError, ValueError, AttributeError) as error:
                self._failure = repr(error)
            else:
                keys = [
                    key
                    for key in published
                    if key.public_key_use != "enc" and key.key_type in _PUBLIC_KEY_ALGORITHMS
                ]
                self._keys = {key.key_id: key for key in keys} | ({None: keys[0]} if len(keys) == 1 else {})
                self._fetched, self._failure = time.monotonic(), None
            self._tried = time.monotonic()
