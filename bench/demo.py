"""How long `clearfault demo` takes to start, and its memory at first, after a run, and after every example.

python bench/demo.py
"""

import compileall
import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
from flow_rig import free_port
from processes import LOAD_CORE, SERVER_CORE, listening
from report import table
from servers import CLEARFAULT

ROUNDS = 5
PACKAGES = "errors project state connectors flows resolvers schema server demo"


def start(log: Path, http: httpx.Client) -> list[float]:
    port, began = free_port(), time.monotonic()
    with listening([CLEARFAULT, "demo", "--port", str(port)], port, log, core=SERVER_CORE) as demo:
        http.get(f"{demo.url}/readyz").raise_for_status()
        figures = [time.monotonic() - began, demo.cpu_seconds(), demo.megabytes()]
        order = {"flow": "place-order", "input": {"sku": "ANVIL-1"}}
        id = http.post(f"{demo.url}/v1/runs", json=order).raise_for_status().json()["data"]["id"]
        if (run := http.get(f"{demo.url}/v1/runs/{id}?wait=25").json())["data"]["status"] != "SUCCEEDED":
            raise SystemExit(f"The run did not succeed: {run}")
        figures.append(demo.megabytes())
        for example in http.get(f"{demo.url}/inspector/demo.json").json():
            request = {"query": example["query"], "variables": example.get("variables")}
            http.post(f"{demo.url}/graphql", json=request).raise_for_status()
        return [*figures, demo.megabytes()]


def main() -> None:
    os.sched_setaffinity(0, [LOAD_CORE])
    for package in PACKAGES.split():  # as pip does, but not for an editable install
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with TemporaryDirectory() as folder, httpx.Client(timeout=60, trust_env=False) as http:
        rounds = [start(Path(folder, "demo.log"), http) for _ in range(ROUNDS)]
    head = ["Seconds to the first answer", "Of CPU", "MB then", "MB after a run", "MB after the examples"]
    table("The demo", head, [[f"{median(each):.2f}" for each in zip(*rounds, strict=True)]], texts=0)


if __name__ == "__main__":
    main()
