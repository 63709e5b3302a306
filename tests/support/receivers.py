"""A webhook's endpoint on loopback, and a server that may reach it."""

import json
import threading
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from support.notifications import LOOPBACK, soon
from support.processes import HOST
from support.server import Server


@asynccontextmanager
async def posting_server(folder):
    server = Server(folder / "cuelight.db", deliveries=LOOPBACK)
    # A verifier compares a signature's time with its own clock.
    server.now = int(time.time()) * 1000
    await server.start()
    try:
        yield server
    finally:
        await server.stop()


@dataclass(frozen=True)
class Post:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def envelope(self):
        return json.loads(self.body)

    def verify(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """`answer` is a status, "hang" or "endless". A post hangs until `release`."""

    request_queue_size = 1024

    def __init__(self, answer=204, headers=None):
        super().__init__((HOST, 0), _Handler)
        self.answer, self.headers = answer, headers or {}
        self.url = f"http://{HOST}:{self.server_port}/hook"
        self.posts, self.connections = [], 0
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()

    def release(self, status=204):
        self.late_status = status
        self.released.set()

    async def got(self, count):
        await soon(lambda: len(self.posts) >= count)
        return list(self.posts)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.server.connections += 1
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        receiver, answer = self.server, self.server.answer
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        receiver.posts.append(Post(self.path, headers, body))
        if answer == "hang":
            receiver.released.wait()
            answer = receiver.late_status
        self.send_response(200 if answer == "endless" else answer)
        for name, value in receiver.headers.items():
            self.send_header(name, value)
        if answer != "endless":
            self.send_header("content-length", "0")
        self.end_headers()
        while answer == "endless" and not receiver.released.is_set():
            self.wfile.write(b"more " * 1000)

    def log_message(self, *_):
        pass
