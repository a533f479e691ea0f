"""Request bodies, media types, and the styles in which values are written."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...connectors.http.styles import STYLES
from ...project.values import JsonObject
from .documents import Documents, mapping, text, texts
from .operations import Operation
from .schemas import Schemas

_JSON, _FORM, _MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
_KINDS = {  # the most useful first
    "json": re.compile(r".*[/+]json|(\*|application)/\*"),
    "form": re.compile(_FORM),
    "multipart": re.compile(_MULTIPART),
    "text": re.compile(r"text/.*|.*[/+-](xml|yaml|ndjson|jsonl|jwt|graphql|javascript|sql)"),
    "binary": re.compile(r".*", re.DOTALL),
}
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(;[ -~]*)?", re.ASCII)
_DELIMITED = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


class Body(NamedTuple):
    schema: JsonObject
    required: bool
    settings: JsonObject  # of the action


def media_kind(media: str) -> str:
    essence = media.partition(";")[0].strip().lower()
    return next(kind for kind, pattern in _KINDS.items() if pattern.fullmatch(essence))


def preferred(offered: Iterable[str]) -> str:
    return min(
        offered, key=lambda media: (list(_KINDS).index(media_kind(media)), media != _JSON, "*" in media)
    )


def described(schema: JsonObject, holder: JsonObject) -> JsonObject:
    description = text(holder.get("description"))
    return schema | {"description": description} if description else schema


def written_style(holder: JsonObject, place: str) -> JsonObject:
    style: JsonObject = {"style": holder["style"]} if holder.get("style") in STYLES[place] else {}
    return style | ({"explode": holder["explode"]} if isinstance(holder.get("explode"), bool) else {})


def swagger_style(parameter: JsonObject) -> JsonObject:
    if parameter.get("type") != "array" or parameter["in"] not in ("query", "formdata"):
        return {}
    joined = text(parameter.get("collectionFormat"))
    return {"style": _DELIMITED.get(joined, "form"), "explode": joined == "multi"}


def request_body(
    operation: Operation, parameters: list[JsonObject], documents: Documents, schemas: Schemas
) -> Body | None:
    if documents.swagger:
        declared = _swagger_body(operation, parameters)
    else:
        declared = documents.follow(operation.fields.get("requestBody"))
    if not (content := mapping(declared.get("content"))):
        return None
    media = preferred(content)
    kind, offer = media_kind(media), mapping(content[media])
    schema = schemas.convert(offer.get("schema"), f"{operation.label} body")
    shape = schemas.shape(schema)
    if operation.method in ("GET", "HEAD") and not shape.get("properties"):
        return None  # Stripe declares an empty form on each GET
    encodings = mapping(offer.get("encoding"))
    if kind == "binary" or shape.get("format") == "binary":
        kind, schema = "binary", {"type": "string", "format": "binary"}
    elif kind == "text":
        schema = {"type": "string"}
    elif kind != "json":
        own = dict(schema.get("properties", {}))
        for name, field in shape.get("properties", {}).items():
            if marks := _marks(kind, schemas.shape(field), mapping(encodings.get(name)), schemas):
                own[name] = own.get(name, {}) | marks
        schema |= {"properties": own} if own else {}
    settings = {} if kind == "json" else {"body-type": kind}
    if kind not in ("form", "multipart") and media != _JSON and _MEDIA_TYPE.fullmatch(media):
        settings["content-type"] = media
    return Body(described(schema, declared), declared.get("required") is True, settings)


def _marks(kind: str, field: JsonObject, encoding: JsonObject, schemas: Schemas) -> JsonObject:
    """How a form's field is written, where that is not the driver's way. It nests as `a[b][0]`."""
    media = text(encoding.get("contentType"))
    if field.get("format") == "binary":
        return {"contentMediaType": media} if _MEDIA_TYPE.fullmatch(media) else {}
    if style := written_style(encoding, "query"):
        return {} if style.get("style") == "deepObject" else style
    if field.get("type") in ("object", "array") and media_kind(media) == "json":
        return {"style": "json"}
    is_nested = schemas.shape(field.get("items")).get("type") in ("object", "array")
    return {"style": "form"} if kind == "form" and field.get("type") == "array" and not is_nested else {}


def _swagger_body(operation: Operation, parameters: list[JsonObject]) -> JsonObject:
    """As OpenAPI 3 would write it."""
    consumed = texts(operation.fields.get("consumes"))
    for parameter in parameters:
        if parameter["in"] == "body":
            return parameter | {"content": dict.fromkeys(consumed or [_JSON], parameter)}
    if not (fields := {each["name"]: each for each in parameters if each["in"] == "formdata"}):
        return {}
    has_file = any(field.get("type") == "file" for field in fields.values())
    media = _MULTIPART if has_file or (_MULTIPART in consumed and _FORM not in consumed) else _FORM
    offer = {
        "schema": {"type": "object", "properties": fields},
        "encoding": {name: swagger_style(field) for name, field in fields.items()},
    }
    return {"required": any(field.get("required") for field in fields.values()), "content": {media: offer}}
