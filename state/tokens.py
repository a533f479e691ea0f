"""Scoped tokens. Only their digests are stored."""

import hashlib
import secrets
import time
from typing import NamedTuple

from .database import Queries, Row

PREFIX = "cft_"

_COLUMNS = "id, name, scopes, created_at, expires_at"


class Token(NamedTuple):
    id: str
    name: str | None
    scopes: list[str]
    created_at: float
    expires_at: float | None


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: Row) -> Token:
    id, name, scopes, created_at, expires_at = row
    return Token(id, name, scopes.split(), created_at, expires_at)


async def create_token(state: Queries, scopes: list[str], name: str | None, lifetime: float | None) -> str:
    """The secret, which holds the token's id so that whoever finds one can tell which to revoke."""
    id, now = secrets.token_hex(6), time.time()
    secret = f"{PREFIX}{id}_{secrets.token_hex(24)}"
    row = id, name, " ".join(scopes), now, None if lifetime is None else now + lifetime, digest_of(secret)
    await state.fetch(f"insert into tokens ({_COLUMNS}, digest) values ($1, $2, $3, $4, $5, $6)", *row)
    return secret


async def find_token(state: Queries, secret: str) -> Token | None:
    rows = await state.fetch(f"select {_COLUMNS} from tokens where digest = $1", digest_of(secret))
    return _token(rows[0]) if rows else None


async def list_tokens(state: Queries) -> list[Token]:
    return [_token(row) for row in await state.fetch(f"select {_COLUMNS} from tokens order by created_at")]


async def revoke_token(state: Queries, id_or_secret: str) -> bool:
    sql = "delete from tokens where id = $1 or digest = $2 returning id"
    return bool(await state.fetch(sql, id_or_secret, digest_of(id_or_secret)))
