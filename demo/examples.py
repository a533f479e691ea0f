"""The operations that the demo's inspector offers."""

from pathlib import Path
from typing import Any

from ..project.values import JsonObject
from ..project.yaml12 import Document


def examples() -> list[JsonObject]:
    file: Any = Document(Path(__file__).with_name("examples.yaml").read_text("utf-8")).data
    listed = [{"group": group, **example} for group, members in file["groups"].items() for example in members]
    for example in listed:
        if "...Error" in example["query"]:
            example["query"] += "\n" + file["fragment"]
    return listed
