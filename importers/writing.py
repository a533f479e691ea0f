"""Writes an imported connector, keeping what its owner added to an earlier import."""

import shutil
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..errors.entry import AppError
from ..project.load import project_files
from ..project.values import JsonObject, as_text, is_object
from ..project.yaml12 import Document, YamlError, plain_scalar

# What no database or API document can tell us, so it is the owner's.
_POLICIES = (
    *("allow", "set", "public", "owner", "operations"),
    *("retry", "timeout", "idempotent", "idempotency-header", "read-only"),
)


class Imported(NamedTuple):
    connector: JsonObject  # the connector file's content
    connection: JsonObject  # to be added to clearfault.yaml; secrets are `${env.NAME}`
    skipped: list[str]  # what could not be imported, each with its reason


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    style = "'" if plain_scalar(text) != text else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_number(dumper: Any, number: Any) -> Any:
    text = as_text(number)
    return dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, text, (True, False)), text)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(Decimal, _represent_number)


def as_yaml(data: JsonObject) -> str:
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
    )


def write_connector(folder: Path, connector: JsonObject) -> Path:
    """The earlier file, if there is one, is kept beside the new one as `.bak`."""
    name = connector["name"]
    earlier = [
        path for path in project_files(folder, "connector") if path.name.startswith(f"{name}.connector.")
    ]
    path = earlier[0] if earlier else folder / "connectors" / f"{name}.connector.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    if earlier:
        connector = _merged(connector, _read(path))
        shutil.copyfile(path, path.with_name(f"{path.name}.bak"))
    path.write_text(as_yaml(connector), encoding="utf-8")
    return path


def _read(path: Path) -> JsonObject:
    try:
        data = Document(path.read_text(encoding="utf-8-sig")).data
    except (YamlError, UnicodeDecodeError) as error:
        message = f"{path} cannot be read, so its rules could not be kept. Repair or remove it ({error})"
        raise AppError("invalid-configuration", message) from None
    return data if is_object(data) else {}


def _merged(new: JsonObject, old: JsonObject) -> JsonObject:
    """What the import does not bring stays: it may have been written by hand, or picked by another `--only`."""
    if old.get("driver", new["driver"]) != new["driver"]:
        message = (
            f"The connector '{new['name']}' exists with the {old['driver']} driver. Choose another --name"
        )
        raise AppError("invalid-configuration", message)
    merged = old | new | {key: old[key] for key in ("errors",) if key in old}
    for section in ("types", "actions", "entities"):
        before: JsonObject = old.get(section) or {}
        after: JsonObject = before | new.get(section, {})
        for name in before.keys() & new.get(section, {}).keys() if section != "types" else ():
            kept: JsonObject = before[name] or {}
            after[name] = after[name] | {key: kept[key] for key in _POLICIES if key in kept}
            if "relations" in kept:  # `owner:` may go through one
                after[name]["relations"] = after[name].get("relations", {}) | kept["relations"]
        if after:
            merged[section] = after
    return merged
