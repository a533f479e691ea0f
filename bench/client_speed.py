"""Our clients against the bare libraries under them, one call after another."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx
from flow_rig import TOKEN
from processes import output
from records import Record, user, users
from report import number, table
from servers import HERE, Fleet

if TYPE_CHECKING:  # the checker knows the folder, and Python the installed name
    from ..clients.python import AsyncClient, Client
else:
    from clearfault.client import AsyncClient, Client

_HEADERS = {"Authorization": f"Bearer {TOKEN}"}


class Work(NamedTuple):
    action: str
    params: Record
    expected: Any


class Turn(NamedTuple):
    calls: int
    seconds: float
    cpu_seconds: float


Pairs = list[tuple[Turn, Turn]]  # the client's turn, and the bare library's

WORK = {
    "one record": Work("get-user", {"id": 1}, user(1)),
    "1,000 records": Work("list-users", {"count": 1000, "page": 1}, users(1000)),
}


def compare_clients(fleet: Fleet, rounds: int, seconds: int) -> None:
    turns = [1, *[seconds / 2] * rounds]  # the first warms up
    built = fleet.folder / "client"
    output("npm", "run", "prepare", "--", "--outDir", built, folder=HERE.parent / "clients/typescript")
    rows: list[list[str]] = []
    with fleet.fresh("clearfault") as server:
        for title, work in WORK.items():
            job = {"built": str(built / "index.js"), "url": server.url, "token": TOKEN, "turns": turns}
            (built / "job.json").write_text(json.dumps(job | work._asdict()))
            printed = json.loads(output("node", HERE / "client.mjs", built / "job.json"))
            results = {
                "TypeScript; fetch": [(Turn(*ours), Turn(*bare)) for ours, bare in printed],
                "Python; httpx": asyncio.run(_blocking(server.url, work, turns)),
                "Python; httpx, async": asyncio.run(_asynchronous(server.url, work, turns)),
            }
            rows += [[name, title, *_figures(pairs[1:])] for name, pairs in results.items()]
    head = ["Client; bare library", "Answer", "Calls/s", "Bare", "CPU µs a call", "Bare", "Rate ÷ bare"]
    table("The clients, one call at a time", head, rows, texts=2)


async def _blocking(url: str, work: Work, turns: list[float]) -> Pairs:
    with (
        Client(url, TOKEN, http=httpx.Client(trust_env=False)) as client,
        httpx.Client(headers=_HEADERS, trust_env=False) as http,
    ):

        async def ours() -> Any:
            return client.invoke("crm", work.action, work.params)

        async def bare() -> Any:
            return _data(http.post(_route(url, work), json=work.params))

        return [(await _turn(ours, work, each), await _turn(bare, work, each)) for each in turns]


async def _asynchronous(url: str, work: Work, turns: list[float]) -> Pairs:
    async with (
        AsyncClient(url, TOKEN, http=httpx.AsyncClient(trust_env=False)) as client,
        httpx.AsyncClient(headers=_HEADERS, trust_env=False) as http,
    ):

        async def ours() -> Any:
            return await client.invoke("crm", work.action, work.params)

        async def bare() -> Any:
            return _data(await http.post(_route(url, work), json=work.params))

        return [(await _turn(ours, work, each), await _turn(bare, work, each)) for each in turns]


def _route(url: str, work: Work) -> str:
    return f"{url}/v1/connectors/crm/actions/{work.action}"


def _data(response: httpx.Response) -> Any:
    return response.raise_for_status().json()["data"]


async def _turn(call: Callable[[], Awaitable[Any]], work: Work, seconds: float) -> Turn:
    if (answer := await call()) != work.expected:
        raise SystemExit(f"A client got {str(answer)[:1000]}")
    calls, began, cpu = 0, time.monotonic(), time.process_time()
    while time.monotonic() < began + seconds:
        await call()
        calls += 1
    return Turn(calls, time.monotonic() - began, time.process_time() - cpu)


def _figures(pairs: Pairs) -> list[str]:
    sides = list(zip(*pairs, strict=True))
    ratio = median(ours.calls / ours.seconds / (bare.calls / bare.seconds) for ours, bare in pairs)
    return [
        *(number(median(turn.calls / turn.seconds for turn in side)) for side in sides),
        *(number(median(turn.cpu_seconds / turn.calls * 1e6 for turn in side)) for side in sides),
        f"{ratio:.2f}",
    ]
