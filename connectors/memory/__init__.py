"""The `memory` driver: named Markdown documents with a history, kept in the server's state."""

from .driver import MemoryDriver

__all__ = ["MemoryDriver"]
