"""End users' JWTs, checked against a secret or the issuer's published keys."""

import asyncio
import time
from math import inf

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
_PUBLIC_KEY_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_PUBLIC_KEY_ALGORITHMS.append("EdDSA")
_CAUSES: list[tuple[type[Exception], str]] = [
    (jwt.ExpiredSignatureError, "has expired"),
    (jwt.ImmatureSignatureError, "is not valid yet"),
    (jwt.InvalidIssuerError, "is from another issuer"),
    (jwt.InvalidAudienceError, "is for another audience"),
    (jwt.MissingRequiredClaimError, "lacks one of the claims iss, aud, sub and exp"),
    (jwt.InvalidSignatureError, "has a bad signature"),
    (jwt.InvalidAlgorithmError, "is signed with an algorithm that its key does not have"),
    (Exception, "is malformed"),
]


class Verifier:
    def __init__(self, settings: Jwt) -> None:
        self._settings = settings
        self._scopes = frozenset(f"env:{name}" for name in settings.environments or ())
        self._published = _PublishedKeys(settings.jwks_url or "")

    async def verify(self, token: str) -> tuple[Caller, float]:
        """The user, and until when the same token need not be checked again."""
        settings = self._settings
        try:
            key, algorithm = await self._key_for(token)
            claims = jwt.decode(
                token,
                key,
                [algorithm],
                audience=settings.audience,
                issuer=settings.issuer,
                leeway=CLOCK_SKEW,
                options={"require": ["exp", "sub"], "verify_iat": False},
            )
            if not claims["sub"]:
                raise jwt.MissingRequiredClaimError("sub")
            encode(claims)  # Python's parser lets half a surrogate pair pass, which nothing can send or store
            until = min(float(claims["exp"]), time.time() + TRUSTED_SECONDS)
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            cause = next(cause for kind, cause in _CAUSES if isinstance(error, kind))
            raise AppError("authentication-error", f"The token {cause}") from None
        id = f"user:{encode([settings.issuer, claims['sub']]).decode()}"
        return Caller("user", id, self._scopes, claims), until

    async def _key_for(self, token: str) -> tuple[jwt.Key | jwt.PyJWK, str]:
        """The settings fix the kind of algorithm, and a published key that names its own takes no other."""
        header, secret = jwt.get_unverified_header(token), self._settings.secret
        algorithm = header.get("alg", "")
        if algorithm not in (_SECRET_ALGORITHMS if secret else _PUBLIC_KEY_ALGORITHMS):
            raise jwt.InvalidAlgorithmError
        key = jwt.Key.load(secret, algorithm) if secret else await self._published.find(header.get("kid"))
        return key, algorithm


class _PublishedKeys:
    """While the issuer is away, its last keys stand."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = self._tried = -inf
        self._failure: str | None = None
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, id: str | None) -> jwt.PyJWK:
        if id not in self._keys or time.monotonic() > self._fetched + KEYS_FRESH_SECONDS:
            if self._fetching is None or self._fetching.done():
                self._fetching = asyncio.create_task(self._fetch())
            if id not in self._keys or self._failure is None:  # an issuer that hangs delays its users once
                await asyncio.shield(self._fetching)
        if id in self._keys:
            return self._keys[id]
        if self._failure is not None:
            message = "The identity provider's keys cannot be fetched"
            wait = SECONDS_BETWEEN_FETCHES * 1000
            raise AppError("unavailable", message, private=self._failure, retry_after_ms=wait)
        raise AppError("authentication-error", "The token is signed with an unknown key")

    async def _fetch(self) -> None:
        # A key may have been published since the last fetch, so its token waits for the next one.
        await asyncio.sleep(max(0, self._tried + SECONDS_BETWEEN_FETCHES - time.monotonic()))
        try:
            async with asyncio.timeout(FETCH_TIMEOUT), httpx.AsyncClient() as client:
                response = (await client.get(self._url)).raise_for_status()
            published = jwt.PyJWKSet.from_dict(response.json()).keys
            keys = [key for key in published if key.public_key_use != "enc"]
            self._keys = {key.key_id: key for key in keys} | ({None: keys[0]} if len(keys) == 1 else {})
            self._fetched, self._failure = time.monotonic(), None
        except Exception as error:  # whatever the issuer did, it is no fault of the token
            self._failure = repr(error)
        self._tried = time.monotonic()
