"""PostgreSQL, through asyncpg. A statement is one round trip, and its answer is one row of arrays."""

import functools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import asyncpg

from ...errors.classify import ConnectorError
from ...project.schemas import flatten
from ...project.values import JsonObject
from . import failures
from .backend import Backend, Found, Origin, Session, Shapes, Statement, TableName
from .columns import Bind, Column, Facts, Unfit, checked_text, kind_of, quote
from .postgres_columns import PostgresColumn
from .postgres_failures import CLIENT_ERRORS, Constrained, explain, plain_failure
from .script import Param, Script

PREPARED_STATEMENTS = 256  # on each connection
CLOSING_SECONDS = 5

# So that no value depends on how the server, the database or the role is set up.
_SESSION = """
    set timezone = 'UTC'; set datestyle = 'ISO'; set intervalstyle = 'iso_8601'; set extra_float_digits = 3"""

# `layers` peels domains and arrays off each column's type. Money has the places of the server's locale.
_DESCRIBE = """
    with recursive layers as (
        select n, attrelid, attnum, atttypid as type, atttypmod as size, false as is_array, 0 as depth
        from unnest($1::text[], $2::text[]) with ordinality as wanted (schema_name, table_name, n)
        join pg_class on relname = table_name and case when schema_name is null then pg_table_is_visible(oid)
            else relnamespace = (select oid from pg_namespace where nspname = schema_name) end
        join pg_attribute on attrelid = pg_class.oid and attnum > 0 and not attisdropped
      union all
        select n, attrelid, attnum, case typtype when 'd' then typbasetype else typelem end,
               greatest(size, typtypmod), is_array or typtype <> 'd', depth + 1
        from layers join pg_type on oid = type where typtype = 'd' or typinput = 'array_in'::regproc)
    select distinct on (n, attnum) n - 1, attname, format_type(atttypid, atttypmod), not attnotnull,
           atthasdef or attidentity <> ''
               or (select typdefault is not null from pg_type where oid = atttypid),
           attidentity <> '' or attgenerated <> '' or exists (
               select from pg_attrdef where (adrelid, adnum) = (attrelid, attnum)
               and pg_get_expr(adbin, adrelid) like 'nextval(%'),
           typname, nspname, is_array,
           (select array_agg(enumlabel::text order by enumsortorder) from pg_enum where enumtypid = type),
           col_description(attrelid, attnum),
           case when type = 'money'::regtype then format('numeric(19,%s)', scale(0::money::numeric))
               else format_type(type, size) end
    from layers join pg_attribute using (attrelid, attnum)
    join pg_type on pg_type.oid = type join pg_namespace on pg_namespace.oid = typnamespace
    order by n, attnum, depth desc"""


class _Plan(NamedTuple):
    """An action's statement, once PostgreSQL has said which types it takes and gives."""

    sql: str
    params: list[Column]
    gives_rows: bool


class Postgres(Backend):
    column_type = PostgresColumn
    placeholder_sign = "$"

    def __init__(self, url: str, limit: int) -> None:
        self._url, self.limit = url, limit
        self.plans: dict[tuple[Script, tuple[str, ...]], _Plan] = {}
        self.constrained: Constrained = {}

    async def connect(self) -> Session:
        try:
            connection = await asyncpg.connect(
                self._url, statement_cache_size=PREPARED_STATEMENTS, max_cached_statement_lifetime=0
            )
        except (ValueError, OverflowError, IndexError):  # whose text may quote a part of the password
            raise ConnectorError("The connection's url is not a valid PostgreSQL URL", "config") from None
        except OSError as error:
            raise ConnectorError(
                "Connection refused: the database cannot be reached", private=repr(error)
            ) from None
        except CLIENT_ERRORS as error:
            raise plain_failure(error) from None
        session = _Session(self, connection)
        try:
            await session.execute(_SESSION)
        except BaseException:
            connection.terminate()
            raise
        return session

    def record(self, columns: Sequence[Column], table: str) -> str:
        shown = [
            f"{cast(PostgresColumn, column).shown(table)} as {quote(column.field)}" for column in columns
        ]
        return f'(select row_to_json("#record".*)::text from (select {", ".join(shown)}) as "#record")'

    def key(self, expression: str) -> str:
        return f"{expression}::text"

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
        """One row with an array for each column. Past the limit it fails, so nothing is sent or applied.

        SQL has no way to raise an error, so it asks `repeat` for a text that is too long to exist.
        """
        names, arrays = _gathering(key_count)
        return (
            f'{ctes} "#found" ({names}) as ({sql}) select {arrays} from "#found" having repeat(\'..\','
            f" case when sum(octet_length(r) + 1) > {self.limit} then 2147483647 else 0 end) = ''"
        )


