"""PostgreSQL, through asyncpg. A statement is one round trip, and its answer is one row."""

import functools
import itertools
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from ...errors.classify import ConnectorError
from ...project.schemas import flatten
from ...project.values import JsonObject
from ...state.postgres_client import CLIENT_ERRORS, PREPARED_STATEMENTS, PostgresClient
from ...state.postgres_url import BadUrl
from . import failures
from .backend import Backend, BoundValue, Found, Session, Shapes, Statement, TableName
from .columns import Bind, Column, Facts, Unfit, checked_text, kind_of, quote
from .postgres_catalog import DESCRIBE, LAST_KEY, WRITES_ELSEWHERE
from .postgres_columns import PostgresColumn
from .postgres_failures import Constrained, demoted, explain, may_name_a_field, plain_failure
from .script import Param, Script

CLOSING_SECONDS = 5
SECOND_CHOICE_SECONDS = 10  # how long a standby stands in before the primary is looked for again

# All that `discard all` undoes, except our prepared statements.
_RESET = """close all; reset session authorization; reset role; reset all; unlisten *; discard temp;
    discard sequences; select pg_advisory_unlock_all()"""
_ROUNDS_FLOATS = "select where current_setting('extra_float_digits')::int < 1"
_EXACT_FLOATS = " where (select set_config('extra_float_digits', '3', true)) is not null"
_RECORD = 'row_to_json("#record".*)::text'
_RECORDS = "string_agg(r, chr(1))"  # which no JSON holds unescaped
_WITHOUT_SUBQUERY = ("call", "show", "explain", "fetch")  # these give rows, but cannot stand in a `with`


class _Plan(NamedTuple):
    """An action's statement, once PostgreSQL has said which types it takes and gives."""

    sql: str
    params: list[Column]
    gives_rows: bool
    # Where the statement cannot build its own records: the select list that does, and its columns' types.
    record: tuple[str, list[str]] | None = None


class Postgres(Backend):
    column_type = PostgresColumn
    placeholder_sign = "$"
    version_query = "select txid_current_snapshot()::text"
    reference_code = "23503"

    def __init__(self, url: str, limit: int) -> None:
        self.client, self.limit = PostgresClient(url), limit
        self._exact_floats = ""
        self.plans: dict[tuple[Script, tuple[str, ...]], _Plan] = {}
        self.constrained: Constrained = {}

    async def connect(self) -> Session:
        try:
            connection = await self.client.connect()
        except BadUrl as error:
            raise ConnectorError(f"The connection's url cannot be used: {error}", "config") from None
        except OSError as error:
            raise ConnectorError(
                "Connection refused: the database cannot be reached", private=repr(error)
            ) from None
        except CLIENT_ERRORS as error:
            raise plain_failure(error) from None
        session = _Session(self, connection)
        try:
            if await session.execute(_ROUNDS_FLOATS) == "SELECT 1":
                self._exact_floats = _EXACT_FLOATS
            # Python's own type for it has no months.
            await connection.set_type_codec(
                "interval", schema="pg_catalog", encoder=str, decoder=str, format="text"
            )
        except BaseException:
            connection.terminate()
            raise
        return session

    def record(self, columns: Sequence[Column], table: str) -> str:
        return f"(select {_RECORD} from {_fields(columns, table)})"

    def joined_record(self, columns: Sequence[Column], table: str) -> tuple[str, str]:
        return _RECORD, f", lateral {_fields(columns, table)}"

    def key(self, expression: str) -> str:
        return f"{expression}::text"

    def fingerprint(self, table: str, columns: Sequence[str]) -> str:
        return f"hashtextextended(row({table}.*)::text, 0)::text"

    def listed(self, columns: Sequence[Sequence[Any]], bind: Bind) -> str:
        arrays = ", ".join(f"{bind(values)}::text[]" for values in columns)
        keys = ", ".join(f"k{index}" for index in range(len(columns)))
        return f"(select n - 1 as n, {keys} from unnest({arrays}) with ordinality as listed ({keys}, n))"

    def to_cursor(self, key: Any) -> Any:
        return key

    def from_cursor(self, value: Any) -> Any:
        if value is not None and not isinstance(value, str):
            raise ValueError("not a key")
        return value and checked_text(value)

    def forget(self) -> None:
        self.plans.clear()
        self.constrained.clear()

    def gathered(self, sql: str, key_count: int, ctes: str = "with") -> str:
        """One row: the records as one text, and an array for each key.

        Past the limit it fails, so nothing is sent or applied. SQL has no way to raise an error, so it asks
        `repeat` for a text that is too long to exist.
        """
        names, selected = _gathering(key_count)
        return (
            f'{ctes} "#found" ({names}) as ({sql}) select {selected} from "#found"{self._exact_floats}'
            f" having repeat('..', case when octet_length({_RECORDS}) >= {self.limit}"
            " then 2147483647 else 0 end) = ''"
        )


