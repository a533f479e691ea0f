"""Runs and their events.

A run goes forward in legs. A leg ends when the run finishes, waits for a person, or loses its server.
Each leg is claimed once, and only the current one can write: that fences off a server that was paused.
`wake_at` is when the next leg is due, and is null while one is going.
"""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .database import Database, Queries
from .migrate import VERSION, require_known_version

RunStatus = Literal["RUNNING", "WAITING", "SUCCEEDED", "FAILED", "CANCELLED"]

SECOND = 1_000_000
BATCH = 500
# Whoever makes a leg due also starts it. The other servers do so only after this long.
HEAD_START = 2 * SECOND

_ACTIVE = "status in ('RUNNING', 'WAITING')"


def now() -> int:
    return time.time_ns() // 1000


def lock_of(run: str) -> str:
    """Orders a run's decisions, its cancel and the end of its legs, so that no wake-up is lost."""
    return f"run {run}"


class Leg(NamedTuple):
    run: str
    created_at: int  # tells the run from an earlier one with its id, since pruned
    number: int


class RunRow(NamedTuple):
    id: str
    flow: str
    env: str
    starter: str
    created_at: int
    program: str  # its digest
    arguments: str
    version: int = VERSION
    status: RunStatus = "RUNNING"
    leg: int = 1
    cancelled: int = 0
    outcome: str | None = None
    finished_at: int | None = None


_COLUMNS = ", ".join(RunRow._fields)
_LEG = "id, created_at, leg"
_IS_CURRENT = "id = $1 and created_at = $2 and leg = $3"


def _runs(rows: Sequence[Sequence[Any]]) -> list[RunRow]:
    runs = [RunRow(*row) for row in rows]
    require_known_version(max((run.version for run in runs), default=0))
    return runs


def _leg(rows: Sequence[Sequence[Any]]) -> Leg | None:
    return Leg(*rows[0]) if rows else None


def _slots(values: Sequence[object]) -> str:
    return ", ".join(f"${number}" for number in range(1, len(values) + 1))


async def has_unfinished_runs(state: Queries) -> bool:
    """A run whose undo failed counts, since `retryUndo` can take it further."""
    unfinished = f"{_ACTIVE} or (status = 'FAILED' and undo_failed = 1)"
    return bool(await state.fetch(f"select 1 from runs where {unfinished} limit 1"))


async def save_program(state: Queries, digest: str, program: str) -> None:
    await state.fetch("insert into run_programs values ($1, $2) on conflict do nothing", digest, program)


async def read_program(state: Queries, digest: str) -> str:
    [[program]] = await state.fetch("select program from run_programs where digest = $1", digest)
    return program


async def insert_run(state: Queries, run: RunRow) -> Leg | None:
    """None where the id is taken."""
    values = (*run, run.created_at + HEAD_START)
    insert = f"insert into runs ({_COLUMNS}, wake_at) values ({_slots(values)})"
    return _leg(await state.fetch(f"{insert} on conflict do nothing returning {_LEG}", *values))


async def read_run(state: Queries, id: str) -> RunRow | None:
    return next(iter(_runs(await state.fetch(f"select {_COLUMNS} from runs where id = $1", id))), None)


async def list_runs(
    state: Queries, equal: dict[str, str], before: tuple[int, str], limit: int
) -> list[RunRow]:
    """Newest first. `equal` maps columns to their values, and `before` is (created_at, id)."""
    conditions = "".join(f" and {column} = ${number}" for number, column in enumerate(equal, 4))
    page = f"(created_at, id) < ($1, $2){conditions} order by created_at desc, id desc limit $3"
    return _runs(
        await state.fetch(f"select {_COLUMNS} from runs where {page}", *before, limit, *equal.values())
    )


async def read_events(state: Queries, runs: Sequence[str], after: int = 0) -> Sequence[Sequence[Any]]:
    """(run, seq, events) in order. `after` is the last event of a commit."""
    values = (*runs, after)
    return await state.fetch(
        f"select run, seq, events from run_events where run in ({_slots(runs)}) and seq > ${len(values)} "
        "order by run, seq",
        *values,
    )


async def due_legs(state: Queries) -> list[Leg]:
    due = f"wake_at <= $1 and version <= $2 order by wake_at limit {BATCH}"
    return [Leg(*row) for row in await state.fetch(f"select {_LEG} from runs where {due}", now(), VERSION)]


