"""Single values that all workers and servers share."""

from .database import Queries


async def read_setting(state: Queries, name: str) -> str | None:
    rows = await state.fetch("select value from settings where name = $1", name)
    return rows[0][0] if rows else None


async def write_setting(state: Queries, name: str, value: str) -> None:
    await state.fetch(
        "insert into settings values ($1, $2) on conflict (name) do update set value = excluded.value",
        name,
        value,
    )


async def setting_or(state: Queries, name: str, first_value: str) -> str:
    """The stored value. Of several workers that bring a first value, one wins for all."""
    [[value]] = await state.fetch(
        "insert into settings values ($1, $2) on conflict (name) "
        "do update set name = excluded.name returning value",
        name,
        first_value,
    )
    return value
