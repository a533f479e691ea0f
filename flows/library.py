"""DBOS, imported without SQLAlchemy's ORM, and without the parts of its own that we do not use.

This spares each server with flows 10 MB, and a tenth of a second of its start.
"""

import sys
from abc import ABC
from importlib import import_module
from typing import Any

from sqlalchemy import Connection
lazy from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID

__all__ = ["DBOS", "DBOSConfig", "DBOSPortableJSONSerializer", "SetEnqueueOptions", "SetWorkflowID"]


def _is_deferred(importer: str | None, name: str, fromlist: object) -> bool:
    is_orm = name.startswith(("sqlalchemy.orm", "sqlalchemy.ext"))
    return importer == "dbos" or (is_orm and (importer or "").startswith("dbos."))


class _Session(ABC):  # noqa: B024
    """For each workflow, DBOS asks whether it holds a session or a connection, which would load the ORM."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not issubclass(other, Connection)


_mode, _filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
sys.set_lazy_imports_filter(_is_deferred)
sys.set_lazy_imports("all")
try:
    import_module("dbos._dbos")
finally:
    sys.set_lazy_imports(_mode)
    sys.set_lazy_imports_filter(_filter)
_system_database: Any = import_module("dbos._sys_db")
_system_database.Session = _Session
