"""A project with something for every kind of caller, and the callers' credentials."""

import asyncio
import copy
import sqlite3
import time
from contextlib import closing

import jwt

from clearfault.state.migrate import open_state
from clearfault.state.tokens import create_token

from .server import write_project

JWT = {"issuer": "https://id.example.com/", "audience": "shop", "secret": "a-secret-of-the-tests-" * 3}

_CHARGE = {
    "type": "object",
    "required": ["user", "amount"],
    "properties": {"user": {"type": "string"}, "amount": {"type": "integer"}},
}
_MEMBERS = "'member' in claims.roles"

CRM = {
    "name": "crm",
    "driver": "http",
    "actions": {
        "status": {"method": "GET", "path": "/status", "allow": _MEMBERS},
        "charge": {
            "method": "POST",
            "path": "/charges",
            "params": {"type": "object", "required": ["body"], "properties": {"body": _CHARGE}},
            "allow": f"{_MEMBERS} && params.body.amount <= 100",
            "set": {"body.user": "claims.sub"},
        },
        "purge": {"method": "POST", "path": "/purge"},
    },
}
SHOP = {
    "name": "shop",
    "driver": "sql",
    "entities": {
        "order": {
            "table": "orders",
            "key": "id",
            "fields": {"id": {"type": "integer"}, "buyer": {"type": "string"}, "item": {"type": "string"}},
            "allow": _MEMBERS,
            "owner": {"buyer": "claims.sub"},
        }
    },
}
FLOWS = {
    "quick": {"allow": _MEMBERS, "steps": [{"on": "db", "list": "order"}]},
    "review": {"allow": _MEMBERS, "steps": [{"approve": {"title": "Go on?"}}]},
}
ORDERS = "create table orders (id integer primary key, buyer text not null, item text);"


def project(url, **settings):
    files = {
        "clearfault.yaml": {
            "default-environment": "dev",
            "connections": {
                "crm-main": {"connector": "crm", "base-url": url, "breaker": {"enabled": False}},
                "shop-db": {"connector": "shop", "url": "sqlite:///shop.db"},
            },
            "environments": {name: {"crm": "crm-main", "db": "shop-db"} for name in ("dev", "prod")},
            "auth": {"jwt": JWT},
        }
        | settings,
        "crm.connector.yaml": CRM,
        "shop.connector.yaml": SHOP,
    }
    return copy.deepcopy(files)


def flows():
    return {f"{name}.flow.yaml": {"name": name} | flow for name, flow in FLOWS.items()}


def write(folder, files, script=ORDERS):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(script)
    return write_project(folder, files)


def claims_of(sub="ada", **claims):
    """A claim that is `...` is left out."""
    usual = {"iss": JWT["issuer"], "aud": "shop", "sub": sub, "exp": time.time() + 3600, "roles": ["member"]}
    return {name: value for name, value in (usual | claims).items() if value is not ...}


def user(sub="ada", **claims):
    return jwt.encode(claims_of(sub, **claims), jwt.Key.load(JWT["secret"], "HS256"))


def service(server, *scopes, state=None):
    """What `clearfault token create` does, without the start of a process."""

    async def create():
        opened = await open_state(state or server.folder / ".clearfault")
        try:
            return await create_token(opened, list(scopes), None, None)
        finally:
            await opened.close()

    return asyncio.run(create())


def verdict(server, token, query, variables=None, **options):
    """Gives "ok", or the code of the refusal or of the payload's first error."""
    return verdict_of(server.graphql(query, variables, token=token, **options))


def verdict_of(answer):
    if "errors" in answer:
        return answer["errors"][0]["extensions"]["errorCode"]
    [value] = answer["data"].values()
    return value["errors"][0]["code"] if isinstance(value, dict) and value.get("errors") else "ok"
