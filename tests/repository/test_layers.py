"""Imports point one way: down the table in docs/architecture.md."""

import ast
import re

from support.programs import ROOT

LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def layers_imported_by(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level > len(package):
            yield (node.module or node.names[0].name).partition(".")[0]


def test_no_layer_imports_one_above_it():
    imports = {
        (layer, imported)
        for layer in LAYERS
        for path in (ROOT / layer).rglob("*.py")
        for imported in layers_imported_by(path)
    }
    assert ("server", "schema") in imports
    assert {(layer, other) for layer, other in imports if LAYERS.index(other) < LAYERS.index(layer)} == set()
