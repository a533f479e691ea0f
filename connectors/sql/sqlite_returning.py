"""Keeps the integers that an action's `returning` gives from becoming floats. See `Sqlite.record`."""

import re
import sqlite3

from .columns import quote
from .script import Param, Script

_NAME = r"""(?:[^\W\d][\w$]*|(?:"[^"]*")+|`[^`]*`|\[[^\]]*\])"""
_COLUMN = re.compile(
    rf"[(\s]*(?:{_NAME}\s*\.\s*)?(?P<name>{_NAME})[)\s]*(?P<alias>\s(?i:as\s+)?(?:{_NAME}|'[^']*'))?"
)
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
    described = connection.execute(f"select * from {target[1]} limit 0").description
    columns = {name.lower(): quote(name) for name, *_ in described}
    return f"{''.join(tokens[:start])} {', '.join(_without_affinity(item, columns) for item in items)}"


def _without_affinity(item: str, columns: dict[str, str]) -> str:
    item = item.strip()
    if item == "*":
        return ", ".join(f"+{name} as {name}" for name in columns.values())
    if not (match := _COLUMN.fullmatch(item)):
        return item
    name = match["name"].strip('"`[]').replace('""', '"').lower()
    if name not in columns and name != "rowid":
        return item
    return f"+{item}" if match["alias"] else f"+{item} as {columns.get(name, name)}"


def _named(param: Param) -> str:
    return f":{param.name}"
