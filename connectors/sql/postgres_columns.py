"""Values in PostgreSQL. They go in as text that it casts, and come out as JSON that it builds."""

import re
from collections.abc import Sequence
from typing import Any

from ...project.schemas import Types, flatten
from ...project.values import as_text, encode, is_list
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
_LENGTH = re.compile(r"character(?: varying)?\((\d+)\)")
# Text that surely casts to the type, so that a claim can be compared through an index.
_SURE_CASTS = {
    **dict.fromkeys(_TEXTS, re.compile(r".*", re.DOTALL)),
    **dict.fromkeys(INTEGERS, re.compile(r"-?(0|[1-9][0-9]{0,17})")),
    "numeric": re.compile(r"-?[0-9]{1,200}(\.[0-9]{1,200})?"),
    "uuid": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE),
}


def longest_text(declared: str) -> int | None:
    length = _LENGTH.fullmatch(declared)
    return int(length[1]) if length else None


class PostgresColumn(Column):
    """For an array, `kind` is that of its items."""

    def __init__(self, field: str, schema: Any, types: Types, facts: Facts) -> None:
        super().__init__(field, schema, types, facts)
        base, brackets = facts.base, "[]" if facts.array else ""
        if facts.array:
            shape = flatten(schema, types)
            for _ in range(MOST_DIMENSIONS):
                shape = flatten(shape["items"], types) if "items" in shape else shape
            self.kind = "any" if shape.get("type") == "array" else kind_of(shape)
        if self.kind == "any" and base in ("numeric", "money"):
            self.kind = "decimal"
        self.kind = _KINDS.get(base, self.kind)
        self.only_int64 = base in INTEGERS and not facts.array
        self._longest = longest_text(facts.declared)
        # Without a length or a scale, which an explicit cast would cut the value to.
        self._type = f"{quote(facts.base_schema)}.{quote(base)}{brackets}"
        substitute = {"json": "jsonb", "money": "numeric", **dict.fromkeys(_WITHOUT_ORDER, "text")}.get(base)
        self._compared_as = f"::{substitute}{brackets}" if substitute else ""
        if not substitute and (facts.array or facts.labels):  # in a domain, these equal no plain value
            self._compared_as = f"::{self._type}"
        self._operand_type = "::int8" if self.only_int64 else self._compared_as or f"::{self._type}"

    def shown(self, table: str) -> str:
        """The expression whose JSON is the field's value."""
        value, base, brackets = f"{table}.{self.name}", self.facts.base, "[]" if self.facts.array else ""
        if base == "bytea":
            base64 = "translate(encode({}, 'base64'), chr(10), '')"
            items = f"array(select {base64.format('item')} from unnest({value}) as item)"
            return f"case when {value} is not null then {items} end" if brackets else base64.format(value)
        if base == "money":
            value = f"{value}::numeric{brackets}"
        if self.kind == "json" and base in _TEXTS:
            return f"{value}::json{brackets}"
        return (
            f"{value}::text{brackets}" if self.kind in ("text", "decimal") and base not in _TEXTS else value
        )

    def compared(self, table: str) -> str:
        return f"{table}.{self.name}{self._compared_as}"

    def operand(self, placeholder: str) -> str:
        return f"{placeholder}::text{self._operand_type}"

    def assigned(self, placeholder: str) -> str:
        if self.facts.base == "money":  # whose own text depends on the server's locale
            return f"{self.operand(placeholder)}::{self._type}"
        return f"{placeholder}::text::{self._type}"

    def like(self, table: str, pattern: str, bind: Bind) -> str:
        if (len(pattern) - len(pattern.rstrip("\\"))) % 2:  # a last backslash stands for itself
            pattern += "\\"
        return f"{table}.{self.name}::text like {bind(checked_text(pattern))}"

    def owned(self, table: str, claim: Any, bind: Bind) -> str:
        sure = _SURE_CASTS.get(self.facts.base)
        if sure and sure.fullmatch(claim) and not self.facts.array:
            return f"{self.compared(table)} = {self.operand(bind(claim))}"
        return f"{table}.{self.name}::text = {bind(claim)}"

    def stored(self, value: Any) -> Any:
        text = super().stored(value)
        if self._longest and text and len(text.rstrip(" ")) > self._longest:
            raise Unfit(f"must have at most {self._longest} characters")
        return text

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
        if kind == "json":
            return encode(value).decode()
        if kind == "binary":
            return f"\\x{from_base64(value).hex()}"
        if kind == "instant" and value not in ("infinity", "-infinity"):
            return parse_instant(value).isoformat()
        if kind == "integer" and type(value) is not int:  # as in 2.0 or 1e18
            return f"{parse_decimal(value).to_integral_value():f}"
        return str(value) if type(value) is int else checked_text(as_text(value))