async def claim(state: Queries, leg: Leg) -> RunRow | None:
    """None where the leg is over, or has been claimed before."""
    unclaimed = f"{_IS_CURRENT} and wake_at is not null and version <= $4"
    update = f"update runs set status = 'RUNNING', wake_at = null where {unclaimed} returning {_COLUMNS}"
    return next(iter(_runs(await state.fetch(update, *leg, VERSION))), None)


async def append(state: Queries, leg: Leg, seq: int, events: str) -> bool | None:
    """Whether the run has been cancelled, or None where the leg has lost the run.

    Of two legs that both pass the check, the primary key lets one through. A leg may repeat its own commit.
    """
    rows = await state.fetch(
        f"insert into run_events select id, $4, leg, $5 from runs where {_IS_CURRENT} "
        "on conflict (run, seq) do update set leg = excluded.leg "
        "where run_events.leg = excluded.leg and run_events.events = excluded.events "
        "returning (select cancelled from runs where id = $1)",
        *leg,
        seq,
        events,
    )
    return bool(rows[0][0]) if rows else None


async def hand_over(state: Queries, leg: Leg) -> None:
    """Ends the leg, if it is still the current one, and makes the next one due."""
    await state.fetch(f"update runs set leg = leg + 1, wake_at = 0 where {_IS_CURRENT}", *leg)


async def park(state: Database, leg: Leg, tasks: set[str]) -> None:
    """Ends the leg. The next is due when one of these tasks is decided or expires, or on a cancel."""
    async with state.transaction(lock=lock_of(leg.run)) as transaction:
        rows = await transaction.fetch("select id, status, expires_at from run_tasks where run = $1", leg.run)
        times = [expiry if status == "PENDING" else 0 for id, status, expiry in rows if id in tasks]
        await transaction.fetch(
            "update runs set status = 'WAITING', leg = leg + 1, "
            f"wake_at = case cancelled when 1 then 0 else cast($4 as bigint) end where {_IS_CURRENT}",
            *leg,
            min((due for due in times if due is not None), default=None),
        )


async def finish(
    transaction: Queries, leg: Leg, status: RunStatus, outcome: str, undo_failed: bool, unknown: bool
) -> bool:
    """False where the leg has lost the run."""
    finished = await transaction.fetch(
        "update runs set status = $4, outcome = $5, finished_at = $6, undo_failed = $7, prunable = $8, "
        f"leg = leg + 1 where {_IS_CURRENT} returning id",
        *leg,
        status,
        outcome,
        now(),
        int(undo_failed),
        int(not (undo_failed or unknown)),
    )
    return bool(finished)


async def wake(state: Queries, run: str) -> Leg | None:
    """Makes a waiting run's next leg due."""
    update = "update runs set status = 'RUNNING', wake_at = $2 where id = $1 and status = 'WAITING'"
    return _leg(await state.fetch(f"{update} returning {_LEG}", run, now() + HEAD_START))


async def cancel(state: Database, run: str) -> Leg | None:
    """Sets the flag that the run reads. Gives the leg that is due, if the run was waiting."""
    async with state.transaction(lock=lock_of(run)) as transaction:
        await transaction.fetch(f"update runs set cancelled = 1 where id = $1 and {_ACTIVE}", run)
        return await wake(transaction, run)


async def cancelled_runs(state: Queries) -> list[str]:
    return [
        id for [id] in await state.fetch("select id from runs where status = 'RUNNING' and cancelled = 1")
    ]


async def reopen(state: Database, leg: Leg, seq: int, events: str) -> bool:
    """Makes a finished run go on from these events. False where someone else was first."""
    async with state.transaction(lock=lock_of(leg.run)) as transaction:
        reopened = await transaction.fetch(
            "update runs set status = 'RUNNING', wake_at = $4, outcome = null, finished_at = null "
            f"where {_IS_CURRENT} and status = 'FAILED' returning id",
            *leg,
            now() + HEAD_START,
        )
        return bool(reopened) and await append(transaction, leg, seq, events) is not None


async def prune(state: Database, finished_before: int) -> int:
    """Deletes a batch of finished runs, and says how many."""
    old = f"select id from runs where prunable = 1 and finished_at < $1 limit {BATCH}"
    async with state.transaction(lock="prune runs") as transaction:
        rows = await transaction.fetch(f"delete from runs where id in ({old}) returning id", finished_before)
        ids = [id for [id] in rows]
        for table in ("run_events", "run_tasks", "run_shares") if ids else ():
            await transaction.fetch(f"delete from {table} where run in ({_slots(ids)})", *ids)
    return len(ids)
