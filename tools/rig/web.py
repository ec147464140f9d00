"""Small HTTP clients that cost the machine under test little."""

import http.client
import json
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

Json = Any
T = TypeVar("T")
UNANSWERED = (OSError, http.client.HTTPException)


@dataclass
class Reply:
    status: int
    body: Json
    headers: http.client.HTTPMessage


class Client:
    """Keeps one connection for each thread."""

    def __init__(self, port: int, prefix: str = "", token: str = "", timeout: float = 70) -> None:
        self.port, self.prefix, self.timeout = port, prefix, timeout
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.own = threading.local()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=self.timeout)

    def begin(self, method: str, path: str, content: bytes | None, headers: dict[str, str]) -> http.client.HTTPResponse:
        """The thread's connection is kept, so the caller has to read the whole reply."""
        connection = self.own.__dict__.pop("connection", None) or self.connect()
        # The server closes a connection that is idle for long, which makes it readable.
        if connection.sock and is_readable(connection.sock):
            connection.close()
        connection.request(method, self.prefix + path, content, self.headers | headers)
        response = connection.getresponse()
        self.own.connection = connection
        return response

    def send(self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None) -> Reply:
        response = self.begin(method, path, None if body is None else json.dumps(body).encode(), headers or {})
        try:
            text = response.read().decode()
        except UNANSWERED:
            del self.own.connection
            raise
        is_json = "json" in response.headers.get("Content-Type", "")
        return Reply(response.status, json.loads(text) if is_json else text, response.headers)

    def call(self, method: str, path: str, body: Json = None) -> Json:
        reply = self.send(method, path, body)
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {reply.body}")
        return reply.body

    def get(self, path: str) -> Json:
        return self.call("GET", path)

    def items(self, path: str) -> Iterator[Json]:
        cursor = ""
        while cursor is not None:
            page = self.get(f"{path}?limit=500&cursor={cursor}")
            yield from page["items"]
            cursor = page.get("next_cursor")

    def finish(self, accepted: Json) -> None:
        """Waits for the job of a change, which has to succeed."""
        job = accepted["job"]
        while not job["ended_at"]:
            job = self.get(f"/jobs/{job['id']}?wait=60")
        if job["state"] != "succeeded":
            raise RuntimeError(f"a job did not succeed: {job}")

    def stream(self, after: int | None = None) -> http.client.HTTPResponse:
        connection = self.connect()
        resume = {} if after is None else {"Last-Event-ID": str(after)}
        connection.request(
            "GET", f"{self.prefix}/events", None, self.headers | resume | {"Accept": "text/event-stream"}
        )
        return connection.getresponse()


def is_readable(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))


def events_in(stream: http.client.HTTPResponse) -> Iterator[Json]:
    for line in stream:
        if line.startswith(b"data:") and line.endswith(b"\n"):
            yield json.loads(line[5:])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(what: str, look: Callable[[], T | None], patience: float = 120, every: float = 0.05) -> T:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            if found := look():
                return found
        except UNANSWERED:
            pass
        time.sleep(every)
    raise TimeoutError(f"gave up waiting for {what}")
