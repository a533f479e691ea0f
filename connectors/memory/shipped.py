"""The built-in documents: Markdown files in the project's folder."""

import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ...project.diagnostics import Problem
from ...project.values import JsonObject, as_text, is_object
from ...project.yaml12 import Document as Yaml
from ...project.yaml12 import YamlError
from .document import NAME_RULE, Document, is_name, protected_field, split_front_matter


def read_shipped(folder: Path) -> tuple[dict[str, Document], list[Problem]]:
    """The documents in the order of their names, and what is wrong with the other files."""
    documents: dict[str, Document] = {}
    problems: list[Problem] = []
    for path in _markdown_files(folder):
        relative = path.relative_to(folder)
        name = unicodedata.normalize("NFC", relative.with_suffix("").as_posix())
        try:
            if name in documents:
                raise ValueError("another file has the same name")
            documents[name] = _read(path, name)
        except (ValueError, OSError) as error:
            cause = f"Cannot use the document {relative.as_posix()!r}: {_reason(error)}."
            problems.append(Problem(("built-in",), cause, "Correct the file, or move it out of the folder."))
    return dict(sorted(documents.items())), problems


def _markdown_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in (".md", ".markdown") and not hidden and not path.is_dir():
            yield path


def _read(path: Path, name: str) -> Document:
    if not is_name(name):
        raise ValueError(f"its name {NAME_RULE}")
    block, body = split_front_matter(path.read_text(encoding="utf-8-sig"))
    parsed = Yaml(block)
    if parsed.problems:
        raise ValueError(parsed.problems[0].cause.rstrip("."))
    if not is_object(data := {} if parsed.data is None else parsed.data):
        raise ValueError("its front matter must be 'key: value' lines")
    own: JsonObject = {}
    fields: JsonObject = {"name": name, "builtIn": True, "frontMatter": own, "body": body}
    for key, value in data.items():
        if (field := protected_field(key)) is None:
            own[key] = value
        elif value is not None:
            fields[field] = _time(as_text(value)) if field == "lastUpdated" else as_text(value)
    return msgspec.convert(fields, Document)


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("'last-updated' must be a date or a time, such as 2030-01-31") from None
    return time.replace(tzinfo=time.tzinfo or UTC)


def _reason(error: ValueError | OSError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text"
    if isinstance(error, YamlError):
        return f"line {error.line} of its front matter is not valid YAML ({error})"
    return str(error.strerror if isinstance(error, OSError) else error)
