"""Single values that all workers and servers share."""

from .database import Queries


async def setting_or(state: Queries, name: str, first_value: str) -> str:
    """The stored value. Of several workers that bring a first value, one wins for all."""
    [[value]] = await state.fetch(
        "insert into settings values ($1, $2) on conflict (name) "
        "do update set name = excluded.name returning value",
        name,
        first_value,
    )
    return value
