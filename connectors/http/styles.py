"""OpenAPI's parameter styles: how a value is written in a path, query, header or cookie."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from ...project.values import as_text, encode, is_list, is_object
from .settings import Param

Pair = tuple[str, str]

_DELIMITERS = {"form": ",", "spaceDelimited": "%20", "pipeDelimited": "|", "tabDelimited": "%09"}
STYLES = {
    "path": ("simple", "label", "matrix", "json"),
    "query": (*_DELIMITERS, "deepObject", "json"),
    "header": ("simple", "json"),
    "cookie": ("form", "json"),
}


def escaped(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if (
        type(value) is float and value.is_integer()
    ):  # JSON Schema takes 5.0 for an integer, and no server does
        return f"{Decimal(repr(value)).to_integral_value():f}"
    text = as_text(value)
    return text if text.isalnum() and text.isascii() else quote(text, safe="")


def as_pairs(param: Param, value: Any) -> list[Pair]:
    """Percent-encoded, for a query, a cookie or a form."""
    name = escaped(param.wire_name)
    if param.style == "json":
        return [(name, escaped(encode(value).decode()))]
    if not is_object(value) and not is_list(value):
        return [(name, escaped(value))]
    if param.style == "deepObject":
        return [(escaped(key), escaped(item)) for key, item in nested(param.wire_name, value)]
    if not param.explode:
        items = _items(value, escaped, explode=False)
        return [(name, _DELIMITERS.get(param.style, ",").join(items))] if items else []
    if is_object(value):
        return [
            (escaped(key), each)
            for key, item in value.items()
            if item is not None
            for each in _items(item if is_list(item) else [item], escaped, explode=True)
        ]
    return [(name, item) for item in _items(value, escaped, explode=True)]


def in_path(param: Param, value: Any) -> str:
    if param.style == "matrix":
        return "".join(f";{key}={item}" for key, item in as_pairs(param, value))
    if param.style == "label":
        return "." + ("." if param.explode else ",").join(_items(value, escaped, explode=param.explode))
    if param.style == "json":
        return escaped(encode(value).decode())
    return ",".join(_items(value, escaped, explode=param.explode))


def in_header(param: Param, value: Any) -> str:
    if param.style == "json":
        # A header holds only ASCII, so the rest is written as JSON's escapes.
        return re.sub(r"[^ -~]", lambda match: json.dumps(match[0])[1:-1], encode(value).decode())
    return ",".join(_items(value, as_text, explode=param.explode))


def nested(name: str, value: Any) -> Iterator[Pair]:
    """`a[b][0]=c`, not yet encoded. Null and empty values are empty text, which is how Stripe unsets."""
    if is_object(value) and value:
        for key, item in value.items():
            yield from nested(f"{name}[{key}]", item)
    elif is_list(value) and value:
        for index, item in enumerate(value):
            yield from nested(f"{name}[{index}]", item)
    else:
        yield name, "" if value in (None, [], {}) else as_text(value)


def _items(value: Any, write: Callable[[Any], str], *, explode: bool) -> list[str]:
    if is_object(value):
        joint = "=" if explode else ","
        return [f"{write(key)}{joint}{write(item)}" for key, item in value.items() if item is not None]
    return [write(item) for item in value if item is not None] if is_list(value) else [write(value)]
