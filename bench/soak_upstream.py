"""The soak's back end: python soak_upstream.py PORT LEDGER

`PUT /<mode>` says how it fails from then on. Each POST's path is a line in the ledger, whatever is answered.
"""

import asyncio
import random
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path


def answer(status: int, body: bytes, missing: int = 0) -> bytes:
    head = b"HTTP/1.1 %d X\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body) + missing) + body


GARBAGE = [
    b"\x00\xff\xfe not HTTP at all\r\n\r\n",
    answer(200, b'{"cut": '),
    answer(200, b"\xff\xfe\x00"),
    answer(200, b'{"short": true}', missing=100),
    answer(200, b"<html>Sign in</html>"),
    answer(502, b"<html>Bad gateway</html>"),
]


class Upstream:
    def __init__(self, ledger: Path) -> None:
        self._mode, self._ledger = b"calm", ledger.open("ab", buffering=0)

    async def serve(self, port: int) -> None:
        await (await asyncio.start_server(self._talk, "127.0.0.1", port, backlog=1024)).serve_forever()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:  # no request has a body
                method, path, _ = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)
                if method == b"PUT":
                    self._mode = path[1:]
                elif method == b"POST":
                    self._ledger.write(path[1:] + b"\n")
                if self._mode != b"calm" and method != b"PUT":
                    await self._fail(reader, writer)
                    break
                writer.write(answer(200, b'{"fine": true}'))
        writer.close()

    async def _fail(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._mode == b"hang":
            await reader.read()
        elif self._mode == b"garbage":
            writer.write(random.choice(GARBAGE))
        else:
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )


if __name__ == "__main__":
    asyncio.run(Upstream(Path(sys.argv[2])).serve(int(sys.argv[1])))
