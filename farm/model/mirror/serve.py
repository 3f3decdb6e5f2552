"""Serves the fetched model to one phone, on loopback. The URL's first folder chooses a fault."""

from __future__ import annotations

import socket
import socketserver
import sys
import threading
from contextlib import suppress
from typing import BinaryIO, Self
from urllib.parse import quote, unquote

from farm.clock import Deadline
from farm.errors import FarmFault
from farm.model.mirror.fetched import FetchedModel, HeldFile
from farm.model.ranges import RangedHandler

FAULTS = ("dead", "stall", "cut", "corrupt", "slow")
LARGE_FILE = 64 * 1024
"""`stall`, `cut` and `corrupt` spare smaller files, such as a model's index."""
_HEALTHY = "model"
_SLOW_BYTES, _SLOW_PAUSE = 16 * 1024, 1 / 16
_APP_PATIENCE = 9
"""Seconds of silence. OkHttp gives up after ten."""
_TLS_HANDSHAKE = b"\x16"


class PhoneMirror(socketserver.ThreadingTCPServer):
    """A context manager. With no model, it is only a dead source."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, model: FetchedModel | None) -> None:
        super().__init__(("127.0.0.1", 0), _MirrorHandler)
        self.model = model
        self.port: int = self.server_address[1]
        self.failures: list[str] = []
        """Why the mirror itself failed requests, or is keeping one waiting. No fault counts."""
        self.asked: set[str] = set()
        """The paths that the phone has asked to download."""
        self.unserved: set[str] = set()
        """The files that it asked for and did not get, though a source lists or has them."""
        self.dead_requests = 0
        self.stopped = threading.Event()
        self.clients: set[socket.socket] = set()
        self._late: dict[str, HeldFile | None] = {}
        self._counting = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        self.shutdown()
        self.server_close()
        for client in self.clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def url(self, phone_port: int, fault: str | None = None, *, like: str = "") -> str:
        """The source to give the app, where `phone_port` is the phone's end of `adb reverse`.

        A dead source takes the scheme of the URL `like`, as the app may be refused plain HTTP.
        """
        scheme = "https" if fault == "dead" and like.lower().startswith("https:") else "http"
        url = f"{scheme}://127.0.0.1:{phone_port}/{fault or _HEALTHY}"
        return f"{url}/{quote(self.model.zip_name)}" if self.model and self.model.zip_name else url

    def count_dead_request(self) -> None:
        with self._counting:
            self.dead_requests += 1

    def handle_error(self, request: object, client_address: object) -> None:
        error = sys.exception()
        said = error.message if isinstance(error, FarmFault) else f"The mirror failed: {error!r}"
        self.failures.append(said)

    def find(self, model: FetchedModel, path: str) -> HeldFile | None:
        """None if the sources have no such file either."""
        file = self._late.get(path) or model.files.get(path)
        if file and file.intact:
            return file
        if not file and path in self._late:
            return None
        # Imported here, since most workers never need an HTTP client.
        from farm.model.mirror.fetch import fetch_late

        slow = f"The mirror did not hold {path}, and kept the app waiting while it fetched it."
        self.failures.append(slow)
        patience = Deadline(_APP_PATIENCE)
        try:
            self._late[path] = fetch_late(model, path)
        finally:
            if not patience.expired:
                self.failures.remove(slow)
        return self._late[path]


class _MirrorHandler(RangedHandler):
    server: PhoneMirror

    def handle(self) -> None:
        self.server.clients.add(self.connection)
        try:
            with suppress(ConnectionError, TimeoutError):
                if self.connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
                    self.server.count_dead_request()
                else:
                    super().handle()
        finally:
            self.server.clients.discard(self.connection)

    def do_GET(self) -> None:
        fault, _, rest = self.path.partition("?")[0].removeprefix("/").partition("/")
        model = self.server.model
        if fault == "dead" or model is None:
            self.server.count_dead_request()
            self.answer(503)
        elif fault not in (_HEALTHY, *FAULTS) or not (path := _model_path(model, rest)):
            asked = self.path.partition("?")[0][:200]
            self._fail(404, f"The app asked the mirror for {asked!r}, which is no file's address.")
        else:
            try:
                file = self.server.find(model, path)
            except FarmFault as error:
                self.server.unserved.add(path)
                self._fail(502, error.message)
            else:
                self.server.unserved.discard(path)
                self._serve(path, file, fault)

    do_HEAD = do_GET

    def _fail(self, status: int, why: str) -> None:
        self.server.failures.append(why)
        self.answer(status)

    def _serve(self, path: str, file: HeldFile | None, fault: str) -> None:
        if self.command == "GET":
            self.server.asked.add(path)
        if file is None:
            self.answer(404)
            return
        with file.place.open("rb") as data:
            span = self.answer_for_file(file.size, file.etag)
            if fault == "slow":
                self._send_slowly(data, span)
            elif fault != _HEALTHY and file.size >= LARGE_FILE:
                self._send_damaged(data, span, file.size // 2, fault)
            else:
                self._send(data, span)

    def _send(self, data: BinaryIO, span: range) -> None:
        if span and self.connection.sendfile(data, span.start, len(span)) < len(span):
            raise OSError(f"{data.name} became shorter while it was being sent")

    def _send_slowly(self, data: BinaryIO, span: range) -> None:
        for start in span[::_SLOW_BYTES]:
            piece = range(start, min(start + _SLOW_BYTES, span.stop))
            self.server.stopped.wait(_SLOW_PAUSE * len(piece) / _SLOW_BYTES)
            self._send(data, piece)

    def _send_damaged(self, data: BinaryIO, span: range, middle: int, fault: str) -> None:
        """A stall holds at the middle for good. After a cut, an app that resumes gets the rest."""
        first_half = range(span.start, min(span.stop, middle))
        if fault == "corrupt":
            self._send(data, first_half)
            for start in range(max(span.start, middle), span.stop, LARGE_FILE):
                self.wfile.write(bytes(min(LARGE_FILE, span.stop - start)))
        elif middle not in span or (fault == "cut" and span.start == middle):
            self._send(data, span)
        else:
            self._send(data, first_half)
            self.close_connection = True
            while fault == "stall" and self.connection.recv(4096):
                pass


def _model_path(model: FetchedModel, text: str) -> str:
    """Empty for a folder, and for a path that leads out of the model."""
    try:
        path = unquote(text.encode("latin-1").decode(), errors="strict").lstrip("/")
        if path in model.files:
            return path
        from farm.model.sources.listings import check_path

        return check_path(path)
    except ValueError:
        return ""
