import json
import os
import re
import subprocess

from support.programs import ROOT, require
from support.server import OWNER_TOKEN

DOCS = (ROOT / "docs/rest.md").read_text()


def shortened(value, like):
    """`value`, with only the members that `like` shows."""
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: shortened(value[key], like[key]) for key in like}
    if isinstance(value, list) and isinstance(like, list):
        return [shortened(*pair) for pair in zip(value, like, strict=True)]
    return value


def test_the_examples_answer_as_shown(server, upstream):
    require("curl")
    upstream.on("GET /users/1", {"id": 1, "name": "Ada"})
    upstream.on("POST /users", {"id": 1})
    upstream.on("POST /charges", {})
    examples = re.findall(r"^\$ ((?:[^\n]*\\\n)*[^\n]*)\n(.*?)(?=^\$ |^```)", DOCS, re.MULTILINE | re.DOTALL)
    assert len(examples) == DOCS.count("curl ")
    env = {"PATH": os.environ["PATH"], "URL": server.url, "TOKEN": OWNER_TOKEN}
    for command, shown in examples:
        printed = subprocess.check_output(command, shell=True, env=env, text=True)
        if shown.startswith("{"):
            shown = json.loads(shown)
            printed = shortened(json.loads(printed), shown)
        assert printed == shown, command


def test_the_routes_are_those_of_the_openapi_document(server):
    served = [
        (f"{method.upper()} {path}", min(operation["responses"]))
        for path, operations in server.rest("GET", "/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
        if "." not in operation["operationId"]
    ]
    assert sorted(re.findall(r"^\| `([A-Z]+ /v1.*?)` .* (\d+) \|$", DOCS, re.MULTILINE)) == sorted(served)
