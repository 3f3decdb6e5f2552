"""The demo's model host, on loopback: two sources and a support list."""

from __future__ import annotations

import hashlib
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Self
from urllib.parse import unquote, urlsplit

from farm.demo import published, require_runtime
from farm.model.ranges import asked_range

# A whole model takes about 1.5 s, which leaves a test the time to interrupt it.
_BYTES_PER_SECOND = 1_400_000
_CHUNK = 32 * 1024


class ModelHost:
    """Serves `folder`, or else the demo's model, under `<url>/primary` and `<url>/fallback`."""

    url: str

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._stack = ExitStack()
        self.requests: Counter[str] = Counter()
        """Whole files sent, by the URL's path: `/primary/config.json`."""

    def __enter__(self) -> Self:
        require_runtime()  # Every demo run starts here, before any phone needs it.
        folder = self._folder
        if folder is None:
            folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="farm-")))
            published.write_model(folder)
            published.write_support_list(folder)
        server = self._stack.enter_context(_Server(folder.resolve(), self.requests))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._stack.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_address[1]}"
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, folder: Path, requests: Counter[str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._folder = folder
        self._requests = requests
        self._lock = threading.Lock()

    def count(self, path: str) -> None:
        with self._lock:
            self._requests[path] += 1

    def content(self, path: str) -> bytes | None:
        found = re.fullmatch(r"/(?:primary|fallback)/(.+)|/(support\.json)", path)
        if found is None:
            return None
        if found[1] == published.LISTING:
            return published.list_model(self._folder)
        try:
            file = (self._folder / (found[1] or found[2])).resolve()
            return file.read_bytes() if file.is_relative_to(self._folder) else None
        except (OSError, ValueError):
            return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60
    server: _Server

    def handle(self) -> None:
        with suppress(OSError):  # Phones are killed in the middle of a download.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path)
        data = self.server.content(path)
        if data is None:
            return self._reply(404, b"", {})
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        headers = {"ETag": tag, "Accept-Ranges": "bytes"}
        if self.headers.get("If-None-Match") == tag:
            return self._reply(304, b"", headers)
        span = asked_range(self.headers["Range"], len(data))
        if span is None:
            if self.command == "GET":
                self.server.count(path)
            return self._reply(200, data, headers)
        if not span:
            return self._reply(416, b"", {"Content-Range": f"bytes */{len(data)}"})
        headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{len(data)}"
        return self._reply(206, data[span.start : span.stop], headers)

    do_HEAD = do_GET

    def _reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        began = time.monotonic()
        for start in range(0, len(body), _CHUNK):
            if status == 200:
                due = began + min(start + _CHUNK, len(body)) / _BYTES_PER_SECOND
                time.sleep(max(0, due - time.monotonic()))
            self.wfile.write(body[start : start + _CHUNK])
