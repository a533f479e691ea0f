"""Lifts the message, the code and the field errors out of the shapes in which APIs report a failure."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeGuard
from urllib.parse import unquote

MOST_FIELDS = 50
LONGEST_CODE = 100
DEEPEST_FIELD = 16

_MESSAGE_KEYS = (
    "message",
    "detail",
    "error_description",
    "errorMessage",
    "error_message",
    "msg",
    "title",
    "Message",
    "defaultMessage",
)
_CODE_KEYS = ("code", "error_code", "errorCode", "status", "type", "Code")
_LIST_KEYS = (
    "errors",
    "detail",
    "details",
    "invalid-params",
    "invalid_params",
    "fieldViolations",
    "violations",
)
_FIELD_KEYS = ("field", "param", "propertyPath", "path")
_WHOLE_RECORD = ("non_field_errors", "__all__", "base", "$", "")
_PLACES = ("body", "query", "path", "header", "cookie")

_CODE = re.compile(r"[\w.:/#-]+")
_PATH_KEY = re.compile(r"[^.\[\]]+")
_NOT_FOR_CALLERS = re.compile(
    r"<(?:!doctype|\?xml|html|head|body|script|/\w+>)"  # markup
    r"|Traceback \(most recent|\n[ \t]+at \S|\(/[^\s()]{1,300}:\d{1,9}:\d{1,9}\)"  # a stack trace
    r"|\[SQL: |SQLSTATE\["
    r"|insert into \S{1,200} \(|update \S{1,200} set \S{1,200} = |delete from \S{1,200} where \S{1,200} = "
    r"|select (?:\* from |[\"`]\w{1,99}[\"`][.,][\"` ]{1,2}\w.{0,999} from [\"`])",
    re.IGNORECASE,
)


class FieldError(NamedTuple):
    place: str | None  # body, query, path, header or cookie, where the upstream says which
    path: list[str]
    message: str
    code: str | None = None


class Lifted(NamedTuple):
    message: str | None = None
    code: str | None = None
    fields: Sequence[FieldError] = ()


NOTHING = Lifted()


def lift(body: Any) -> Lifted:
    """`body` is decoded JSON, or text. What repeats the input, as FastAPI's `input`, is never read."""
    if isinstance(body, str):
        is_sentence = "\n" not in body.strip() and not body.lstrip().startswith(("{", "[", "<"))
        return Lifted(_text(body)) if is_sentence and "\ufffd" not in body else NOTHING
    top = body if _is_object(body) else {"errors": body}
    error = top.get("error")
    report = top | error if _is_object(error) else top  # Google and Stripe wrap theirs
    message, code = _message(report), _code(report)
    fields = list(islice(_fields(report, message, code), MOST_FIELDS))
    if isinstance(error, str):
        if _is_list(several := top.get("message")):  # NestJS
            message = _joined(several)
        message, code = message or _text(error), code or (_as_code(error) if "_" in error else None)
    if _is_list(listed := report.get("errors")) and listed:  # JSON:API and GraphQL have only this list
        first = listed[0] if _is_object(listed[0]) else {"message": _joined(listed)}
        message, code = message or _message(first), code or _code(first)
    message = message or _text(listed)  # Shopify
    if not (fields or message or code) and all(isinstance(value, dict | list) for value in top.values()):
        fields = list(islice(_mapped(body, []), MOST_FIELDS))  # Django REST framework's bare map of fields
    return Lifted(message or "; ".join(map(_worded, fields)) or None, code, fields)


def _fields(report: dict[str, Any], message: str | None, code: str | None) -> Iterator[FieldError]:
    if message and isinstance(param := report.get("param"), str):
        yield FieldError(None, _path(param), message, code)
    if _is_object(errors := report.get("errors")):
        yield from _mapped(errors, [])
    yield from _listed(report)


def _listed(report: dict[str, Any]) -> Iterator[FieldError]:
    for key in _LIST_KEYS:
        if key in report and _is_list(items := report[key]):
            for item in filter(_is_object, items):
                if "fieldViolations" in item:
                    yield from _listed(item)
                elif where := _where(item, ("name",) if key.startswith("invalid") else _FIELD_KEYS):
                    code = _code(item)
                    text = _message(item) or _text(item.get("description")) or _text(item.get("reason"))
                    yield FieldError(*where, text or (code or "invalid").replace("_", " "), code)


def _where(item: dict[str, Any], field_keys: Sequence[str]) -> tuple[str | None, list[str]] | None:
    if _is_list(loc := item.get("loc")):
        path = [str(key) for key in loc[:DEEPEST_FIELD]]
        return (path[0], path[1:]) if path and path[0] in _PLACES else (None, path)
    source = source if _is_object(source := item.get("source")) else item
    if isinstance(pointer := source.get("pointer"), str):
        keys = unquote(pointer).split("/")[1:DEEPEST_FIELD]
        return "body", [key.replace("~1", "/").replace("~0", "~") for key in keys]
    for key, place in (("parameter", "query"), ("header", "header")):
        if isinstance(name := source.get(key), str):
            return place, _path(name)
    return next(((None, _path(item[key])) for key in field_keys if isinstance(item.get(key), str)), None)


def _mapped(errors: Any, path: list[str]) -> Iterator[FieldError]:
    """`{field: [message]}`, nested as the data is."""
    if len(path) > DEEPEST_FIELD:
        return
    if _is_object(errors):
        for name, inner in errors.items():
            yield from _mapped(inner, path if name in _WHOLE_RECORD else [*path, *_path(name)])
    elif _is_list(errors):
        for index, inner in enumerate(errors):
            if text := _message(inner) if _is_object(inner) else _text(inner):
                yield FieldError(None, path, text, _code(inner) if _is_object(inner) else None)
            else:
                yield from _mapped(inner, [*path, str(index)])
    elif text := _text(errors):
        yield FieldError(None, path, text)


def _path(field: str) -> list[str]:
    """Of `a.b[0]`, `a[b][0]` or `$.a`."""
    return _PATH_KEY.findall(field.removeprefix("$."))[:DEEPEST_FIELD]


def _message(report: dict[str, Any]) -> str | None:
    for key in _MESSAGE_KEYS:
        if key in report and (text := _text(report[key])):
            return text
    return None


def _code(report: dict[str, Any]) -> str | None:
    """A number in the range of HTTP's statuses only repeats the status."""
    for key in _CODE_KEYS:
        code = _as_code(report[key]) if key in report else None
        if code and code not in ("about:blank", "error", "fail") and not re.fullmatch(r"[1-5]\d\d", code):
            return code
    return None


def _as_code(value: Any) -> str | None:
    text = str(value) if type(value) is int else value
    return text if isinstance(text, str) and len(text) <= LONGEST_CODE and _CODE.fullmatch(text) else None


def _text(value: Any) -> str | None:
    return value.strip() or None if isinstance(value, str) and not _NOT_FOR_CALLERS.search(value) else None


def _joined(texts: list[Any]) -> str:
    return "; ".join(filter(None, map(_text, texts)))


def _worded(field: FieldError) -> str:
    return f"{'.'.join(field.path)}: {field.message}" if field.path else field.message


def _is_object(value: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict)


def _is_list(value: object) -> TypeGuard[list[Any]]:
    return isinstance(value, list)
