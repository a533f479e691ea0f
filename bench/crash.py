"""Kills and pauses servers while sagas run, then holds each run's account against the upstream's own record.

python bench/crash.py                      # one server on SQLite
python bench/crash.py --postgres URL       # two servers on an empty PostgreSQL database
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from flow_rig import Server, Upstream, call, write_project

TAKEOVER = 1.0
SETTLING = 90.0
RUNS = """query ($after: String) { runs(first: 500, after: $after) { pageInfo { hasNextPage endCursor } data {
    id status input error { code hint details { loc } }
    steps { id status attempts { finishedAt } undo { status } } } } }"""
CREATE = 'mutation ($id: ID, $input: JSON) { createRun(flow: "saga", runId: $id, input: $input) { id } }'
APPROVE = "mutation ($id: ID!) { decideTask(id: $id, approve: true) { id } }"


def write(id: str, action: str, undo: str, place: str = "", *, if_unknown: bool = False) -> dict[str, Any]:
    """The upstream sees it under the name `<run>.<the step's place in the run>`."""
    name = f"${{input.run}}.{place}{id}"
    return call(action, name, id=id, compensate=call(undo, name) | {"if-unknown": if_unknown})


SAGA = [
    write("first", "make", "remove"),
    {
        "parallel": [
            write("paid", "charge", "refund"),
            {
                "steps": [
                    write("left", "make", "refund"),
                    write("right", "make", "remove", if_unknown=True),
                ]
            },
        ]
    },
    {"if": "input.asks", "approve": {"title": "Go on?"}},
    {"id": "each", "for-each": "[0, 1]", "steps": [write("item", "make", "remove", "each-${index}.")]},
    {"if": "input.fails", "fail": "As asked"},
]
WRITES = ("first", "paid", "left", "right", "each[0].item", "each[1].item")

Record = defaultdict[str, list[tuple[str, str | None]]]  # name: its calls, as (action, idempotency key)


def lies(run: Any, record: Record) -> Iterator[str]:
    """Where the run's account and the upstream's record disagree."""
    steps, error = {step["id"]: step for step in run["steps"]}, run["error"]
    for id in WRITES:
        calls = record[f"{run['id']}.{id.replace('[', '-').replace(']', '')}"]
        actions = [action for action, _ in calls]
        done, undone = bool({"make", "charge"} & {*actions}), bool({"remove", "refund"} & {*actions})
        status = steps[id]["status"] if id in steps else None
        keys = {key for action, key in calls if action == "charge"}
        if actions.count("make") > 1 or actions.count("refund") > 1 or len(keys) > 1:
            yield f"{id} was written twice: {calls}"
        if error is None:
            true = status == "SUCCEEDED" and done and not undone
        elif status == "UNKNOWN":
            true = id in error["hint"]["unknownSteps"] and undone == (id == "right")
        elif status == "UNDO_FAILED":
            true = done and steps[id]["undo"]["status"] == "UNKNOWN" and {"loc": [id]} in error["details"]
        elif status == "UNDONE":
            true = done and undone and actions[0] in ("make", "charge")
        else:
            true = status != "SUCCEEDED" and not calls
        if not true:
            yield f"{id} is {status} in a run that is {run['status']}, and the upstream saw {actions}"
    if (error is None) != (
        not run["input"]["fails"] and all(step["status"] != "UNKNOWN" for step in run["steps"])
    ):
        yield f"it is {run['status']} for no reason: {error}"


def all_runs(server: Server) -> list[Any]:
    runs: list[Any] = []
    after = None
    while True:
        page = server.graphql(RUNS, after=after)
        runs, after = runs + page["data"], page["pageInfo"]["endCursor"]
        if not page["pageInfo"]["hasNextPage"]:
            return runs


def settle(server: Server) -> list[Any]:
    give_up = time.monotonic() + SETTLING
    while True:
        for task in server.graphql("{ tasks { id } }"):
            server.graphql(APPROVE, id=task["id"])
        runs = all_runs(server)
        if not (open_runs := [run["id"] for run in runs if run["status"] in ("RUNNING", "WAITING")]):
            return runs
        if time.monotonic() > give_up:
            raise SystemExit(f"Not settled: {open_runs}")
        time.sleep(0.3)


def disturb(servers: list[Server], sagas: int, rounds: int, chance: random.Random) -> None:
    for number in range(rounds):
        victim = chance.choice(servers)
        inputs = [
            {"run": f"run{index}", "fails": chance.random() < 0.5, "asks": chance.random() < 0.2}
            for index in range(number, sagas, rounds)
        ]
        with ThreadPoolExecutor(4) as pool:
            for created in [
                pool.submit(victim.graphql, CREATE, id=each["run"], input=each) for each in inputs
            ]:
                created.result()
        time.sleep(chance.uniform(0, 0.4))
        if number % 2:
            victim.kill()
            victim.start()
            victim.wait_until_ready()
        else:
            victim.signal(signal.SIGSTOP)
            time.sleep(chance.uniform(1.5, 3.5) * TAKEOVER)  # it wakes before, during or after a takeover
            victim.signal(signal.SIGCONT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--servers", type=int, help="default: 1 on SQLite, 2 on PostgreSQL")
    parser.add_argument("--sagas", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=20, help="pauses and kills, in turn")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    record: Record = defaultdict(list)
    delays = random.Random(options.seed)

    def on_call(path: str, key: str | None) -> float:
        _, action, name = path.split("/")
        record[name].append((action, key))
        return delays.uniform(0, 0.15)

    with tempfile.TemporaryDirectory() as temporary, ExitStack() as running:
        folder, limits = Path(temporary), {"takeover-after": f"{TAKEOVER}s"}
        write_project(folder, Upstream(on_call), {"saga": SAGA}, limits=limits, state=options.postgres)
        count = options.servers or (2 if options.postgres else 1)
        servers = [Server(folder, f"server{number}") for number in range(count)]
        for server in servers:
            running.callback(server.kill)
        for server in servers:
            server.wait_until_ready()
        disturb(servers, options.sagas, options.rounds, random.Random(options.seed))
        runs = settle(servers[0])
        logs = [line for server in servers for line in server.log.read_text().splitlines()]

    faults = [f"{run['id']}: {lie}" for run in runs for lie in lies(run, record)]
    faults += [line for line in logs if "internal-error" in line or "Traceback" in line]
    faults += [f"{len(runs)} runs are stored"] if len(runs) != options.sagas else []
    steps = [step for run in runs for step in run["steps"]]
    resent = sum(attempt["finishedAt"] is None for step in steps for attempt in step["attempts"])
    print("runs:", dict(Counter(run["error"]["code"] if run["error"] else "succeeded" for run in runs)))
    print("writes in doubt:", sum(step["status"] == "UNKNOWN" for step in steps))
    print("safe writes sent again:", resent)
    print("calls at the upstream:", sum(map(len, record.values())))
    print("faults:", len(faults), *faults, sep="\n" if faults else " ")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
