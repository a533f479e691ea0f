"""Filters, orders and pages records for a back end that cannot do so itself, by the same rules as SQL."""

import asyncio
import fnmatch
import functools
import operator
import re
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from ..errors.classify import ConnectorError, invalid
from ..errors.entry import Detail
from ..project.values import JsonObject, as_text
from .entities import bad_cursor
from .query import Compare, Filter, Join, Order, Page, Query

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    name: getattr(operator, function)
    for name, function in {"eq": "eq", "ne": "ne", "lt": "lt", "lte": "le", "gt": "gt", "gte": "ge"}.items()
}


def page_of(records: Iterable[JsonObject], query: Query) -> Page:
    """The page that the query asks for, out of all records. A `datetime` compares as a time."""
    return _cut(_sorted(_matching(records, query), query), query)


async def scan_page(batches: AsyncIterable[Sequence[JsonObject]], query: Query, *, in_order: bool) -> Page:
    """As `page_of`, for more records than memory should hold.

    Batches that come `in_order` start after the query's cursor, and are read only until the page is full.
    """

    def merged(kept: list[JsonObject], batch: Sequence[JsonObject]) -> list[JsonObject]:
        kept = kept + _matching(batch, query)
        return (kept if in_order else _sorted(kept, query))[: query.first + 1]

    kept: list[JsonObject] = []
    async for batch in batches:
        kept = await asyncio.to_thread(merged, kept, batch)  # a long filter must not hold up other requests
        if in_order and len(kept) > query.first:
            break
    return _cut(kept, query)


def key_cursor(query: Query, key: str) -> str | None:
    """The key after which a page in the order of that key starts, or None for a page in another order."""
    if query.order[0] != Order(key):
        return None
    if query.after is None:
        return ""
    if len(query.after) != len(query.order) or not isinstance(last := query.after[0], str):
        raise bad_cursor()
    return last


def refuse_comparing(query: Query, fields: Collection[str]) -> None:
    """For fields that are too large to be read for every record."""
    compared = {
        "where": [condition.field for condition in _comparisons(query.where)],
        "orderBy": [order.field for order in query.order],
    }
    for argument, names in compared.items():
        for name in names:
            if name in fields:
                raise invalid(Detail([argument], f"{argument} cannot use {name}", "unsupported"))


def _comparisons(condition: Filter | None) -> Iterator[Compare]:
    if isinstance(condition, Compare):
        yield condition
    elif condition is not None:
        for part in condition.parts if isinstance(condition, Join) else [condition.part]:
            yield from _comparisons(part)


def _matching(records: Iterable[JsonObject], query: Query) -> list[JsonObject]:
    return [record for record in records if query.where is None or matches(record, query.where)]


def _sorted(kept: list[JsonObject], query: Query) -> list[JsonObject]:
    for order in reversed(query.order):
        kept.sort(key=lambda record, field=order.field: _rank(record.get(field)), reverse=order.descending)
    if query.after is not None:
        if len(query.after) != len(query.order):
            raise bad_cursor()
        kept = [record for record in kept if _follows(record, query.after, query.order)]
    return kept


def _cut(kept: list[JsonObject], query: Query) -> Page:
    page = kept[: query.first]
    position = [page[-1].get(order.field) for order in query.order] if page else None
    return Page(page, len(kept) > len(page), position)


def matches(record: JsonObject, condition: Filter) -> bool | None:
    """None where a null leaves it unknown, which `not` does not turn into a match."""
    if isinstance(condition, Compare):
        return _compare(record.get(condition.field), condition)
    if isinstance(condition, Join):
        verdicts = {matches(record, part) for part in condition.parts}
        deciding = condition.operator == "or"
        return deciding if deciding in verdicts else None if None in verdicts else not deciding
    verdict = matches(record, condition.part)
    return None if verdict is None else not verdict


def _compare(value: Any, condition: Compare) -> bool | None:
    if condition.operator == "isNull":
        return (value is None) == condition.value
    if value is None:
        return None
    if condition.operator == "in":
        if isinstance(value, datetime):
            return any(_rank(value) == _rank(_as_time(item, _bad_time)) for item in condition.value)
        return value in condition.value
    if condition.operator == "like":
        return _like(condition.value).match(as_text(value)) is not None
    operand = _as_time(condition.value, _bad_time) if isinstance(value, datetime) else condition.value
    return _COMPARISONS[condition.operator](_rank(value), _rank(operand))


def _as_time(text: Any, refusal: Callable[[], ConnectorError]) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise refusal() from None


def _bad_time() -> ConnectorError:
    return invalid(
        Detail(["where"], "where takes a time in ISO 8601, such as 2030-01-31T12:00:00Z", "format")
    )


def like_as_glob(pattern: str) -> str:
    """`%` is any text, `_` any character, and a backslash takes the next character as it is."""

    def translate(match: re.Match[str]) -> str:
        literal = match[0][-1]
        return {"%": "*", "_": "?"}.get(match[0]) or (f"[{literal}]" if literal in "*?[" else literal)

    return re.sub(r"\\.|[%_*?\[]", translate, pattern, flags=re.DOTALL)


@functools.lru_cache(maxsize=16)
def _like(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(like_as_glob(pattern)))  # fnmatch's patterns never backtrack badly


def _rank(value: Any) -> tuple[int, Any]:
    """Makes values of all types comparable: numbers and times, then text, then the rest, then null."""
    if isinstance(value, datetime):
        return 0, value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, int | float | Decimal):
        return 0, value
    return (3, 0) if value is None else (1 if isinstance(value, str) else 2, as_text(value))


def _follows(record: JsonObject, position: list[Any], orders: tuple[Order, ...]) -> bool:
    for order, last in zip(orders, position, strict=True):
        value = record.get(order.field)
        is_time = isinstance(value, datetime) and last is not None
        own, other = _rank(value), _rank(_as_time(last, bad_cursor) if is_time else last)
        if own != other:
            return (own > other) != order.descending
    return False
