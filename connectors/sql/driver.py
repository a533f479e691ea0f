"""The operations of the `sql` driver, the same for both databases."""

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Raw

from ...errors.classify import ConnectorError
from ...errors.entry import quoted
from ...project.diagnostics import Problem
from ...project.schemas import flatten
from ...project.values import JsonObject, as_text
from ..call import Call
from ..driver import Driver, DriverContext
from ..query import Page, Query
from .backend import Backend, Found, Session, Shapes, Statement
from .failures import too_large
from .ownership import conditions_of, misses_parent, names_another, not_yours, own_fields
from .pool import Mode, Pool, Work
from .relations import Relations
from .script import Script
from .settings import SQLITE_PREFIX, SqlAction, SqlConnection, SqlConnector, SqlEntity, connector_problems
from .statements import Builder, offset_of
from .tables import Table, Tables

T = TypeVar("T")

# How long the columns' types are taken on trust. A failure that hints at a change ends it sooner.
CATALOG_SECONDS = 60


def open_backend(url: str, folder: Path, limit: int) -> Backend:
    """`limit` is the size of the largest answer, in bytes."""
    if url.startswith(SQLITE_PREFIX):
        from .sqlite import Sqlite

        return Sqlite(folder / url.removeprefix(SQLITE_PREFIX), limit)
    from .postgres import Postgres

    return Postgres(url, limit)