@functools.lru_cache
def _gathering(key_count: int) -> tuple[str, str]:
    names = ["r", *(f"k{index}" for index in range(key_count))]
    return ", ".join(names), ", ".join(f"coalesce(array_agg({name}), '{{}}')" for name in names)


class _Session(Session):
    def __init__(self, backend: Postgres, connection: Any) -> None:
        self._backend, self._connection = backend, connection

    @property
    def is_open(self) -> bool:
        return not self._connection.is_closed()

    async def fetch(self, statement: Statement) -> Found:
        sql = self._backend.gathered(statement.sql, statement.key_count)
        try:
            [row] = await self._connection.fetch(sql, *statement.values)
        except CLIENT_ERRORS as error:
            raise await self._explain(error, statement, statement.origins) from None
        return Found(row[0], row[1:])

    async def perform(self, script: Script, params: JsonObject, shapes: Shapes) -> list[str] | int:
        origins: list[Origin] = []
        try:
            plan = await self._plan(script, params, shapes)
            for column in plan.params:
                try:
                    origins.append(Origin("params", column, column.stored(params.get(column.field))))
                except Unfit as error:
                    raise failures.unfit("params", column, str(error)) from None
            values = [origin.value for origin in origins]
            if plan.gives_rows:
                return (await self._connection.fetch(plan.sql, *values))[0][0]
            count = (await self._connection.execute(plan.sql, *values)).rpartition(" ")[2]
            return int(count) if count.isdigit() else 0
        except CLIENT_ERRORS as error:
            raise await self._explain(error, shapes.params, origins) from None

    async def _plan(self, script: Script, params: JsonObject, shapes: Shapes) -> _Plan:
        casts = tuple(_literal_type(param, params.get(param.name), shapes) for param in script.params)
        if plan := self._backend.plans.get((script, casts)):
            return plan
        numbers = {param: number for number, param in enumerate(script.params, 1)}
        prepared = await self._connection.prepare(
            script.text(lambda param: f"(${numbers[param]}{casts[numbers[param] - 1]})")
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
        sql = ctes + main
        if given:  # a `with` that writes must stay at the top, so ours go after the statement's own
            ctes = f"{f'{ctes},' if ctes else 'with'} rows_ ({', '.join(c.name for c in given)}) as ({main}),"
            # `offset 0` keeps the planner from building each record twice.
            records = f"select {self._backend.record(given, 'rows_')} from rows_ offset 0"
            sql = self._backend.gathered(records, 0, ctes)
        if len(self._backend.plans) >= PREPARED_STATEMENTS:
            self._backend.plans.clear()
        plan = self._backend.plans[script, casts] = _Plan(sql, taken, bool(given))
        return plan

    async def query(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        try:
            return await self._connection.fetch(sql, *values)
        except CLIENT_ERRORS as error:
            raise plain_failure(error) from None

    async def describe(self, tables: Sequence[TableName]) -> list[list[Facts]]:
        described: list[list[Facts]] = [[] for _ in tables]
        schemas, names = [schema for schema, _ in tables], [name for _, name in tables]
        for index, *facts in await self.query(_DESCRIBE, schemas, names):
            described[int(index)].append(Facts(*facts))
        return described

    async def execute(self, sql: str) -> None:
        try:
            await self._connection.execute(sql)
        except CLIENT_ERRORS as error:
            raise await self._explain(error, (), ()) from None

    async def begin(self, *, read_only: bool) -> None:
        await self.execute("begin read only" if read_only else "begin")

    async def commit(self) -> None:
        await self.execute("commit")

    async def roll_back(self) -> None:
        if self._connection.is_in_transaction():
            await self.execute("rollback")

    async def close(self) -> None:
        """asyncpg first has the server cancel the statement, which a closed socket alone would not do."""
        with suppress(*CLIENT_ERRORS):
            await self._connection.close(timeout=CLOSING_SECONDS)

    async def _explain(
        self, error: Exception, about: Statement | Iterable[str], origins: Sequence[Origin]
    ) -> ConnectorError:
        if getattr(error, "server_source_function", None) == "repeat":
            return failures.too_large(self._backend.limit)
        return await explain(error, self._connection, about, origins, self._backend.constrained)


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
