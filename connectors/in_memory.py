"""Filters, orders and pages records for a back end that cannot do so itself, by the same rules as SQL."""

import fnmatch
import functools
import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from ..project.values import JsonObject, as_text
from .entities import bad_cursor
from .query import Compare, Filter, Join, Order, Page, Query

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    name: getattr(operator, function)
    for name, function in {"eq": "eq", "ne": "ne", "lt": "lt", "lte": "le", "gt": "gt", "gte": "ge"}.items()
}


def page_of(records: Iterable[JsonObject], query: Query) -> Page:
    kept = [record for record in records if query.where is None or matches(record, query.where)]
    for order in reversed(query.order):
        kept.sort(key=lambda record, field=order.field: _rank(record.get(field)), reverse=order.descending)
    if query.after is not None:
        if len(query.after) != len(query.order):
            raise bad_cursor()
        kept = [record for record in kept if _follows(record, query.after, query.order)]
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
        return value in condition.value
    if condition.operator == "like":
        return _like(condition.value).match(as_text(value)) is not None
    return _COMPARISONS[condition.operator](_rank(value), _rank(condition.value))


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
    """Makes values of all types comparable: numbers, then text, then the rest, then null."""
    if isinstance(value, int | float | Decimal):
        return 0, value
    return (3, 0) if value is None else (1 if isinstance(value, str) else 2, as_text(value))


def _follows(record: JsonObject, position: list[Any], orders: tuple[Order, ...]) -> bool:
    for order, last in zip(orders, position, strict=True):
        own, other = _rank(record.get(order.field)), _rank(last)
        if own != other:
            return (own > other) != order.descending
    return False
