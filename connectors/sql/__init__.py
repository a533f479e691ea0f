"""The `sql` driver, for SQLite and PostgreSQL."""

from .driver import SqlDriver

__all__ = ["SqlDriver"]
