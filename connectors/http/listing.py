"""Fetches all of an entity's records. A filter or an order over some of them would be silently wrong."""

import re
from typing import Any

from msgspec import DecodeError, Raw

from ...errors.classify import ConnectorError
from ...project.values import JsonObject, encode, is_list, is_object, plain
from ..call import Call
from .answers import too_large
from .endpoint import Endpoint
from .session import Session
from .settings import HttpEntity
from .transport import Answer, Request

MOST_PAGES = 100

_NEXT_LINK = re.compile(r"""<([^<>]*)>[^<]*?;\s*rel\s*=\s*"?(?:[\w ]* )?next\b""", re.IGNORECASE)
# These match a member's name in lower case, without punctuation.
_ENVELOPES = re.compile(r"links|meta|metadata|responsemetadata|paging|pagination|pageinfo|page|info")
_MORE = re.compile(r"(odata)?next\w*|has(more|next)\w*|more|after|continuation\w*|(is)?truncated")
_TOTAL = re.compile(r"(odata)?count|total(count|items|results|records|elements|entries|size)?")
_PAGES = re.compile(r"(total|num)?pages|pagecount|lastpage")


async def all_records(
    session: Session, entity: HttpEntity, endpoint: Endpoint, request: Request, call: Call, limit: int
) -> list[JsonObject]:
    records: list[Any] = []
    size = 0
    for pages in range(1, MOST_PAGES + 1):
        answer = await session.send(request, endpoint, call)
        data = session.read(answer, endpoint, call)
        if (size := size + len(data or "")) > limit:
            raise too_large(limit, answer.status)
        page, signs = _split(data, entity)
        records += page
        if (url := session.link(answer, _next_link(answer, signs))) is None:
            if _has_more(answer, signs, len(records), pages):
                raise ConnectorError(
                    f"The upstream gave only a part of the {entity.name} list, and no link to the rest "
                    f"on its own origin: page through the action '{endpoint.action.name}' instead",
                    "config",
                    status=answer.status,
                )
            return _keyed(records, entity)
        request = Request(request.method, url, request.headers, request.body)
    raise ConnectorError(f"The {entity.name} list has more than {MOST_PAGES} pages at the upstream", "quota")


def _split(data: Raw | str | None, entity: HttpEntity) -> tuple[list[Any], list[tuple[str, Any]]]:
    """The records, and the members around them, which may tell of further pages."""
    try:
        value = plain(data)
    except (DecodeError, RecursionError):
        raise _unusable(entity, "it is nested too deeply, or has a number out of range") from None
    signs: list[tuple[str, Any]] = []
    for key in entity.items_path:
        if value in (None, {}):  # how some APIs say that there are none
            return [], signs
        if not is_object(value) or key not in value:
            raise _unusable(entity, f"the answer has no '{entity.items}'")
        signs += _members(value)
        value = value[key]
    if value is not None and not is_list(value):
        raise _unusable(
            entity, f"it is not a list at '{entity.items}'" if entity.items else "it is not a list"
        )
    return value or [], signs


def _members(holder: JsonObject) -> list[tuple[str, Any]]:
    members = [(re.sub(r"[\W_]", "", name.lower()), value) for name, value in holder.items()]
    envelopes = [value for name, value in members if is_object(value) and _ENVELOPES.fullmatch(name)]
    return members + [member for envelope in envelopes for member in _members(envelope)]


def _next_link(answer: Answer, signs: list[tuple[str, Any]]) -> str:
    if link := _NEXT_LINK.search(answer.headers.text("link")):
        return link[1]
    for name, value in signs:
        target = value.get("href") if is_object(value) else value
        # A cursor may start with a slash too, but it has no query.
        if _MORE.fullmatch(name) and isinstance(target, str) and re.match(r"https?://|(/.*)?\?", target):
            return target
    return ""


def _has_more(answer: Answer, signs: list[tuple[str, Any]], count: int, pages: int) -> bool:
    totals = [value for name, value in signs if _TOTAL.fullmatch(name) and type(value) is int]
    stated = answer.headers.text("x-total-count") or answer.headers.text("content-range").rpartition("/")[2]
    if re.fullmatch(r"[0-9]{1,18}", stated):
        totals.append(int(stated))
    return (
        max(totals, default=0) > count
        or any(type(value) is int and value > pages for name, value in signs if _PAGES.fullmatch(name))
        or any(value for name, value in signs if _MORE.fullmatch(name))
        or _NEXT_LINK.search(answer.headers.text("link")) is not None
    )


def _keyed(records: list[Any], entity: HttpEntity) -> list[JsonObject]:
    """A cursor holds a key, so records that share one would be skipped."""
    keys = {encode([record.get(key) for key in entity.keys]) for record in records if is_object(record)}
    if len(keys) < len(records):
        raise _unusable(entity, "not each item is an object with a key of its own")
    return records


def _unusable(entity: HttpEntity, reason: str) -> ConnectorError:
    return ConnectorError(f"Failed to parse the {entity.name} list: {reason}", "parse")
