"""A connector's own `errors:` rules. They run on every answer, so they decode only what they name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Raw

from ..errors.catalog import ErrorClass
from ..project.connector import Rule
from ..project.expressions import ExpressionError, Template, members_of
from ..project.values import JsonObject, as_text, decode, exact_number, is_object


class Verdict(NamedTuple):
    error_class: ErrorClass
    message: str | None
    hint: JsonObject | None


class Rules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        named = members_of(path for rule in rules for path in rule.when.paths)
        self.needs_headers = any(_names_headers(rule) for rule in rules)
        self.needs_message = "message" in named
        self._needs_body = "body" in named
        self._body_members = list(named.get("body") or ())
        fields = [(f"member{index}", Any, UNSET) for index in range(len(self._body_members))]
        rename = {field[0]: member for field, member in zip(fields, self._body_members, strict=True)}
        struct = msgspec.defstruct("Named", fields, rename=rename)
        self._decode_members = msgspec.json.Decoder(struct, float_hook=exact_number).decode

    def match(
        self, status: int | None, headers: Mapping[str, str], body: Any, message: str
    ) -> Verdict | None:
        """`body` is valid JSON as `Raw`, or a plain value. `headers` have lower-case names."""
        if not self._rules:
            return None
        context = {"status": status, "headers": headers, "body": self._named(body), "message": message}
        for rule in self._rules:
            if rule.when.holds(context):
                context["body"] = decode(body) if type(body) is Raw else body
                text, hint = _rendered(rule.message, context), _rendered(rule.hint, context)
                hint = hint if hint is None or is_object(hint) else {"text": hint}
                return Verdict(rule.error_class, None if text is None else as_text(text), hint)
        return None

    def _named(self, body: Any) -> Any:
        if type(body) is not Raw or not self._needs_body:
            return body
        if not self._body_members:
            return decode(body)
        try:
            values = msgspec.structs.astuple(self._decode_members(body))
        except msgspec.ValidationError:  # not an object, so it has no members
            return None
        return {
            name: value for name, value in zip(self._body_members, values, strict=True) if value is not UNSET
        }


def _names_headers(rule: Rule) -> bool:
    shown = [expression for part in (rule.message, rule.hint) if part for expression in part.expressions]
    return any("headers" in expression.variables for expression in (rule.when, *shown))


def _rendered(template: Template | None, context: JsonObject) -> Any:
    try:
        return template.render(context) if template else None
    except ExpressionError:
        return None
