"""Links to a run's read-only page. Only the digest of a link's token is kept."""

from .database import Queries
from .tokens import digest_of


async def insert_share(state: Queries, id: str, token: str, run: str, expires_at: int) -> None:
    await state.fetch("insert into run_shares values ($1, $2, $3, $4)", id, digest_of(token), run, expires_at)


async def find_share(state: Queries, token: str) -> tuple[str, int] | None:
    """Its run, and when it expires."""
    rows = await state.fetch(
        "select run, expires_at from run_shares where token_digest = $1", digest_of(token)
    )
    return (rows[0][0], rows[0][1]) if rows else None


async def starter_of_share(state: Queries, id: str) -> str | None:
    rows = await state.fetch(
        "select starter from run_shares s join runs on runs.id = run where s.id = $1", id
    )
    return rows[0][0] if rows else None


async def expire_share(state: Queries, id: str) -> None:
    await state.fetch("update run_shares set expires_at = 0 where id = $1", id)
