"""JSON Schemas as project files hold them: `#/types/Name` refers to one of the connector's types."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from .diagnostics import KeyPath, Problem, unknown_name
from .values import JsonObject, is_list, is_object

Types = Mapping[str, JsonObject]

_PREFIX = "#/types/"
_HOLDS_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_HOLDS_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_HOLDS_MAP = ("properties", "patternProperties", "dependentSchemas", "$defs")


def type_name(reference: str) -> str:
    return unquote(reference.removeprefix(_PREFIX)).replace("~1", "/").replace("~0", "~")


def subschemas(schema: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, JsonObject]]:
    """The schema and each one inside it, without following references."""
    if not is_object(schema):
        return
    yield path, schema
    for keyword, held in schema.items():
        if keyword in _HOLDS_ONE:
            yield from subschemas(held, (*path, keyword))
        elif keyword in _HOLDS_LIST and is_list(held):
            for index, item in enumerate(held):
                yield from subschemas(item, (*path, keyword, index))
        elif keyword in _HOLDS_MAP and is_object(held):
            for name, item in held.items():
                yield from subschemas(item, (*path, keyword, name))


def reachable_types(schema: JsonObject, types: Types) -> dict[str, JsonObject]:
    found: dict[str, JsonObject] = {}
    pending = [schema]
    while pending:
        for _, inner in subschemas(pending.pop()):
            if "$ref" in inner and (name := type_name(inner["$ref"])) not in found and name in types:
                found[name] = types[name]
                pending.append(types[name])
    return found


def flatten(schema: Any, types: Types, _following: tuple[str, ...] = ()) -> JsonObject:
    """What a schema says of its own level, with `$ref`, `allOf` and "or null" resolved.

    `type` is then one name or absent, `nullable` tells whether null is allowed too, and `$name` is the
    named type, where the schema is just that. This is for shapes, not for validation: bounds may be lost.
    """
    if not is_object(schema):
        return {}
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    parts = [flatten(part, types, _following) for part in schema.get("allOf", ())]
    if "$ref" in schema and (name := type_name(schema["$ref"])) not in _following:
        parts.append(flatten(types.get(name), types, (*_following, name)) | {"$name": name})
    for keyword in ("anyOf", "oneOf"):
        options = [option for option in own.get(keyword, ()) if not _is_null(option)]
        if len(options) == 1:
            own["nullable"] = len(own.pop(keyword)) > 1
            parts.append(flatten(options[0], types, _following))
    if is_list(kinds := own.get("type")):
        named = [kind for kind in kinds if kind != "null"]
        own["nullable"] = len(named) < len(kinds)
        own["type"] = named[0] if len(named) == 1 else None
    flat: JsonObject = {}
    for part in (*parts, own):
        joined = {
            "properties": _joined_properties(flat.get("properties", {}), part.get("properties", {})),
            "required": [*flat.get("required", ()), *part.get("required", ())],
        }
        flat |= part | {key: value for key, value in joined.items() if value}
    if sum("properties" in part for part in (*parts, own)) > 1:
        flat.pop("$name", None)
    if "type" not in flat and ("properties" in flat or "items" in flat):
        flat["type"] = "object" if "properties" in flat else "array"
    return flat


def _is_null(schema: Any) -> bool:
    return is_object(schema) and schema.get("type") == "null"


def _joined_properties(first: JsonObject, second: JsonObject) -> JsonObject:
    both = first.keys() & second.keys()
    return first | second | {name: {"allOf": [first[name], second[name]]} for name in both}


def schema_problems(path: KeyPath, schema: JsonObject, types: Types) -> Iterator[Problem]:
    try:
        jsonschema_rs.meta.validate(schema)
    except jsonschema_rs.ValidationError as error:
        fix = "Write it as JSON Schema 2020-12."
        yield Problem((*path, *error.instance_path), f"Invalid JSON Schema: {error.message}.", fix, "V1201")
        return
    for place, inner in subschemas(schema, path):
        reference = inner.get("$ref")
        if reference is not None and not reference.startswith(_PREFIX):
            fix = "Define it under 'types' and refer to it as '#/types/Name'."
            yield Problem((*place, "$ref"), f"Cannot follow the reference '{reference}'.", fix, "V1201")
        elif reference is not None and type_name(reference) not in types:
            yield unknown_name((*place, "$ref"), "type", type_name(reference), types)
        for pattern in (*inner.get("patternProperties", ()), *filter(None, [inner.get("pattern")])):
            try:
                jsonschema_rs.validator_for({"pattern": pattern})
            except jsonschema_rs.ValidationError:
                yield Problem(place, f"'{pattern}' is not a regular expression.", "Correct it.", "V1201")
