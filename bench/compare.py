"""Times Clearfault and its peers, each on one core, and prints Markdown tables. Linux only.

scripts/bench                                   everything but `memory`
scripts/bench call rows --servers clearfault,apollo
scripts/bench memory                            a million requests
scripts/bench call --hold typed                 keeps that entry under load, for a profiler
"""

import argparse
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from backends import backends
from load import Load, Sample
from processes import LOAD_CORE
from report import Report
from servers import SERVERS, Fleet
from workloads import WORKLOADS, Workload, label


def checked_load(fleet: Fleet, workload: Workload, name: str) -> Load:
    entry = workload.entries[name]
    load = Load(label(name), fleet.get(entry.server), entry.call, fleet.token(entry.call.caller))
    load.check(entry.call.ids)
    return load


def measure(fleet: Fleet, workload: Workload, options: argparse.Namespace) -> dict[str, list[Sample]]:
    names = [name for name, entry in workload.entries.items() if entry.server in options.servers]
    loads = {name: checked_load(fleet, workload, name) for name in names}
    for load in loads.values():
        load.run(options.warm_up, workload.connections)
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for _ in range(options.rounds):
        for name in names:
            samples[name].append(loads[name].run(options.seconds, workload.connections))
        names.reverse()
    return samples


def hold(fleet: Fleet, workload: Workload, name: str) -> None:
    name = name or next(iter(workload.entries))
    if name not in workload.entries:
        raise SystemExit(f"The entries of this workload are: {'; '.join(workload.entries)}")
    load = checked_load(fleet, workload, name)
    print(f"{label(name)}: pid {load.server.pid}, {load.server.url}. Ctrl-C ends it.", flush=True)
    while True:
        sample = load.run(5, workload.connections)
        cost = sample.cpu_seconds / sample.requests * 1e6
        print(f"{sample.rate:,.0f}/s, {cost:,.0f} µs of CPU each, {sample.megabytes:.0f} MB", flush=True)


def parse() -> argparse.Namespace:
    known = [*WORKLOADS]
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workloads", nargs="*", default=known, help=", ".join(known))
    add("--servers", type=lambda text: text.split(","), default=[*SERVERS], help=", ".join(SERVERS))
    add("--rounds", type=int, default=3)
    add("--seconds", type=int, default=2, help="of each entry in each round")
    add("--warm-up", type=int, default=2, metavar="SECONDS")
    add("--hold", nargs="?", const="", metavar="ENTRY", help="by default, the workload's first")
    options = parser.parse_args()
    if unknown := (set(options.workloads) - set(known)) | (set(options.servers) - set(SERVERS)):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    return options


def main() -> None:
    options, report = parse(), Report()
    os.sched_setaffinity(0, [LOAD_CORE])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="clearfault-bench-")))
        fleet = Fleet(running, folder, running.enter_context(backends(folder)))
        if options.hold is not None:
            hold(fleet, WORKLOADS[options.workloads[0]], options.hold)
        for name in options.workloads:
            print(f"{name} ...", file=sys.stderr)
            if samples := measure(fleet, WORKLOADS[name], options):
                report.workload(WORKLOADS[name], samples)
    report.close()


if __name__ == "__main__":
    main()
