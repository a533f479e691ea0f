"""What an entity operation asks a driver for, after it has been checked."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Raw

from ..project.values import JsonObject

DEFAULT_PAGE_SIZE = 50

Operator = Literal["eq", "ne", "lt", "lte", "gt", "gte", "in", "like", "isNull"]


class Compare(msgspec.Struct, frozen=True):
    """`value` is never None: a comparison with null arrives as `isNull`."""

    field: str
    operator: Operator
    value: Any
    format: str | None = None  # of the field's schema


class Join(msgspec.Struct, frozen=True):
    """An empty `and` matches every record, and an empty `or` none."""

    operator: Literal["and", "or"]
    parts: "tuple[Filter, ...]"


class Not(msgspec.Struct, frozen=True):
    part: "Filter"


Filter = Compare | Join | Not


class Order(msgspec.Struct, frozen=True):
    """Nulls sort after every value, and so first when descending."""

    field: str
    descending: bool = False
    format: str | None = None  # of the field's schema


class Query(msgspec.Struct):
    fields: tuple[str, ...] | None = None  # None: all of them
    related: "dict[str, Related]" = {}  # by the key under which each record holds the result
    where: Filter | None = None
    order: tuple[Order, ...] = ()  # ends with the entity's key, so it is total
    first: int = DEFAULT_PAGE_SIZE
    after: list[Any] | None = None  # an earlier page's `position`; it came back through the caller


class Related(msgspec.Struct):
    relation: str
    query: Query


class Page(msgspec.Struct):
    records: Raw | Sequence[JsonObject]
    has_next: bool = False
    position: list[Any] | None = None  # of the last record: usually its values of the query's `order`


class Selection(msgspec.Struct):
    """A `Query` as the caller gave it."""

    fields: tuple[str, ...] | None = None
    related: "dict[str, tuple[str, Selection]]" = {}  # key: (relation, what is wanted of it)
    where: Any = None
    order_by: Sequence[str] | None = None
    first: int | None = None
    after: str | None = None
