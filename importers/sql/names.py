"""API names for tables and columns. A plural is told from a singular by the common English endings."""

import re
import unicodedata

from ..openapi.names import kebab

LONGEST_NAME = 58  # bytes, which leaves room for a number where names collide

_IRREGULAR = {"person": "people", "child": "children", "man": "men", "woman": "women", "movie": "movies"}
_SINGULARS = [
    (r"(series|species|news|ss|(?<!men)(?<!sk)us|sis|alias|^.?s)$", r"\1"),
    (r"(cookie|^tie|^pie|cache)s$", r"\1"),
    (r"(analy|diagno)ses$", r"\1sis"),
    (r"ies$", "y"),
    (r"(ss|sh|ch|x|zz|status|^bus|alias|campus|bonus|hero)es$", r"\1"),
    (r"s$", ""),
]
_PLURALS = [
    (r"(series|species|news)$", r"\1"),
    (r"sis$", "ses"),
    (r"([^aeiou])y$", r"\1ies"),
    (r"(s|sh|ch|x|z)$", r"\1es"),
    (r"([a-z])$", r"\1s"),
]


def words_of(name: str) -> list[str]:
    """A name in another script keeps its letters."""
    latin = all(c.isascii() or not c.isalpha() for c in unicodedata.normalize("NFKD", name))
    return re.findall(r"[^\W_]+", kebab(name) if latin else name.lower())


def camel(words: list[str]) -> str:
    name = "".join([*words[:1], *map(str.capitalize, words[1:])])
    return name.encode()[:LONGEST_NAME].decode(errors="ignore")


def singular(words: list[str]) -> list[str]:
    return _inflected(words, {many: one for one, many in _IRREGULAR.items()}, _SINGULARS)


def plural(words: list[str]) -> list[str]:
    return _inflected(words, _IRREGULAR, _PLURALS)


def _inflected(words: list[str], irregular: dict[str, str], rules: list[tuple[str, str]]) -> list[str]:
    *leading, last = words
    by_rule = (re.sub(ending, new, last, count=1) for ending, new in rules if re.search(ending, last))
    return [*leading, irregular.get(last) or next(by_rule, last)]
