"""Values in PostgreSQL. They go in as text that it casts, and come out as JSON that it builds."""

import re
from collections.abc import Sequence
from typing import Any

from ...project.schemas import Types, flatten
from ...project.values import as_text, encode, is_list
from ..patterns import as_any_case_regex
from . import postgres_values as values
from .columns import (
    Bind,
    Column,
    Facts,
    Kind,
    Unfit,
    checked_text,
    from_base64,
    kind_of,
    parse_decimal,
    parse_instant,
    quote,
)

INTEGERS = ("int2", "int4", "int8")
MOST_DIMENSIONS = 6  # of an array

_KINDS: dict[str, Kind] = {
    "json": "json",
    "jsonb": "json",
    "bytea": "binary",
    "timestamp": "instant",
    "timestamptz": "instant",
}
_TEXTS = ("text", "varchar", "bpchar", "citext", "name")
_WITHOUT_ORDER = ("xml", "point", "line", "lseg", "box", "path", "polygon", "circle", "jsonpath", "xid")
_LENGTH = re.compile(r"(?:character|bit)(?: varying)?\((\d+)\)")
_TIMES = ("timestamp", "timestamptz", "time", "timetz", "interval")
_PLACES = re.compile(r"\((\d)\)")
_FRACTION = re.compile(r":\d\d[.,](\d+)|[.,](\d+)S")
_TIME_OF_DAY = re.compile(r"\d:\d")
_RENDERINGS: dict[str, values.Render] = {
    "bytea": values.base64,
    "inet": values.address,
    "interval": values.duration,
    "timestamptz": values.in_utc,
}
# Text that surely casts to the type, so that a claim can be compared through an index.
_SURE_CASTS = {
    **dict.fromkeys(_TEXTS, re.compile(r".*", re.DOTALL)),
    **dict.fromkeys(INTEGERS, re.compile(r"-?(0|[1-9][0-9]{0,17})")),
    "numeric": re.compile(r"-?[0-9]{1,200}(\.[0-9]{1,200})?"),
    "uuid": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE),
}


def longest_text(facts: Facts) -> int | None:
    length = _LENGTH.fullmatch(facts.sized_base or facts.declared)
    return int(length[1]) if length else None


