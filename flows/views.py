"""Runs, tasks and events as callers see them."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from ..errors.entry import ErrorEntry
from ..project.values import decode
from ..state.runs import RunRow, RunStatus, now
from ..state.tasks import TaskRow, TaskStatus
from .history import Event, History, Outcome, Record, decode_arguments, decode_outcome

_EPOCH = datetime.fromtimestamp(0, UTC)


class Attempt(msgspec.Struct, rename="camel"):
    started_at: str
    finished_at: str | None
    error: ErrorEntry | None


class StepRecord(msgspec.Struct, rename="camel"):
    id: str
    kind: str
    target: str | None
    connection: str | None
    status: str
    started_at: str
    finished_at: str | None
    attempts: list[Attempt]
    output: Any
    error: ErrorEntry | None
    undo: "StepRecord | None"


class Run(msgspec.Struct, rename="camel"):
    id: str
    flow: str
    env: str
    status: RunStatus
    input: Any
    output: Any
    error: ErrorEntry | None
    steps: list[StepRecord]
    request_id: str
    created_at: str
    finished_at: str | None


class RunEvent(msgspec.Struct, rename="camel", omit_defaults=True):
    id: int
    type: str
    at: str
    step: str | None = None
    undo: bool = False
    status: RunStatus | None = None
    output: Any = None
    error: ErrorEntry | None = None


class HumanTask(msgspec.Struct, rename="camel"):
    id: str
    run_id: str
    flow: str
    step: str
    title: str
    status: TaskStatus
    created_at: str
    expires_at: str | None
    decided_by: str | None
    comment: str | None


def iso(microseconds: int) -> str:
    moment = _EPOCH + timedelta(microseconds=microseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _iso(microseconds: int | None) -> str | None:
    return None if microseconds is None else iso(microseconds)


def outcome_of(run: RunRow) -> Outcome:
    return Outcome() if run.outcome is None else decode_outcome(run.outcome)


def run_view(run: RunRow, history: History, *, outputs: bool) -> Run:
    """`outputs` shows all that each step returned, where the flow's own output may give only a part."""
    outcome, arguments = outcome_of(run), decode_arguments(run.arguments)
    return Run(
        id=run.id,
        flow=run.flow,
        env=run.env,
        status=run.status,
        input=arguments.input,
        output=outcome.output,
        error=outcome.error,
        steps=[_step(record, history.undos.get(step), outputs) for step, record in history.steps.items()],
        request_id=arguments.request_id,
        created_at=iso(run.created_at),
        finished_at=_iso(run.finished_at),
    )


def _step(record: Record, undo: Record | None, outputs: bool) -> StepRecord:
    status: str = record.status
    if status == "SUCCEEDED" and undo and not undo.is_open:
        status = "UNDO_FAILED" if undo.error else "UNDONE"
    return StepRecord(
        id=record.first.step,
        kind=record.first.kind or "",
        target=record.first.target,
        connection=record.first.connection,
        status=status,
        started_at=iso(record.first.at),
        finished_at=_iso(record.finished_at),
        attempts=[
            Attempt(iso(each.started_at), _iso(each.finished_at), each.error) for each in record.attempts
        ],
        output=record.output if outputs else None,
        error=record.error,
        undo=undo and _step(undo, None, outputs),
    )


def event_view(id: int, event: Event) -> RunEvent:
    return RunEvent(id, event.type, iso(event.at), event.step or None, event.undo, error=event.error)


def terminal_event(id: int, run: RunRow) -> RunEvent:
    outcome = outcome_of(run)
    type, at = "error" if outcome.error else "succeeded", iso(run.finished_at or 0)
    return RunEvent(id, type, at, status=run.status, output=outcome.output, error=outcome.error)


def task_view(task: TaskRow) -> HumanTask:
    decision: dict[str, Any] = decode(task.decision or "{}")
    overdue = task.status == "PENDING" and task.expires_at is not None and task.expires_at <= now()
    return HumanTask(
        id=task.id,
        run_id=task.run,
        flow=task.flow,
        step=task.step,
        title=decode(task.title),
        status="EXPIRED" if overdue else task.status,
        created_at=iso(task.created_at),
        expires_at=_iso(task.expires_at),
        decided_by=decision.get("by"),
        comment=decision.get("comment"),
    )