class SqlDriver(Driver[SqlConnection, SqlAction, SqlEntity]):
    connection_type = SqlConnection
    action_type = SqlAction
    entity_type = SqlEntity
    relational = True

    def __init__(self, connection: SqlConnection, connector: SqlConnector, context: DriverContext) -> None:
        super().__init__(connection, connector, context)
        for password in connection.passwords:
            context.redactor.add(password)
        self._limit = context.limits.upstream_bytes
        self._backend = open_backend(connection.url, context.folder, self._limit)
        self._pool = Pool(self._backend, connection.pool_size)
        self._actions = {name: _compiled(action, connector) for name, action in connector.actions.items()}
        self._tables: Tables | None = None
        self._describing = asyncio.Lock()
        self._stale_at = 0.0

    @classmethod
    def prepare(cls, connector: SqlConnector) -> Iterator[Problem]:
        return connector_problems(connector)

    async def close(self) -> None:
        await self._pool.close()

    async def invoke(self, action: SqlAction, params: JsonObject, call: Call) -> Any:
        scripts, shapes = self._actions[action.name]

        async def work(session: Session) -> list[str] | int:
            for script in scripts[:-1]:
                await session.perform(script, params, shapes)
            return await session.perform(scripts[-1], params, shapes)

        self._expire()
        mode = "read-only transaction" if action.read_only else "transaction" if scripts[1:] else "write"
        result = await self._run(work, mode, call)
        return {"rowCount": result} if isinstance(result, int) else _array(result)

    async def get(self, entity: SqlEntity, id: Any, query: Query, call: Call) -> Raw:
        tables, table = await self._table(entity, call)
        work = self._record(tables, table, Builder(tables, table, query, call.owners).get(id), query, call)
        return _found(await self._run(work, "read", call), entity, id)

    async def list(self, entity: SqlEntity, query: Query, call: Call) -> Page:
        tables, table = await self._table(entity, call)
        statement = Builder(tables, table, query, call.owners).page()

        async def work(session: Session) -> Page:
            found = await session.fetch(statement)
            records = found.records[: query.first]
            if not records:
                return Page(_array(records), bool(found.records))
            if table.keys:
                last = [keys[len(records) - 1] for keys in found.keys[: len(query.order)]]
                position = [self._backend.to_cursor(key) for key in last]
            else:
                position = [offset_of(query) + len(records)]
            if query.related:
                relations = Relations(session, tables, call.owners, self._limit)
                records = await relations.attach(table, query, Found(records, found.keys))
            return Page(self._bounded(_array(records)), len(found.records) > query.first, position)

        return await self._run(work, "read", call)

    async def create(self, entity: SqlEntity, data: JsonObject, query: Query, call: Call) -> Raw | None:
        tables, table = await self._table(entity, call)
        builder = Builder(tables, table, query, call.owners)
        if not builder.confined:
            return await self._run(
                self._record(tables, table, builder.insert(data), query, call), _mode(query), call
            )
        own = own_fields(table, call.owners)
        if conditions_of(table, call.owners) is None or names_another(data, own):
            raise not_yours(table)
        return await self._write_own(tables, table, builder.insert(data | own), query, call)

    async def update(self, entity: SqlEntity, id: Any, data: JsonObject, query: Query, call: Call) -> Raw:
        if not data:
            return await self.get(entity, id, query, call)
        tables, table = await self._table(entity, call)
        builder = Builder(tables, table, query, call.owners)
        statement = builder.update(id, data)
        if not builder.confined:
            record = await self._run(self._record(tables, table, statement, query, call), _mode(query), call)
        elif names_another(data, own_fields(table, call.owners)):
            await self.get(entity, id, Query(()), call)  # another's row is not found, whatever the data
            raise not_yours(table)
        else:
            record = await self._write_own(tables, table, statement, query, call)
        return _found(record, entity, id)

    async def delete(self, entity: SqlEntity, id: Any, query: Query, call: Call) -> Raw:
        tables, table = await self._table(entity, call)
        work = self._record(tables, table, Builder(tables, table, query, call.owners).delete(id), query, call)
        return _found(await self._run(work, _mode(query), call), entity, id)

    async def _write_own(
        self, tables: Tables, table: Table, statement: Statement, query: Query, call: Call
    ) -> Raw | None:
        """Rolls the write back unless it leaves the row the caller's own."""
        try:
            return await self._run(
                self._record(tables, table, statement, query, call, checked=True), "transaction", call
            )
        except ConnectorError as error:
            raise not_yours(table) if misses_parent(error, table, call.owners) else error from None

    def _record(
        self,
        tables: Tables,
        table: Table,
        statement: Statement,
        query: Query,
        call: Call,
        *,
        checked: bool = False,
    ) -> Work[Raw | None]:
        async def work(session: Session) -> Raw | None:
            found = await session.fetch(statement)
            if not found.records:
                return None
            if checked and not await _is_owned(
                session, Builder(tables, table, Query(()), call.owners), found
            ):
                raise not_yours(table)
            if not query.related:
                return Raw(found.records[0].encode())
            records = await Relations(session, tables, call.owners, self._limit).attach(table, query, found)
            return self._bounded(Raw(records[0].encode()))

        return work

    async def _run(self, work: Work[T], mode: Mode, call: Call) -> T:
        try:
            return await self._pool.run(work, mode, call)
        except ConnectorError as error:
            if error.error_class == "config":
                self._stale_at = 0.0
            raise

    def _expire(self) -> None:
        if (now := time.monotonic()) > self._stale_at:
            self._tables, self._stale_at = None, now + CATALOG_SECONDS
            self._backend.forget()

    async def _table(self, entity: SqlEntity, call: Call) -> tuple[Tables, Table]:
        call.in_doubt = False
        self._expire()
        tables = self._tables if self._tables is not None else await self._describe(call)
        try:
            return tables, tables[entity.name]
        except ConnectorError:
            self._stale_at = 0.0
            raise

    async def _describe(self, call: Call) -> Tables:
        names = [(entity.schema, entity.table) for entity in self.connector.entities.values()]
        async with self._describing:
            if self._tables is None:
                facts = await self._pool.run(lambda session: session.describe(names), "read", call)
                self._tables = Tables(self.connector, facts, self._backend)
            return self._tables

    def _bounded(self, answer: Raw) -> Raw:
        if len(answer) > self._limit:
            raise too_large(self._limit)
        return answer


def _compiled(action: SqlAction, connector: SqlConnector) -> tuple[list[Script], Shapes]:
    types = connector.types
    params, row = flatten(action.params, types), flatten(flatten(action.output, types).get("items"), types)
    shapes = Shapes(params.get("properties", {}), row.get("properties", {}), types)
    return [Script(sql) for sql in action.statements], shapes


async def _is_owned(session: Session, builder: Builder, written: Found) -> bool:
    if not builder.checks_afterwards:
        return all(written.keys[0])
    return bool((await session.fetch(builder.still_owned([keys[0] for keys in written.keys]))).records)


def _array(records: list[str]) -> Raw:
    return Raw(f"[{','.join(records)}]".encode())


def _mode(query: Query) -> Mode:
    """Of a write. Where reading its relations fails, it must not have been applied."""
    return "transaction" if query.related else "write"


def _found(record: Raw | None, entity: SqlEntity, id: Any) -> Raw:
    if record is None:
        raise ConnectorError(f"{entity.name} {quoted(as_text(id))} not found", "not-found")
    return record