def _fields(columns: Sequence[Column], table: str) -> str:
    shown = [f"{cast(PostgresColumn, column).shown(table)} as {quote(column.field)}" for column in columns]
    return f'(select {", ".join(shown)}) as "#record"'


@functools.lru_cache
def _gathering(key_count: int) -> tuple[str, str]:
    keys = [f"k{index}" for index in range(key_count)]
    arrays = [f"coalesce(array_agg({key}), '{{}}')" for key in keys]
    return ", ".join(["r", *keys]), ", ".join([_RECORDS, *arrays])


def _records_in(gathered: Sequence[Any]) -> list[str]:
    return gathered[0].split("\x01") if gathered[0] else []


class _Session(Session):
    def __init__(self, backend: Postgres, connection: Any) -> None:
        self._backend, self._connection = backend, connection
        self._until = time.monotonic() + SECOND_CHOICE_SECONDS if connection.second_choice else None
        self._read_only = False  # by our own `begin`
        self._dirty = False  # an action has run, and may have changed the session
        self._reset = _RESET
        if connection.pooled:  # where the settings of the URL are not the session's defaults
            for name, value in ({"client_encoding": "UTF8"} | backend.client.url.settings).items():
                if name != "options":
                    self._reset += f"; select set_config({_literal(name)}, {_literal(value)}, false)"

    @property
    def is_open(self) -> bool:
        return not self._connection.is_closed() and (self._until is None or time.monotonic() < self._until)

    async def fetch(self, statement: Statement) -> Found:
        sql = self._backend.gathered(statement.sql, statement.key_count)
        try:
            [row] = await self._connection.fetch(sql, *statement.values)
        except CLIENT_ERRORS as error:
            raise await self._explain(error, statement, statement.bound_values) from None
        return Found(_records_in(row), row[1:])

    async def perform(self, script: Script, params: JsonObject, shapes: Shapes) -> list[str] | int:
        self._dirty = True
        alone = not self._connection.is_in_transaction()
        if alone and self._connection.pooled:  # only a transaction keeps the reset in the same session
            await self.begin(read_only=False)
        result = await self._perform(script, params, shapes)
        if alone and self._connection.pooled:
            await self.commit()
        elif alone:
            try:
                await self._end()
            except ConnectorError:  # the statement has been applied all the same
                self._connection.terminate()
        return result

    async def _perform(self, script: Script, params: JsonObject, shapes: Shapes) -> list[str] | int:
        bound_values: list[BoundValue] = []
        try:
            plan = await self._plan(script, params, shapes)
            for column in plan.params:
                try:
                    bound_values.append(BoundValue("params", column, column.stored(params.get(column.field))))
                except Unfit as error:
                    raise failures.unfit("params", column, str(error)) from None
            values = [bound.value for bound in bound_values]
            if plan.record:
                return await self._records(await self._connection.fetch(plan.sql, *values), *plan.record)
            if plan.gives_rows:
                return _records_in((await self._connection.fetch(plan.sql, *values))[0])
            count = (await self._connection.execute(plan.sql, *values)).rpartition(" ")[2]
            return int(count) if count.isdigit() else 0
        except CLIENT_ERRORS as error:
            raise await self._explain(error, shapes.params, bound_values) from None

    async def _records(self, rows: Sequence[Sequence[Any]], record: str, types: list[str]) -> list[str]:
        """Sends rows back to be rendered, so that they look like those of any other statement."""
        if not rows:
            return []
        numbers = itertools.count(1)
        listed = ", ".join(f"({', '.join(f'${next(numbers)}::{name}' for name in types)})" for _ in rows)
        names = ", ".join(f"c{index}" for index in range(len(types)))
        sql = self._backend.gathered(f"select {record} from (values {listed}) as rows_ ({names})", 0)
        return _records_in((await self._connection.fetch(sql, *itertools.chain(*rows)))[0])

    async def _plan(self, script: Script, params: JsonObject, shapes: Shapes) -> _Plan:
        casts = tuple(_literal_type(param, params.get(param.name), shapes) for param in script.params)
        if plan := self._backend.plans.get((script, casts)):
            return plan
        numbers = {param: number for number, param in enumerate(script.params, 1)}
        prepared = await self._connection.prepare(
            script.text(lambda param: f"(${numbers[param]}{casts[numbers[param] - 1]})"), name=""
        )
        taken: list[Column] = [
            PostgresColumn(param.name, shapes.params[param.name], shapes.types, _facts(param.name, kind))
            for param, kind in zip(script.params, prepared.get_parameters(), strict=True)
        ]
        given = [
            PostgresColumn(name, shapes.columns.get(name), shapes.types, _facts(f"c{index}", kind))
            for index, (name, kind) in enumerate(prepared.get_attributes())
        ]
        ctes, main = script.clauses(
            lambda param: f"({taken[numbers[param] - 1].assigned(f'${numbers[param]}')})"
        )
        sql, record = ctes + main, None
        if given and script.words[0] in _WITHOUT_SUBQUERY:
            record = self._backend.record(given, "rows_"), [column.type_name for column in given]
        elif given:  # a `with` that writes must stay at the top, so ours go after the statement's own
            ctes = f"{f'{ctes},' if ctes else 'with'} rows_ ({', '.join(c.name for c in given)}) as ({main}),"
            # `offset 0` keeps the planner from building each record twice.
            records = f"select {self._backend.record(given, 'rows_')} from rows_ offset 0"
            sql = self._backend.gathered(records, 0, ctes)
        if len(self._backend.plans) >= PREPARED_STATEMENTS:
            self._backend.plans.clear()
        plan = self._backend.plans[script, casts] = _Plan(sql, taken, bool(given), record)
        return plan

    async def query(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        try:
            return await self._connection.fetch(sql, *values)
        except CLIENT_ERRORS as error:
            raise plain_failure(error) from None

    async def describe(self, tables: Sequence[TableName]) -> list[list[Facts]]:
        described: list[list[Facts]] = [[] for _ in tables]
        schemas, names = [schema for schema, _ in tables], [name for _, name in tables]
        for index, *facts in await self.query(DESCRIBE, schemas, names):
            described[int(index)].append(Facts(*facts))
        return described

    async def was_diverted(self, source: str) -> bool:
        return bool(await self.query(WRITES_ELSEWHERE, source))

    async def last_key(self, source: str, column: Column) -> Any:
        return (await self.query(LAST_KEY, source, column.facts.name))[0][0]

    async def execute(self, sql: str) -> str:
        try:
            return await self._connection.execute(sql)
        except CLIENT_ERRORS as error:
            raise await self._explain(error, (), ()) from None

    async def begin(self, *, read_only: bool) -> None:
        self._read_only = read_only
        await self.execute("begin isolation level repeatable read, read only" if read_only else "begin")

    async def commit(self) -> None:
        await self._end("commit")

    async def roll_back(self) -> None:
        if self._connection.is_in_transaction():
            await self._end("rollback")
        elif self._dirty:
            await self._end()

    async def _end(self, *statements: str) -> None:
        """In one message, which costs no further round trip, and which a pooler cannot split."""
        await self.execute("; ".join([*statements, self._reset] if self._dirty else statements))
        self._dirty = self._read_only = False

    async def close(self) -> None:
        """asyncpg first has the server cancel the statement, which a closed socket alone would not do."""
        with suppress(*CLIENT_ERRORS):
            await self._connection.close(timeout=CLOSING_SECONDS)

    async def _explain(
        self, error: Exception, about: Statement | Iterable[str], bound_values: Sequence[BoundValue]
    ) -> ConnectorError:
        if getattr(error, "server_source_function", None) == "repeat":
            return failures.too_large(self._backend.limit)
        if getattr(error, "sqlstate", None) == "25006" and not self._read_only:
            self._until = 0
            standby = getattr(self._connection.get_settings(), "in_hot_standby", None) == "on"
            return demoted(error, passing=standby or len(self._backend.client.url.hosts) > 1)
        if not may_name_a_field(error):
            return plain_failure(error)
        with suppress(ConnectorError):
            await self.roll_back()
        return await explain(error, self._connection, about, bound_values, self._backend.constrained)


def _literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _literal_type(param: Param, value: Any, shapes: Shapes) -> str:
    """A param gets the type that its value would have as a literal. That of text comes from its place."""
    kind = kind_of(flatten(shapes.params[param.name], shapes.types))
    if param.null_test:
        return "::text"
    if kind == "integer":
        size = abs(value or 0)
        return "::int4" if size < 2**31 else "::int8" if size < 2**63 else "::numeric"
    return {"number": "::numeric", "decimal": "::numeric", "boolean": "::bool"}.get(kind, "")


def _facts(name: str, kind: Any) -> Facts:
    base: str = kind.name.removesuffix("[]")
    return Facts(name, base=base, base_schema=kind.schema, array=kind.kind == "array")
