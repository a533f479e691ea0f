"""An action's SQL, read just far enough to find its `:name` params."""

import re
from collections.abc import Callable
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment> --[^\n]* | /\*.*?\*/ )
      | (?P<quoted> [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*`
                  | (?P<tag>\$(?!\d)\w*\$).*?(?P=tag) )
      | (?<![:\w]):(?P<param>[^\W\d]\w*) (?P<null_test>(?=\s+(?i:is\s+(not\s+)?null)\b))?
      | [\w$]+ | \s+ | .""",
    re.VERBOSE | re.DOTALL,
)
_VERBS = ("select", "insert", "update", "delete", "merge", "values", "table")


class Param(NamedTuple):
    name: str
    null_test: bool  # it stands in `:name is null`, which tells PostgreSQL nothing of its type


class Script:
    def __init__(self, sql: str) -> None:
        self._tokens: list[str | Param] = [
            Param(match["param"], match["null_test"] is not None)
            if match["param"]
            else " "
            if match["comment"]
            else match[0]
            for match in _TOKEN.finditer(sql)
        ]
        while self._tokens and isinstance(last := self._tokens[-1], str) and (last == ";" or last.isspace()):
            self._tokens.pop()
        self.params = list(dict.fromkeys(token for token in self._tokens if isinstance(token, Param)))
        self.words = [token.lower() for token in self._tokens if isinstance(token, str) and token.strip()]

    def tokens(self, placeholder: Callable[[Param], str]) -> list[str]:
        return [token if isinstance(token, str) else placeholder(token) for token in self._tokens]

    def text(self, placeholder: Callable[[Param], str]) -> str:
        return "".join(self.tokens(placeholder))

    def clauses(self, placeholder: Callable[[Param], str]) -> tuple[str, str]:
        """The leading `with` clause, which may be empty, and the statement that it serves."""
        texts = self.tokens(placeholder)
        depth = 0
        for index, text in enumerate(texts) if self.words[0] == "with" else ():
            depth += (text == "(") - (text == ")")
            if depth == 0 and text.lower() in _VERBS:
                return "".join(texts[:index]), "".join(texts[index:])
        return "", "".join(texts)
