"""The three clients behind one face, so that each test runs on all of them."""

import asyncio
import inspect
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import msgspec

from clearfault import client as python

from .programs import ROOT, node_project, require
from .server import OWNER_TOKEN

KINDS = ("sync", "async", "typescript")
PACKAGES = ROOT / "tests/node/clients"

_OWN_FIELDS = ("recursion_limit", "step", "expected_version", "actual_version")
_CALL = """
    let value = new cf.Client(given.settings);
    for (const [name, values] of given.chain) value = values ? value[name](...values) : value[name];
    if (!value[Symbol.asyncIterator]) return value;
    const items = [];
    for await (const item of value) items.push(item);
    return items;
"""


class Failed(Exception):
    """An APIError, as its JSON form with `userMessage` and the class's `own` fields."""

    def __init__(self, error):
        self.error = error


def failure(call, *arguments, **options):
    try:
        value = call(*arguments, **options)
    except Failed as failed:
        return failed.error
    raise AssertionError(f"It succeeded with {value}")


def camel(name):
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


def described(error):
    own = {camel(name): value for name in _OWN_FIELDS if (value := getattr(error, name, None)) is not None}
    return error.to_json() | {"own": own, "userMessage": error.user_message}


def tsc(folder, *arguments):
    command = [node_project(PACKAGES) / "node_modules/.bin/tsc", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr


class Node:
    """One Node process, in a folder that has the compiled client, Apollo Client and urql."""

    def __init__(self, folder, process):
        self.folder, self._process = folder, process

    def run(self, body, /, **given):
        """`body` sees the client's exports as `cf`, `given`, and `load` for imports."""
        print(json.dumps({"body": body, "given": given}), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise Failed(answer["error"])
        if "thrown" in answer:
            is_refusal = answer["thrown"].startswith(("TypeError", "RangeError"))
            raise (ValueError if is_refusal else AssertionError)(answer["thrown"])
        return answer["value"]


@contextmanager
def running_node(folder):
    package = folder / "node_modules/@clearfault/client"
    package.mkdir(parents=True)
    for installed in (node_project(PACKAGES) / "node_modules").iterdir():
        (folder / "node_modules" / installed.name).symlink_to(installed)
    shutil.copy(ROOT / "clients/typescript/package.json", package)
    tsc(ROOT / "clients/typescript", "--outDir", package / "dist")
    for name in ("package.json", "bridge.js"):
        shutil.copy(PACKAGES / name, folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([require("node"), "bridge.js"], cwd=folder, **pipes) as process:
        try:
            yield Node(folder, process)
        finally:
            process.kill()


class AnyClient:
    """Is called as the Python client is. Gives JSON, with an iterator as a list, and raises Failed."""

    def __init__(self, kind, node, url, token=OWNER_TOKEN, chain=(), **settings):
        self._kind, self._node, self._url, self._token = kind, node, url, token
        self._chain, self._settings = chain, settings

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self._with((*self._chain, (name, None, {})))

    def __call__(self, *values, **options):
        name = self._chain[-1][0]
        chain = (*self._chain[:-1], (name, values, options))
        if name == "entity":
            return self._with(chain)
        if self._kind == "typescript":
            return self._in_node(chain)
        try:
            value = self._sync(chain) if self._kind == "sync" else asyncio.run(self._async(chain))
        except python.APIError as error:
            raise Failed(described(error)) from error
        return msgspec.to_builtins(value)

    def _with(self, chain):
        return AnyClient(self._kind, self._node, self._url, self._token, chain, **self._settings)

    def _sync(self, chain):
        # Loading certificates would take longer than the call.
        with python.Client(
            self._url, self._token, http=httpx.Client(verify=False), **self._settings
        ) as client:
            value = _follow(client, chain)
            return list(value) if inspect.isgenerator(value) else value

    async def _async(self, chain):
        http = httpx.AsyncClient(verify=False)
        async with python.AsyncClient(self._url, self._token, http=http, **self._settings) as client:
            value = _follow(client, chain)
            return [item async for item in value] if inspect.isasyncgen(value) else await value

    def _in_node(self, chain):
        def spelled(options):
            return {camel(name): each * 1000 if name == "timeout" else each for name, each in options.items()}

        steps = [
            [camel(name), None if values is None else [*values, *([spelled(options)] if options else [])]]
            for name, values, options in chain
        ]
        token = {} if self._token is None else {"token": self._token}
        return self._node.run(
            _CALL, settings={"baseUrl": self._url} | token | spelled(self._settings), chain=steps
        )


def _follow(value, chain):
    for name, values, options in chain:
        value = getattr(value, name) if values is None else getattr(value, name)(*values, **options)
    return value
