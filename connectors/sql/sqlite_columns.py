"""Values in SQLite, which stores only integers, floats, text and blobs, whatever a column's declared type."""

import base64
import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec
from msgspec import Raw

from ...project.schemas import Types, flatten
from ...project.values import decode, encode
from ..patterns import as_glob
from .columns import (
    LARGEST_INTEGER,
    Bind,
    Column,
    Facts,
    Kind,
    Unfit,
    checked_text,
    from_base64,
    parse_decimal,
    parse_instant,
)
from .sqlite_aggregates import decimal_total, exact_sum
from .sqlite_survey import TimeColumn, usual_convention
from .sqlite_times import comparable_time, shown_time, sought_time, stored_time

_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}
_NUMERAL = re.compile(r"\s*[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?\s*", re.ASCII)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_checked_json = msgspec.json.Decoder(Raw).decode
_sorted_json = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def affinity(declared: str) -> str:
    """What SQLite converts a column's values to: https://sqlite.org/datatype3.html#affinity"""
    signs = {"integer": "int", "text": "char|clob|text", "blob": "blob|^$|^any$", "real": "real|floa|doub"}
    return next((name for name, sign in signs.items() if re.search(sign, declared.lower())), "numeric")


class SqliteColumn(Column):
    def __init__(self, field: str, schema: Any, types: Types, facts: Facts) -> None:
        super().__init__(field, schema, types, facts)
        self._affinity = affinity(facts.declared)
        self._keeps_text = self._affinity in ("text", "blob")
        if "json" in facts.declared.lower():
            self.kind = "json"
        elif self._affinity == "blob" and "blob" in facts.declared.lower() and self.kind == "text":
            self.kind = "binary"
        self.only_int64 = self.kind in ("integer", "any")
        self._comparison = _COMPARISONS.get(self.kind, "{}")
        if self.kind == "decimal" and self._keeps_text:
            self._comparison = "cast({} as text) collate decimal"
        # Gives a value that is not null as JSON has it. None where it is that already.
        self.shown = self._shown_decimal if self.kind == "decimal" else _SHOWN.get(self.kind)
        if self.kind == "text" and self._affinity != "text":
            self.shown = _shown_text
        self.times: TimeColumn | None = None
        self._zoned = self.kind == "instant" and flatten(schema, types)["format"] == "date-time"
        if self.kind == "instant":
            self.shown = self.shown_time
            if facts.table:
                usual = usual_convention(self._affinity, zoned=self._zoned)
                self.times = TimeColumn(facts.table, facts.name, schema.get("stored-as"), usual)

    def compared(self, table: str) -> str:
        value = f"{table}.{self.name}"
        return self.times.marked("column", value) if self.times else self._comparison.format(value)

    def held(self, table: str) -> str:
        if self.times:
            return self.times.marked("key", f"+{table}.{self.name}")
        return f"+{self.compared(table)}"  # see `Sqlite.record`

    def position(self, table: str) -> str:
        """`operand` respells a time, so that need not be done for each row of a page."""
        return f"+{table}.{self.name}" if self.times else self.key(table)

    def matches(self, table: str, other: Column, other_table: str) -> str:
        if self.times:
            return f"{self.compared(table)} = {self.operand(other.held(other_table))}"
        return super().matches(table, other, other_table)

    def is_worth_joining(self, other: Column) -> bool:
        """SQLite runs `exists` once for every row. A join can start from the few related rows that match."""
        is_alike = self.kind == other.kind and self._affinity == affinity(other.facts.declared)
        return is_alike and self.kind in ("integer", "text")

    def operand(self, placeholder: str) -> str:
        if self.times:
            return self.times.marked("operand", placeholder)
        return self._comparison.format(placeholder)

    def assigned(self, placeholder: str) -> str:
        return self.times.marked("write", placeholder) if self.times else placeholder

    def shown_time(self, value: Any, stored_as: str | None = None) -> Any:
        return _shown_number(shown_time(value, stored_as, zoned=self._zoned))

    def like(self, table: str, pattern: str, bind: Bind, *, any_case: bool) -> str:
        """SQLite's own `like` ignores the case of ASCII letters."""
        return f"{table}.{self.name} glob {bind(as_glob(checked_text(pattern), any_case=any_case))}"

    def of_group(self, table: str) -> str:
        return f"{table}.{self.name}"

    def extreme(self, function: str, table: str) -> str:
        if self.kind == "instant":  # whose `compared` is not what it holds
            return f"{function}_by({self.compared(table)}, {table}.{self.name})"
        return f"{function}({self.compared(table)})"

    def total(self, table: str) -> str:
        value = f"{table}.{self.name}"
        places = self.digits[1] if self.digits else 0
        return exact_sum(value, places) if self.kind == "decimal" else f"sum({value})"

    def owned(self, table: str, claim: Any, bind: Bind) -> str:
        condition = f"{self.compared(table)} = {self.operand(bind(claim))}"
        if self.kind == "text" and not self._keeps_text:  # there '007' and '7' are the same number
            return f"{condition} and cast({table}.{self.name} as text) = {bind(claim)}"
        return condition

    def stored(self, value: Any) -> Any:
        if self.kind == "text" and not self._keeps_text and value and self._would_alter(value):
            raise Unfit("would change, since SQLite stores it as a number in a column of this type")
        return super().stored(value)

    def _would_alter(self, text: str) -> bool:
        if not _NUMERAL.fullmatch(text):
            return False
        if self._affinity == "real":
            return repr(float(text)) != text
        return not _PLAIN_INTEGER.fullmatch(text) and (float(text).is_integer() or repr(float(text)) != text)

    def bound(self, value: Any) -> Any:
        kind = self.kind
        if kind == "instant":
            parse_instant(value)
            return value
        if kind == "binary":
            return from_base64(value)
        if kind == "decimal":
            return f"{parse_decimal(value):f}" if self._keeps_text else self._exact(value)
        if isinstance(value, str) and kind != "json":
            return checked_text(value)
        if type(value) not in (int, float, Decimal):
            return value if type(value) is bool and kind != "json" else encode(value).decode()
        if kind == "json":
            return encode(value).decode() if self._keeps_text else self._exact(value)
        if kind == "integer" or (kind == "any" and type(value) is int):
            if not _is_int64(value):
                raise Unfit("must fit in 64 bits")
            return int(parse_decimal(value))
        if kind != "number":
            return self._exact(value)
        if math.isinf(number := float(str(value))):
            raise Unfit("is too large for a float")
        return value if type(value) is int and _is_int64(value) else number

    def _exact(self, value: Any) -> int | float:
        number = parse_decimal(value)
        if _is_int64(number) and number == int(number) and self._affinity != "real":
            return int(number)
        if Decimal(repr(float(number))) != number:
            raise Unfit("has more digits than SQLite can store exactly in a numeric column")
        return float(number)

    def _shown_decimal(self, value: Any) -> Any:
        """With the declared number of places, as PostgreSQL gives it, and never with fewer than it has."""
        if type(value) not in (int, float) or value in _INFINITIES:
            return _shown_number(value)
        number = Decimal(repr(value))
        places = len(f"{number:f}".partition(".")[2].rstrip("0"))
        return f"{number:.{max(places, self.digits[1] if self.digits else 0)}f}"


