"""Writes the SQL for entities.

Values are always bound, so the text depends only on a request's shape, and a connection prepares it once.
"""

from collections.abc import Sequence
from typing import Any

from ...project.values import JsonObject
from ..call import Owners
from ..entities import bad_cursor
from ..query import Compare, Filter, Join, Order, Query
from .backend import Origin, Role, Statement
from .columns import LARGEST_INTEGER, Column, Unfit
from .failures import unfit
from .ownership import conditions_of, leads_back
from .tables import Table, Tables

_SIGNS = {"eq": "=", "ne": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_SPELLED_ALIKE = ("text", "integer", "any")  # each database has its own text for the other kinds
_NEVER, _ALWAYS = "1 = 0", "1 = 1"
_PARENTS = '"#parents"'  # names with a # are ours, and unlikely to be a table's or a column's


class Builder:
    """Builds one statement. Its rows end with the keys of the columns that the query's relations join on."""

    def __init__(self, tables: Tables, table: Table, query: Query, owners: Owners | None) -> None:
        self._tables, self._backend, self._table, self._query = tables, tables.backend, table, query
        self._conditions, self._owners = conditions_of(table, owners), owners
        self._values: list[Any] = []
        self._origins: list[Origin] = []
        self._projection = table.projection(query.fields)
        self._joined = [
            table.columns[field]
            for related in query.related.values()
            for field in table.entity.relations[related.relation].join
        ]

    @property
    def confined(self) -> bool:
        return self._conditions != {}

    @property
    def checks_afterwards(self) -> bool:
        """Whether only a second statement, `still_owned`, can say whose a written row is."""
        return bool(self._table.keys) and leads_back(self._tables, self._table, self._owners)

    def still_owned(self, keys: Sequence[Any]) -> Statement:
        """Finds the row with these keys if it is the caller's."""
        same = "".join(
            f"{column.compared(self._table.alias)} = {column.operand(self._bind(key))} and "
            for column, key in zip(self._table.keys, keys, strict=False)
        )
        return self._statement("select ", f" from {self._table.source} where {same}{self._owned()}")

    def get(self, id: Any) -> Statement:
        return self._statement("select ", f" from {self._table.source} where {self._identified(id)} limit 1")

    def page(self) -> Statement:
        """One row more than was asked for. The first keys are the order's, where the table has a key."""
        table, query = self._table, self._query
        where, offset = self._filtered(), ""
        if query.after is not None and table.keys:
            where += f" and {self._after(query.after)}"
        elif query.after is not None:
            offset = f" offset {offset_of(query)}"
        keys = [self._key(table.columns[order.field]) for order in query.order] if table.keys else []
        # Given the limit as a value, PostgreSQL would plan the statement again on each use.
        rest = f" from {table.source} where {where} order by {self._order()} limit {query.first + 1}{offset}"
        return self._statement("select ", rest, keys)

    def related(self, fields: Sequence[str], parents: Sequence[Sequence[Any]], first: int) -> Statement:
        """The first rows of each parent, whose keys the `fields` match. The first key is its index."""
        table, alias = self._table, self._table.alias
        read = dict.fromkeys(f", {alias}.{column.name}" for column in self._projection.columns + self._joined)
        joins = " and ".join(
            f"{column.compared(alias)} = {column.operand(f'{_PARENTS}.k{index}')}"
            for index, column in enumerate(table.columns[field] for field in fields)
        )
        ranked = (
            f'select {_PARENTS}.n as "#parent",'
            f" row_number() over (partition by {_PARENTS}.n order by {self._order()})"
            f' as "#rank"{"".join(read)} from {self._backend.listed(parents, self._bind)} as {_PARENTS}'
            f" cross join {table.source} where {joins} and {self._filtered()}"  # SQLite keeps this order
        )
        rest = f' from ({ranked}) as {alias} where "#rank" <= {first} order by "#rank"'
        return self._statement("select ", rest, ['"#parent"'])

    def insert(self, data: JsonObject) -> Statement:
        assigned = self._assigned(data)
        row = f"({', '.join(assigned)}) values ({', '.join(assigned.values())})" if data else "default values"
        return self._write("insert", f"into {self._table.source} {row}")

    def update(self, id: Any, data: JsonObject) -> Statement:
        changes = ", ".join(f"{name} = {value}" for name, value in self._assigned(data).items())
        return self._write("update", f"{self._table.source} set {changes} where {self._identified(id)}")

    def delete(self, id: Any) -> Statement:
        return self._statement(
            f"delete from {self._table.source} where {self._identified(id)} returning ", ""
        )

    def _write(self, verb: str, rest: str) -> Statement:
        """For a confined caller, the first key says whether the row is theirs, or the first are its own."""
        if not self.confined:
            return self._statement(f"{verb} {rest} returning ", "")
        if self.checks_afterwards:
            keys = [self._key(column) for column in self._table.keys]
        else:
            keys = [f"case when {self._owned()} then 1 else 0 end"]
        return self._statement(f"{verb}{self._backend.never_replace} {rest} returning ", "", keys)

    def _statement(self, start: str, end: str, keys: Sequence[str] = ()) -> Statement:
        if self._joined:
            keys = [*keys, *map(self._key, self._joined)]
        table, (shown, record) = self._table, self._projection
        sql = f"{start}{', '.join([record, *keys])}{end}"
        return Statement(
            sql, self._values, shown, len(keys), self._origins, table.entity.table, table.columns.values()
        )

    def _key(self, column: Column) -> str:
        return self._backend.key(column.held(self._table.alias))

    def _bind(self, value: Any) -> str:
        self._values.append(value)
        return f"{self._backend.placeholder_sign}{len(self._values)}"

    def _given(self, role: Role, column: Column, value: Any) -> str:
        self._origins.append(Origin(role, column, value))
        return self._bind(value)

    def _assigned(self, data: JsonObject) -> dict[str, str]:
        assigned: dict[str, str] = {}
        for field, value in data.items():
            column = self._table.columns[field]
            try:
                assigned[column.name] = column.assigned(self._given("data", column, column.stored(value)))
            except Unfit as error:
                raise unfit("data", column, str(error)) from None
        return assigned

    def _identified(self, id: Any) -> str:
        keys = self._table.keys
        if len(keys) == 1:
            condition = self._compare("id", keys[0], "eq", id)
        else:
            condition = " and ".join(self._compare("id", key, "eq", id[key.field]) for key in keys)
        return f"{condition} and {self._owned()}" if self.confined else condition

    def _filtered(self) -> str:
        where = self._query.where
        return self._owned() if where is None else f"{self._owned()} and {self._filter(where)}"

    def _filter(self, condition: Filter) -> str:
        if isinstance(condition, Compare):
            column = self._table.columns[condition.field]
            return self._compare("where", column, condition.operator, condition.value)
        if not isinstance(condition, Join):
            return f"not {self._filter(condition.part)}"
        empty = _ALWAYS if condition.operator == "and" else _NEVER
        return f"({f' {condition.operator} '.join(map(self._filter, condition.parts)) or empty})"

    def _compare(self, role: Role, column: Column, operator: str, value: Any) -> str:
        alias = self._table.alias
        target = column.compared(alias)
        try:
            if operator in _SIGNS and not column.is_beyond(value):
                operand = column.operand(self._given(role, column, column.bound(value)))
                return f"{target} {_SIGNS[operator]} {operand}"
            if operator == "isNull":
                return f"{alias}.{column.name} is {'' if value else 'not '}null"
            if operator == "like":
                if column.kind not in _SPELLED_ALIKE:
                    raise Unfit("is not text, so it does not take like")
                return column.like(alias, value, self._bind)
            if operator == "in":
                values = [column.bound(item) for item in value if not column.is_beyond(item)]
                self._origins.append(Origin(role, column, values))
                listed = self._backend.listed([values], self._bind)
                return f"{target} in (select {column.operand('k0')} from {listed} as listed)"
        except Unfit as error:
            raise unfit(role, column, str(error)) from None
        # Every row gives the same answer, except that a null still gives none.
        holds = operator == "ne" or operator.startswith("lt" if value > 0 else "gt")
        return f"{target} {'=' if holds else '<>'} {target}"

    def _order(self) -> str:
        table, orders = self._table, self._query.order
        if not table.keys:  # then only rows that are equal throughout may tie
            orders = (*orders, *map(Order, table.readable))
        terms: list[str] = []
        for order in orders:
            column = table.columns[order.field]
            direction, nulls = (" desc", " nulls first") if order.descending else ("", " nulls last")
            terms.append(f"{column.compared(table.alias)}{direction}{nulls if column.facts.nullable else ''}")
        return ", ".join(terms)

    def _after(self, position: list[Any]) -> str:
        """A row follows the position if it ties on some leading columns and is past it on the next."""
        try:
            keys = list(zip(self._query.order, map(self._backend.from_cursor, position), strict=True))
        except ValueError:
            raise bad_cursor() from None
        ties: list[str] = []
        ways: list[str] = []
        leading: dict[str, str] = {}  # the first columns that run the same way, and their keys
        descending = keys[0][0].descending
        for order, key in keys:
            column = self._table.columns[order.field]
            target = column.compared(self._table.alias)
            if key is None:
                tie, past = f"{target} is null", f"{target} is not null" if order.descending else _NEVER
            else:
                operand, sign = column.operand(self._given("after", column, key)), "><"[order.descending]
                tie, past = f"{target} = {operand}", f"{target} {sign} {operand}"
                if column.facts.nullable and not order.descending:
                    past = f"({past} or {target} is null)"
                elif len(leading) == len(ties) and order.descending == descending:
                    leading[target] = operand
            ways.append(" and ".join([*ties, past]))
            ties.append(tie)
        after = f"({' or '.join(ways)})"
        if leading and len(keys) > 1:  # this says nothing new, but lets an index seek to the position
            after += f" and ({', '.join(leading)}) {'><'[descending]}= ({', '.join(leading.values())})"
        return after

    def _owned(self) -> str:
        if not self._conditions:
            return _NEVER if self._conditions is None else _ALWAYS
        table = self._table
        return " and ".join(self._leads_to(table, table.alias, *item) for item in self._conditions.items())

    def _leads_to(self, table: Table, alias: str, path: str, claim: Any) -> str:
        if column := table.columns.get(path):
            value = column.claimed(claim)
            return _NEVER if value is None else column.owned(alias, column.bound(value), self._bind)
        step, _, rest = path.partition(".")
        relation = table.entity.relations[step]
        other, inner = self._tables[relation.entity], f'"#{path.count(".")}"'
        joins = [
            f"{other.columns[theirs].compared(inner)} = {table.columns[ours].held(alias)}"
            for ours, theirs in relation.join.items()
        ]
        where = " and ".join([*joins, self._leads_to(other, inner, rest, claim)])
        return f"exists (select 1 from {other.source} as {inner} where {where})"


def offset_of(query: Query) -> int:
    """A table without a key has no position but a count of rows."""
    match query.after:
        case None:
            return 0
        case [offset] if type(offset) is int and 0 <= offset <= LARGEST_INTEGER // 2:
            return offset
        case _:
            raise bad_cursor()
