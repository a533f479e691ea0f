"""Keeps the integers that an action's `returning` gives from becoming floats. See `Sqlite.record`."""

import re
import sqlite3

from .columns import quote
from .script import Param, Script

_NAME = r"""(?:[^\W\d][\w$]*|(?:"[^"]*")+|`[^`]*`|\[[^\]]*\])"""
_COLUMN = re.compile(rf"[(\s]*(?:{_NAME}\s*\.\s*)?(?P<name>{_NAME})[)\s]*")
_ALIASED_COLUMN = re.compile(rf"{_COLUMN.pattern}\s(?i:as\s+)?{_NAME}")
_TARGET = re.compile(
    rf"(?:(?:insert|replace)\b.*?\binto|update(?:\s+or\s+\w+)?|delete\s+from)\s*(?:{_NAME}\s*\.\s*)?({_NAME})",
    re.IGNORECASE | re.DOTALL,
)
_DEPTHS = {"(": 1, ")": -1}


def action_text(script: Script, connection: sqlite3.Connection) -> str:
    """The statement, with a `+` before each plain column that it returns."""
    if "returning" not in script.words or not (target := _TARGET.match(script.clauses(_named)[1].lstrip())):
        return script.text(_named)
    tokens = script.tokens(_named)
    start = 1 + [token.lower() for token in tokens].index("returning")
    items, depth = [""], 0
    for token in tokens[start:]:
        depth += _DEPTHS.get(token, 0)
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    returned = (_without_affinity(item.strip(), target[1], connection) for item in items)
    return f"{''.join(tokens[:start])} {', '.join(returned)}"


def _without_affinity(item: str, table: str, connection: sqlite3.Connection) -> str:
    if item == "*":
        columns = connection.execute(f"select * from {table} limit 0").description
        return ", ".join(f"+{quote(name)} as {quote(name)}" for name, *_ in columns)
    if column := _COLUMN.fullmatch(item):
        return f"+{item} as {column['name']}" if item.lower() != "null" else item
    return f"+{item}" if _ALIASED_COLUMN.fullmatch(item) else item


def _named(param: Param) -> str:
    return f":{param.name}"
