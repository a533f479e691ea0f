"""The `http` driver: REST APIs."""

from .driver import HttpDriver

__all__ = ["HttpDriver"]
