"""One JSON line on standard error for each failure."""

import asyncio
import sys
from typing import Any

from ..connectors.call import Call, Observer
from ..errors.entry import AppError, ErrorEntry
from ..errors.redact import Redactor
from ..errors.render import timestamp
from ..project.values import encode

# In an outage every request fails, so lines are written together. A pipe takes 4 KiB at once, which keeps
# the lines of several workers apart.
BATCH_BYTES = 4096
LONGEST_DELAY = 0.05


class FailureLog(Observer):
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._loop = asyncio.get_running_loop()
        self._lines = bytearray()
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self, level: str, request_id: str, entry: ErrorEntry, **fields: Any) -> None:
        private = fields.pop("private", None)
        if private:
            fields["private"] = self._redactor.text(private)
        self._write(level, request_id, entry, fields)

    def refusal(self, request_id: str, error: AppError) -> None:
        entry = error.entry
        self("error" if entry.http_status >= 500 else "warning", request_id, entry, private=error.private)

    def ended(self, call: Call, error: ErrorEntry | None) -> None:
        if error is not None:
            fields = {"connector": call.connector, "operation": call.operation, "connection": call.connection}
            if call.private:
                fields["private"] = call.private
            self._write("error" if error.http_status >= 500 else "warning", call.request_id, error, fields)

    def _write(self, level: str, request_id: str, entry: ErrorEntry, fields: dict[str, Any]) -> None:
        line = encode(
            {
                "time": timestamp(),
                "level": level,
                "request_id": request_id,
                "code": entry.code,
                "category": entry.category,
                "message": entry.message,
                **fields,
            }
        )
        if len(self._lines) + len(line) >= BATCH_BYTES:
            self._drain()
        self._lines += line + b"\n"
        self._timer = self._timer or self._loop.call_later(LONGEST_DELAY, self.flush)

    def flush(self) -> None:
        self._timer = None
        self._drain()

    def _drain(self) -> None:
        try:
            sys.stderr.buffer.write(self._lines)
            sys.stderr.buffer.flush()
        except OSError:
            pass  # a full disk or a closed pipe must not fail requests
        self._lines = bytearray()
