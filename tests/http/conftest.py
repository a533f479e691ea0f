import functools
import json

import pytest

from support.server import ERROR_FIELDS


def _literal(value):
    if isinstance(value, dict):
        return "{" + " ".join(f"{key}: {_literal(item)}" for key, item in value.items()) + "}"
    return f"[{' '.join(map(_literal, value))}]" if isinstance(value, list) else json.dumps(value)


class Api:
    """The connector `api` on a running server. `on` names one of its connections."""

    def __init__(self, server):
        self.server = server

    def invoke(self, action, params=None, on=None, **options):
        return self.server.invoke("api", action, params, on, **options)

    def data(self, action, params=None, on=None, **options):
        result = self.invoke(action, params, on, **options)
        assert result["errors"] == []
        return result["data"]

    def error(self, action, params=None, on=None, **options):
        """The one error entry of the action's typed field, with the request's id."""
        name = "api" + action.title().replace("-", "")
        root = "query" if name in self._queries else "mutation"
        arguments = _literal((params or {}) | {"on": on})[1:-1]
        query = f"{root} {{ {name}({arguments}) {{ success requestId errors {{ {ERROR_FIELDS} }} }} }}"
        result = self.server.field(query, **options)
        assert result["success"] is False
        [error] = result["errors"]
        return error | {"requestId": result["requestId"]}

    def log_of(self, error):
        return json.dumps(self.server.logged(error["requestId"]))

    @functools.cached_property
    def _queries(self):
        fields = self.server.field('{ __type(name: "Query") { fields { name } } }')["fields"]
        return {field["name"] for field in fields}


@pytest.fixture(scope="module")
def serve_api(serve_for_module, module_upstream):
    def serve(connector, connections=None, *, settings=None, files=None, env=None):
        """Each connection is an environment too, and `main` is the default. Another connector's is in all."""
        usual = {"connector": "api", "base-url": module_upstream.url, "breaker": {"enabled": False}}
        connections = {name: usual | own for name, own in ({"main": {}} | (connections or {})).items()}
        others = {name: name for name, own in connections.items() if own["connector"] != "api"}
        project = {
            "default-environment": "main",
            "connections": connections,
            "environments": {name: {"api": name} | others for name in connections if name not in others},
        }
        files = (files or {}) | {
            "clearfault.yaml": project | (settings or {}),
            "api.connector.yaml": connector,
        }
        return Api(serve_for_module(files, env=env))

    return serve
