"""Starts runs, gives each due leg to the engine, and looks after those of other servers."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..connectors.gateway import Gateway
from ..errors.entry import AppError, Detail, quoted
from ..errors.redact import Redactor
from ..project.model import Project
from ..project.values import encode
from ..state import runs
from ..state.database import Database
from ..state.runs import BATCH, SECOND, Leg, RunRow, now
from .engine import BEATS, Engine
from .history import Arguments, History
from .host import Host, Signals
from .journal import Interrupted, persistently
from .leg import LegRun
from .model import Flow, Program

# How long a shutdown waits for the writes that are on their way, so that their outcomes are known.
STOP_GRACE = 5.0
LONGEST_TICK = 1.0
LONGEST_PRUNE_PERIOD = 60.0
PAUSE_AFTER_BUG = 30.0


class Runner:
    def __init__(self, state: Database, redactor: Redactor, log: Callable[..., None]) -> None:
        self.signals = Signals()
        self._state, self.redactor, self._log = state, redactor, log
        self._engine = Engine(state, self._advance)
        self._flows: Mapping[str, Flow] = {}
        self._digests: dict[tuple[str, str], str] = {}  # (flow, environment): its saved program's
        self._programs: dict[str, Program] = {}
        self._dispatching: set[Leg] = set()
        self._legs: dict[Leg, LegRun] = {}
        self._advancing: set[asyncio.Future[None]] = set()
        self._chores: set[asyncio.Task[None]] = set()

    async def start(self, project: Project, gateway: Gateway, flows: Mapping[str, Flow]) -> None:
        self._host = Host(self._state, self.redactor, self._log, project, gateway, self.signals)
        self.use(project, gateway, flows)
        await self._engine.start(project.state)
        self._repeat(self._engine.beat, self._beat_period)
        self._repeat(self._engine.take_over, self._beat_period)
        self._repeat(self._sweep, lambda: min(self._beat_period(), LONGEST_TICK))
        self._repeat(
            self._prune, lambda: min(self._host.project.settings.retention.runs, LONGEST_PRUNE_PERIOD)
        )

    def use(self, project: Project, gateway: Gateway, flows: Mapping[str, Flow]) -> None:
        """New runs get these flows. Runs that are going keep theirs, and call through the new gateway."""
        self._host.project, self._host.gateway = project, gateway
        self._flows, self._digests = flows, {}

    async def close(self) -> None:
        """Leaves each run at a step's end, for a sibling or the next start to go on with at once."""
        self._host.stopping = True
        for leg in self._legs.values():
            leg.sender.stop(STOP_GRACE)
        if self._advancing:
            await asyncio.wait(self._advancing, timeout=STOP_GRACE + 1)
        for chore in self._chores:
            chore.cancel()
        with suppress(AppError):  # without the state, the others learn of it from our silence
            await self._engine.close()

    async def create(
        self, project: Project, flows: Mapping[str, Flow], run: RunRow, arguments: Arguments
    ) -> RunRow:
        """Fills in the run's program and arguments. `flows` are those that its request has seen."""
        if self.redactor.data(arguments.input) != arguments.input:
            message = "input holds one of the server's secrets, which a run must not store"
            raise AppError("invalid-parameters", message, details=[Detail(["input"], message)])
        digests = self._digests if flows is self._flows else {}
        if (run.flow, run.env) not in digests:
            program = Program.of(run.flow, run.env, flows, project).as_json()
            digest = hashlib.sha256(program.encode()).hexdigest()
            await runs.save_program(self._state, digest, program)
            digests[run.flow, run.env] = digest
        arguments.claims = self.redactor.data(arguments.claims)
        run = run._replace(program=digests[run.flow, run.env], arguments=encode(arguments).decode())
        if (leg := await runs.insert_run(self._state, run)) is None:
            raise AppError(
                "run-id-exists", f"A run with the id {quoted(run.id)} exists", hint={"runId": run.id}
            )
        self.dispatch(leg)
        return run

    def dispatch(self, leg: Leg) -> None:
        """Starts a leg that is due. Should this fail, or the server die first, a sweep starts it."""
        self._spawn(self._guarded(partial(self._dispatch, leg)))

    def cancel(self, *ids: str) -> None:
        """Tells the legs here that their runs' flags are set."""
        for leg, going in self._legs.items():
            if leg.run in ids:
                going.sender.cancel()

    async def _dispatch(self, leg: Leg) -> None:
        if self._host.stopping or leg in self._dispatching:
            return
        self._dispatching.add(leg)
        try:
            await self._engine.dispatch(leg)
        finally:
            self._dispatching.remove(leg)

    async def _advance(self, leg: Leg) -> None:
        """A leg runs once. Where DBOS runs it again, its server is dead, and the next leg takes the run."""
        ended = asyncio.get_running_loop().create_future()
        self._advancing.add(ended)
        try:
            if not await self._run(leg):
                await persistently(self._host, leg.run, partial(runs.hand_over, self._state, leg))
        finally:
            self._legs.pop(leg, None)
            self._advancing.remove(ended)
            ended.set_result(None)

    async def _run(self, leg: Leg) -> bool:
        """Whether the leg ended as it should: with the run finished, or parked."""
        host, state = self._host, self._state
        try:
            if (run := await persistently(host, leg.run, partial(runs.claim, state, leg))) is None:
                return False
            if run.program not in self._programs:
                text = await persistently(host, leg.run, partial(runs.read_program, state, run.program))
                self._programs[run.program] = Program.from_json(text)
            read = partial(runs.read_events, state, [leg.run])
            history = History(await persistently(host, leg.run, read) if leg.number > 1 else ())
            going = self._legs[leg] = LegRun(host, leg, run, self._programs[run.program], history)
            await going.go()
        except Interrupted:
            return False
        except Exception as error:
            host.report(error, leg.run, runId=leg.run)
            await asyncio.sleep(PAUSE_AFTER_BUG)  # the next leg will likely meet it too
            return False
        self.signals.send(leg.run, finished=True)
        return True

    async def _sweep(self) -> None:
        if self._legs:
            self.cancel(*await runs.cancelled_runs(self._state))
        for leg in await runs.due_legs(self._state):
            await self._dispatch(leg)

    async def _prune(self) -> None:
        before = max(now() - int(self._host.project.settings.retention.runs * SECOND), 0)
        while await runs.prune(self._state, before) == BATCH:
            pass
        while await self._engine.prune() == BATCH:
            pass

    def _beat_period(self) -> float:
        return self._host.project.settings.limits.takeover_after / BEATS

    def _repeat(self, chore: Callable[[], Awaitable[None]], period: Callable[[], float]) -> None:
        async def forever() -> None:
            working = True
            while True:
                working = await self._guarded(chore, quiet=not working)
                await asyncio.sleep(period())

        self._spawn(forever())

    async def _guarded(self, chore: Callable[[], Awaitable[None]], *, quiet: bool = False) -> bool:
        try:
            await chore()
        except Exception as error:
            if not quiet:
                self._host.report(error, "runner")
            return False
        return True

    def _spawn(self, chore: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
