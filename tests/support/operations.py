"""A project with one connector on several connections, and ways to read what a server reports of itself."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import httpx
from prometheus_client.parser import text_string_to_metric_families

from .server import OWNER_TOKEN, bearer

SECRET = "s3cret-of-the-upstream"
RELOAD = "mutation { reloadProject }"


def project(upstream, connections=None, actions=None, **settings):
    """Each connection has an environment of its name, and its own prefix at the upstream."""
    connections = connections or {"main": {}}
    common = {"connector": "api", "headers": {"X-Api-Key": SECRET}}
    return {
        "clearfault.yaml": {
            "default-environment": next(iter(connections)),
            "connections": {
                name: common | {"base-url": f"{upstream.url}/{name}"} | own
                for name, own in connections.items()
            },
            "environments": {name: {"api": name} for name in connections},
        }
        | settings,
        "api.connector.yaml": {
            "name": "api",
            "driver": "http",
            "actions": {
                "read": {"method": "GET", "path": "/read"},
                "write": {"method": "POST", "path": "/write"},
            }
            | (actions or {}),
        },
    }


def call(server, on=None, action="read", **options):
    """Over REST, on a connection of its own, so that any worker may get it."""
    options["headers"] = {"Connection": "close"} | options.get("headers", {})
    return server.rest("POST", f"/v1/connectors/api/actions/{action}", params=on and {"on": on}, **options)


def code_of(response):
    return response.json().get("error", {}).get("code")


def breaker_of(server, connection):
    states = {each["connection"]: each["state"] for each in server.field("{ breakers { connection state } }")}
    return states[connection]


def metric(server, name, **labels):
    """The sum of the samples that have these labels."""
    response = httpx.get(f"{server.url}/metrics", headers=bearer(OWNER_TOKEN), trust_env=False, verify=False)
    assert response.status_code == 200, response.text
    return sum(
        sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def workers_of(server):
    children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


@contextmanager
def hanging(upstream, route):
    """The route answers only once the block ends. Yields a pool for the callers that will wait."""
    released = Event()
    upstream.on(route, lambda call: released.wait(60) and {"late": True})
    with ThreadPoolExecutor(32) as pool:
        try:
            yield pool
        finally:
            released.set()