class PostgresColumn(Column):
    """For an array, `kind` is that of its items."""

    def __init__(self, field: str, schema: Any, types: Types, facts: Facts) -> None:
        super().__init__(field, schema, types, facts)
        base, brackets = facts.base, "[]" if facts.array else ""
        shape = flatten(schema, types)
        if facts.array:
            for _ in range(MOST_DIMENSIONS):
                shape = flatten(shape["items"], types) if "items" in shape else shape
            self.kind = "any" if shape.get("type") == "array" else kind_of(shape)
        if self.kind == "any" and base in ("numeric", "money"):
            self.kind = "decimal"
        self.kind = _KINDS.get(base, self.kind)
        zoned = base == "timestamp" and shape.get("format") == "date-time"
        self._render = values.in_utc if zoned else _RENDERINGS.get(base)
        self.only_int64 = base in INTEGERS and not facts.array
        self._longest = longest_text(facts)
        # An action's param has no size: what its statement does with it is the statement's affair.
        self._may_cut = bool(self._longest or (facts.sized_base and base in (*_TIMES, "date")))
        places = _PLACES.search(facts.sized_base or "")
        self._second_places = int(places[1]) if places else 6
        # Without a length or a scale, which an explicit cast would cut the value to.
        self.type_name = f"{quote(facts.base_schema)}.{quote(base)}{brackets}"
        substitute = {"json": "jsonb", "money": "numeric", **dict.fromkeys(_WITHOUT_ORDER, "text")}.get(base)
        self._compared_as = f"::{substitute}{brackets}" if substitute else ""
        if not substitute and (facts.array or facts.labels):  # in a domain, these equal no plain value
            self._compared_as = f"::{self.type_name}"
        self._operand_type = "::int8" if self.only_int64 else self._compared_as or f"::{self.type_name}"

    def shown(self, table: str) -> str:
        """The expression whose JSON is the field's value."""
        value, base, brackets = f"{table}.{self.name}", self.facts.base, "[]" if self.facts.array else ""
        if self._render:
            return values.each(self._render, value) if brackets else self._render(value)
        if base == "date":
            return value
        if base == "money":
            value = f"{value}::numeric{brackets}"
        if self.kind == "json" and base in _TEXTS:
            return f"{value}::json{brackets}"
        return (
            f"{value}::text{brackets}" if self.kind in ("text", "decimal") and base not in _TEXTS else value
        )

    def compared(self, table: str) -> str:
        return f"{table}.{self.name}{self._compared_as}"

    def key(self, table: str) -> str:
        """Under some date styles, a time's text names its zone by letters that several zones share."""
        if self.facts.base == "timestamptz" and not self.facts.array:
            return values.iso(self.held(table))
        return self.held(table)

    def operand(self, placeholder: str) -> str:
        return self._cast(placeholder, self._operand_type)

    def _cast(self, placeholder: str, cast: str) -> str:
        """A `timestamp` holds the database's local time, so a time with a zone is converted to that."""
        text = f"{placeholder}::text"
        if self.facts.base != "timestamp":
            return f"{text}{cast}"
        zoned = f"{text}::timestamptz{'[]' if self.facts.array else ''}{cast}"
        return f"(case when strpos({text}, '+00:00') > 0 then {zoned} else {text}{cast} end)"

    def assigned(self, placeholder: str) -> str:
        if self.facts.base == "money":  # whose own text depends on the server's locale
            return f"{self.operand(placeholder)}::{self.type_name}"
        return self._cast(placeholder, f"::{self.type_name}")

    def like(self, table: str, pattern: str, bind: Bind, *, any_case: bool) -> str:
        if any_case:
            return f"{self._text(table)} ~ {bind(as_any_case_regex(checked_text(pattern)))}"
        if (len(pattern) - len(pattern.rstrip("\\"))) % 2:  # a last backslash stands for itself
            pattern += "\\"
        return f"{self._text(table)} like {bind(checked_text(pattern))}"

    def of_group(self, table: str) -> str:
        return f"{self.compared(table)}::{self.type_name}"

    def extreme(self, function: str, table: str) -> str:
        return f"{function}({self.compared(table)})::{self.type_name}"

    def total(self, table: str) -> str:
        if self.only_int64:  # PostgreSQL widens these itself, and adds them faster than numerics
            return f"sum({self.compared(table)})"
        return f"sum({self.compared(table)}::{'numeric' if self.kind != 'number' else 'float8'})"

    def owned(self, table: str, claim: Any, bind: Bind) -> str:
        sure = _SURE_CASTS.get(self.facts.base)
        if sure and sure.fullmatch(claim) and not self.facts.array:
            return f"{self.compared(table)} = {self.operand(bind(claim))}"
        return f"{self._text(table)} = {bind(claim)}"

    def _text(self, table: str) -> str:
        """The text that a caller sees."""
        render = values.iso if self.facts.base == "date" else self._render
        value = f"{table}.{self.name}"
        return render(value) if render and not self.facts.array else f"{value}::text"

    def stored(self, value: Any) -> Any:
        text = super().stored(value)
        if self._may_cut:
            self._check_whole(value)
        return text

    def _check_whole(self, value: Any) -> None:
        """Refuses what PostgreSQL would cut or round without a word."""
        if is_list(value) and self.facts.array:
            for item in value:
                self._check_whole(item)
        elif value is None:
            return
        elif self._longest:
            text = self._item(value)
            if len(text.rstrip(" ") if self.facts.base == "bpchar" else text) > self._longest:
                raise Unfit(f"must have at most {self._longest} characters")
        elif self.facts.base == "date":
            if _TIME_OF_DAY.search(str(value)):
                raise Unfit("must be a date without a time")
        elif (fraction := _FRACTION.search(str(value))) and (
            len((fraction[1] or fraction[2]).rstrip("0")) > self._second_places
        ):
            raise Unfit(f"must have at most {self._second_places} decimal places in its seconds")

    def bound(self, value: Any) -> str:
        return self._array(value) if self.facts.array and is_list(value) else self._item(value)

    def _array(self, items: Sequence[Any]) -> str:
        def literal(item: Any) -> str:
            if item is None:
                return "null"
            if is_list(item) and self.kind != "json":
                return self._array(item)
            return '"' + self._item(item).replace("\\", "\\\\").replace('"', '\\"') + '"'

        return f"{{{','.join(map(literal, items))}}}"

    def _item(self, value: Any) -> str:
        kind = self.kind
        if kind == "text" and type(value) is str:  # most values of a bulk write
            return checked_text(value)
        if kind == "json":
            return encode(value).decode()
        if kind == "binary":
            return f"\\x{from_base64(value).hex()}"
        if self.facts.base in ("timestamp", "timestamptz") and value not in ("infinity", "-infinity"):
            return parse_instant(value).isoformat()
        if kind == "integer" and type(value) is not int:  # as in 2.0 or 1e18
            return f"{parse_decimal(value).to_integral_value():f}"
        return str(value) if type(value) is int else checked_text(as_text(value))
