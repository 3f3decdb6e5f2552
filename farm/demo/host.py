"""The demo's model host, on loopback: two sources and a support list."""

from __future__ import annotations

import hashlib
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Self
from urllib.parse import unquote, urlsplit

from farm.demo import published, require_runtime
from farm.model.ranges import RangedHandler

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
        server = self._stack.enter_context(_HostServer(folder.resolve(), self.requests))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._stack.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_address[1]}"
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class _HostServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, folder: Path, requests: Counter[str]) -> None:
        super().__init__(("127.0.0.1", 0), _HostHandler)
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


class _HostHandler(RangedHandler):
    server: _HostServer

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path)
        data = self.server.content(path)
        if data is None:
            self.answer(404)
            return
        span = self.answer_for_file(len(data), hashlib.sha256(data).hexdigest())
        whole = bool(span) and not self.headers["Range"]
        if whole:
            self.server.count(path)
        began = time.monotonic()
        for start in span[::_CHUNK]:
            stop = min(start + _CHUNK, span.stop)
            if whole:
                time.sleep(max(0, began + stop / _BYTES_PER_SECOND - time.monotonic()))
            self.wfile.write(data[start:stop])

    do_HEAD = do_GET
