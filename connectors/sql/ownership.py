"""What `owner:` asks of a write, beyond the conditions in its statement."""

from ...errors.classify import ConnectorError
from ...project.values import JsonObject
from ..call import Owners
from .tables import Table, Tables


def conditions_of(table: Table, owners: Owners | None) -> JsonObject | None:
    """What makes a row the caller's: empty where every row is, and None where none is."""
    if owners is None:
        return {}
    return owners.get(table.entity.name, None if table.entity.owner else {})


def own_fields(table: Table, owners: Owners | None) -> JsonObject:
    """The row's own fields that say whose it is. A value is None where the claim cannot be one."""
    conditions, columns = conditions_of(table, owners) or {}, table.columns
    return {field: columns[field].claimed(claim) for field, claim in conditions.items() if field in columns}


def leads_back(tables: Tables, table: Table, owners: Owners | None) -> bool:
    """Whether an owner path passes through its own table, where a write does not see what it wrote."""
    for path in conditions_of(table, owners) or ():
        reached = table
        while path not in reached.columns:
            step, _, path = path.partition(".")
            reached = tables[reached.entity.relations[step].entity]
            if reached.entity.table.lower() == table.entity.table.lower():
                return True
    return False


def names_another(data: JsonObject, own: JsonObject) -> bool:
    """Refused before it is sent, or a broken constraint would tell the caller about the other's rows."""
    return any(value is None or data.get(field, value) != value for field, value in own.items())


def misses_parent(error: ConnectorError, table: Table, owners: Owners | None) -> bool:
    """Whether a reference on an owner path leads nowhere, which must look like one to another's row."""
    steps = (
        path.partition(".")[0] for path in conditions_of(table, owners) or () if path not in table.columns
    )
    joined = {field for step in steps for field in table.entity.relations[step].join}
    return any(detail.type == "reference" and detail.loc[0] in joined for detail in error.details or ())


def not_yours(table: Table) -> ConnectorError:
    message = f"This {table.entity.name} would not be the caller's own"
    return ConnectorError(message, "auth", code="permission-denied")
