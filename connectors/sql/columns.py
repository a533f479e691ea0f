"""A field and the column that holds it. Each database says how values go in and come out."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

import msgspec

from ...project.schemas import Types, flatten
from ...project.values import JsonObject, is_list

Kind = Literal["text", "integer", "number", "decimal", "boolean", "instant", "binary", "json", "any"]
Bind = Callable[[Any], str]  # takes a value, and gives its placeholder

LARGEST_INTEGER = 2**63 - 1
LARGEST_EXPONENT = 131_072  # as in PostgreSQL

_KINDS: dict[str | None, Kind] = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "object": "json",
    "array": "json",
}
_STRING_KINDS: dict[str | None, Kind] = {
    "decimal": "decimal",
    "date-time": "instant",
    "date-time-local": "instant",
    "byte": "binary",
}
_PRECISION = re.compile(r"(?:numeric|decimal)\s*\(\s*(\d+)\s*(?:,\s*(-?\d+)\s*)?\)", re.IGNORECASE)


class Unfit(ValueError):
    """A value that a column cannot take. The text follows the field's name in a message."""


class Facts(msgspec.Struct):
    """What the database's catalog says of a column."""

    name: str
    declared: str = "text"  # its type, as it was written
    nullable: bool = True
    has_default: bool = False
    generated: bool = False  # the database gives the value, and no caller should
    # The rest is PostgreSQL's. `base` is the type without domains and arrays around it.
    base: str = "text"
    base_schema: str = "pg_catalog"
    array: bool = False
    labels: list[str] | None = None  # an enum's
    comment: str | None = None
    sized_base: str | None = None  # `base` with its length or its digits
    triggers: list[str] = []  # of its table: the statements, such as "insert", that may fire one
    table: str | None = None  # SQLite's


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def kind_of(shape: JsonObject) -> Kind:
    kind = _KINDS.get(shape.get("type"), "any")
    return _STRING_KINDS.get(shape.get("format"), kind) if kind == "text" else kind


class Column(ABC):
    """`table` is the SQL name under which a statement knows the column's table."""

    def __init__(self, field: str, schema: Any, types: Types, facts: Facts) -> None:
        self.field, self.facts, self.name = field, facts, quote(facts.name)
        self.kind: Kind = kind_of(flatten(schema, types))
        self.only_int64 = False
        limits = _PRECISION.fullmatch(facts.sized_base or facts.declared)
        self.digits = limits and (int(limits[1]), int(limits[2] or 0))  # in all, and after the point

    @abstractmethod
    def compared(self, table: str) -> str:
        """The expression that filters, orders and joins use."""

    def held(self, table: str) -> str:
        """As `compared`, where no index is needed and it may stand in `returning`."""
        return self.compared(table)

    def key(self, table: str) -> str:
        """As `held`, for `Backend.key`."""
        return self.held(table)

    def position(self, table: str) -> str:
        """As `key`, where only this column's own `operand` will get it back."""
        return self.key(table)

    def matches(self, table: str, other: Column, other_table: str) -> str:
        """The condition of a join, which may use this column's index."""
        return f"{self.compared(table)} = {other.held(other_table)}"

    def is_worth_joining(self, other: Column) -> bool:
        """Whether `matches` may be a join of the two `compared`, and the database plans that better."""
        return False

    @abstractmethod
    def operand(self, placeholder: str) -> str:
        """A bound value or a key, as an expression to set against `compared`."""

    @abstractmethod
    def assigned(self, placeholder: str) -> str: ...

    @abstractmethod
    def like(self, table: str, pattern: str, bind: Bind, *, any_case: bool) -> str: ...

    @abstractmethod
    def of_group(self, table: str) -> str:
        """The value that a group of rows shares, where they are grouped by `compared`."""

    @abstractmethod
    def extreme(self, function: str, table: str) -> str:
        """`min` or `max`, as the column holds it."""

    @abstractmethod
    def total(self, table: str) -> str:
        """The sum, which is exact unless the column holds floats."""

    @abstractmethod
    def bound(self, value: Any) -> Any:
        """A JSON value other than null, as the database's client takes it. Raises `Unfit`."""

    @abstractmethod
    def owned(self, table: str, claim: Any, bind: Bind) -> str:
        """The condition that the column equals this bound claim. The database must not fail on it."""

    def stored(self, value: Any) -> Any:
        """As `bound`, for a write. PostgreSQL would round to the declared scale, and SQLite ignore it."""
        if value is None:
            return None
        bound = self.bound(value)
        if self.digits and self.kind in ("decimal", "number", "integer"):
            for number in _numbers_in(value):
                _check_digits(number, *self.digits)
        return bound

    def is_beyond(self, value: Any) -> bool:
        """Whether this is an integer that no row can hold."""
        return self.only_int64 and type(value) is int and not -LARGEST_INTEGER - 1 <= value <= LARGEST_INTEGER

    def can_hold(self, claim: Any) -> bool:
        try:
            str(self.bound(claim)).encode()
        except ValueError:
            return False
        return not self.is_beyond(claim)


def _numbers_in(value: Any) -> Iterator[Decimal]:
    if is_list(value):
        for item in value:
            yield from _numbers_in(item)
    elif value is not None:
        yield parse_decimal(value)


def _check_digits(number: Decimal, precision: int, scale: int) -> None:
    _, digits, exponent = number.as_tuple()
    if any(digits[max(len(digits) + int(exponent) + scale, 0) :]):
        rule = f"have at most {scale} decimal places" if scale >= 0 else f"be a multiple of {10**-scale}"
        raise Unfit(f"must {rule}")
    if number and number.adjusted() >= precision - scale:
        raise Unfit(f"must have at most {precision - scale} digits before the point")


def parse_decimal(value: Any) -> Decimal:
    with suppress(InvalidOperation):
        if (number := Decimal(str(value))).is_finite() and abs(number.adjusted()) <= LARGEST_EXPONENT:
            return number
    raise Unfit("must be a decimal number")


def checked_text(text: str) -> str:
    if "\0" in text:
        raise Unfit("must not hold a NUL character")
    return text


def from_base64(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError, TypeError:
        raise Unfit("must be base64") from None


def parse_instant(text: Any) -> datetime:
    """In UTC, where the text has a zone."""
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except ValueError, TypeError, OverflowError:
        raise Unfit("must be an ISO 8601 date and time") from None
