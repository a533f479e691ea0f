"""Idempotency keys. Each change is one conditional statement, so that two workers never hold one key."""

from typing import NamedTuple

from .database import Queries

# As `held_until`: nobody holds the key. Without a result, the outcome of its write is unknown.
UNHELD = 0.0


class Key(NamedTuple):
    request: str
    held_until: float
    result: str | None


async def claim_key(
    state: Queries, id: str, request: str, *, now: float, until: float, expiry: float
) -> bool:
    """Whether the key was new, or had expired. One that is held does not expire."""
    sql = """insert into idempotency_keys values ($1, $2, $3, $4, null)
        on conflict (id) do update set request = $2, held_until = $3, expires_at = $4, result = null
        where idempotency_keys.expires_at < $5 and idempotency_keys.held_until < $5 returning id"""
    return bool(await state.fetch(sql, id, request, until, expiry, now))


async def read_key(state: Queries, id: str) -> Key | None:
    rows = await state.fetch("select request, held_until, result from idempotency_keys where id = $1", id)
    return Key(*rows[0]) if rows else None


async def pass_key(state: Queries, id: str, held_until: float, until: float) -> bool:
    """Whether the key was still as its reader saw it."""
    sql = """update idempotency_keys set held_until = $3
        where id = $1 and held_until = $2 and result is null returning id"""
    return bool(await state.fetch(sql, id, held_until, until))


async def settle_key(state: Queries, id: str, request: str, result: str) -> None:
    """A holder that was taken to have crashed may still settle: a known outcome beats an unknown one."""
    sql = """update idempotency_keys set result = $3, held_until = $4
        where id = $1 and request = $2 and result is null"""
    await state.fetch(sql, id, request, result, UNHELD)


async def release_key(state: Queries, id: str, held_until: float) -> None:
    await state.fetch("delete from idempotency_keys where id = $1 and held_until = $2", id, held_until)


async def prune_keys(state: Queries, now: float) -> None:
    await state.fetch("delete from idempotency_keys where expires_at < $1 and held_until < $1", now)