def _is_int64(number: Any) -> bool:
    return -LARGEST_INTEGER - 1 <= number <= LARGEST_INTEGER


def _shown_number(value: Any) -> Any:
    return _INFINITIES.get(value, value)


def _shown_text(value: Any) -> Any:
    return value if isinstance(value, str | bytes) else str(value)


def _shown_json(value: Any) -> Any:
    try:
        return _checked_json(value) if isinstance(value, str) else _shown_number(value)
    except msgspec.DecodeError, RecursionError:
        return value


_SHOWN: dict[Kind, Callable[[Any], Any]] = {
    "integer": _shown_number,
    "number": _shown_number,
    "any": _shown_number,
    "boolean": lambda value: {0: False, 1: True}.get(value, value),
    # SQLite lets a blob column hold text too.
    "binary": lambda value: value if isinstance(value, bytes) else str(value).encode(),
    "json": _shown_json,
}


def _comparable_json(value: Any) -> Any:
    try:
        return _sorted_json(decode(value)).decode() if isinstance(value, str) else value
    except msgspec.DecodeError, RecursionError:
        return value


def compare_decimals(left: str, right: str) -> int:
    """What is not a number sorts after the numbers, as text."""

    def rank(text: str) -> tuple[int, Any]:
        with suppress(InvalidOperation):
            if not (number := Decimal(text)).is_nan():
                return 0, number
        return 1, text

    first, second = rank(left), rank(right)
    return (first > second) - (first < second)


def packed(key: Any) -> Any:
    """A key as JSON. Floats and blobs are wrapped, since JSON text would not bring them back exactly."""
    if isinstance(key, bytes):
        return {"blob": base64.b64encode(key).decode()}
    return {"real": repr(key)} if isinstance(key, float) else key


def unpacked(value: Any) -> Any:
    match value:
        case {"blob": str(text)}:
            return from_base64(text)
        case {"real": str(text)} if not math.isnan(float(text)):
            return float(text)
        case None | str():
            return value
        case _ if type(value) is int and _is_int64(value):
            return value
        case _:
            raise ValueError("not a key")


def _unpacked_text(text: str) -> Any:
    return unpacked(decode(text))


def _fingerprint(value: Any) -> str:
    return f"{hash(repr(value)):x} "


_COMPARISONS: dict[Kind, str] = {"json": "comparable_json({})"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "comparable_time": comparable_time,
    "sought_time": sought_time,
    "stored_time": stored_time,
    "comparable_json": _comparable_json,
    "decimal_total": decimal_total,
    "unpacked": _unpacked_text,
    "fingerprint": _fingerprint,
}
