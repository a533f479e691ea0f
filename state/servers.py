"""The heartbeats of the processes that run flows. A beat is a count, so their clocks need not agree."""

from .database import Queries


async def beat(state: Queries, server: str, count: int) -> None:
    upsert = "insert into run_servers values ($1, $2) on conflict (id) do update set beat = excluded.beat"
    await state.fetch(upsert, server, count)


async def beats(state: Queries) -> dict[str, int]:
    return {server: count for server, count in await state.fetch("select id, beat from run_servers")}  # noqa: C416


async def forget(state: Queries, server: str) -> None:
    await state.fetch("delete from run_servers where id = $1", server)
