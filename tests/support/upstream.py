"""An HTTP back end that answers as a test tells it to, and records its calls."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Received:
    method: str
    target: str  # the path and query, as they were sent
    headers: Message
    body: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    body: Any = b""  # bytes go as they are, and anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drop: bool = False  # close the socket instead of answering


class Upstream(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.calls = []
        self._routes = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def on(self, route, *answers):
        """`route` is "GET /path" or "GET /prefix*". Answers are given in turn, and the last one repeats.

        Each is an Answer, a JSON value, or a function from the Received to one of those.
        """
        self._routes[route] = list(answers)

    def calls_to(self, route):
        return [call for call in self.calls if _fits(route, call)]

    def reset(self):
        self.calls.clear()
        self._routes.clear()

    def answer(self, call):
        self.calls.append(call)
        routes = sorted(self._routes, key=len, reverse=True)
        answers = next((self._routes[route] for route in routes if _fits(route, call)), None)
        if answers is None:
            return Answer({"message": "No such route"}, 404)
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(call) if callable(answer) else answer
        return answer if isinstance(answer, Answer) else Answer(answer)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def _fits(route, call):
    line = f"{call.method} {call.path}"
    return line.startswith(route[:-1]) if route.endswith("*") else line == route


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # the gateway gave up first
            super().handle()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answer(Received(self.command, self.path, self.headers, body))
        time.sleep(answer.delay)
        if answer.drop:
            self.close_connection = True
            return
        is_json = not isinstance(answer.body, bytes)
        content = json.dumps(answer.body).encode() if is_json else answer.body
        self.send_response(answer.status)
        headers = {"Content-Type": "application/json"} if is_json else {}
        for name, value in (headers | {"Content-Length": str(len(content))} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = do_GET

    def log_message(self, *arguments):
        pass
