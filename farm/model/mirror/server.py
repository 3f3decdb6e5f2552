"""The mirror's HTTP side: GET and HEAD of the model's files, with ranges and injected faults."""

from __future__ import annotations

import re
import socket
import socketserver
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote

from werkzeug.http import parse_etags

from farm.model.mirror.cache import Cache, CachedFile
from farm.model.ranges import asked_range
from farm.model.sources.listings import INDEX, check_path
from farm.model.sources.web import SourceError

LARGE_FILE = 64 * 1024
"""`stall`, `cut` and `corrupt` spare smaller files, such as a model's index."""
_SLOW_BYTES, _SLOW_PAUSE = 16 * 1024, 1 / 16
_IDLE_SECONDS = 600


class MirrorServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        cache: Cache,
        allowed: Collection[str] | None,
        faults: Mapping[str, str | None],
        extra: Mapping[str, Path],
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cache = cache
        self.allowed = allowed
        self.faults = faults
        self.extra = extra
        self.asked: set[str] = set()
        self.stopped = threading.Event()
        self.clients: set[socket.socket] = set()

    def stop(self) -> None:
        self.stopped.set()
        self.shutdown()
        self.server_close()
        for client in self.clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


def _plain(path: Path) -> CachedFile:
    status = path.stat()
    return CachedFile(path.open("rb"), f"{status.st_mtime_ns:x}", 0, status.st_size)


class _Handler(BaseHTTPRequestHandler):
    server: MirrorServer
    protocol_version = "HTTP/1.1"
    timeout = _IDLE_SECONDS
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.clients.add(self.connection)
        try:
            # A phone that goes away, or an origin's cut, just ends the connection.
            with suppress(OSError):
                super().handle()
        finally:
            self.server.clients.discard(self.connection)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        first, _, rest = self.path.partition("?")[0].removeprefix("/").partition("/")
        fault = self.server.faults.get(f"/{first}")
        if fault == "dead":
            self._answer(503)
        elif f"/{first}" not in self.server.faults or (path := self._model_path(rest)) is None:
            self._answer(404)
        else:
            try:
                self._serve(path, fault)
            except SourceError as error:
                self._answer(error.status)

    do_HEAD = do_GET

    def _model_path(self, text: str) -> str | None:
        try:
            raw = text.encode("latin-1").decode()
            path = check_path(unquote(raw, errors="strict").lstrip("/"))
        except ValueError:
            return None
        if self.server.allowed is not None:
            return path if path in self.server.allowed or path == INDEX else None
        # A folder source may be a checkout, whose .git and .env are not the model.
        return None if re.search(r"(^|/)\.", path) else path

    def _serve(self, path: str, fault: str | None) -> None:
        extra = self.server.extra.get(path)
        if self.command == "HEAD" and not extra:
            version = self.server.cache.version(path)
            if not self._refused(version.tag):
                self._answer(200, version.size, {"ETag": f'"{version.tag}"'} if version.tag else {})
            return
        if self.command == "GET":
            self.server.asked.add(path)
        with closing(_plain(extra) if extra else self.server.cache.open(path)) as entry:
            if self._refused(entry.etag):
                return
            if entry.size is not None:
                self._send(entry, entry.size, fault)
            elif fault:
                # A fault's place depends on the size.
                self._send(entry, sum(map(len, entry.chunks(0, None))), fault)
            else:
                self._answer(200, None, {"Transfer-Encoding": "chunked"})
                self._write(b"%x\r\n%b\r\n" % (len(data), data) for data in entry.chunks(0, None))
                self._write([b"0\r\n\r\n"])

    def _refused(self, etag: str) -> bool:
        """Android's DownloadManager resumes with `If-Match`, and must not mix two versions."""
        expected = self.headers["If-Match"]
        refused = bool(expected and etag) and not parse_etags(expected).contains(etag)
        if refused:
            self._answer(412)
        return refused

    def _send(self, entry: CachedFile, size: int, fault: str | None) -> None:
        headers = {"ETag": f'"{entry.etag}"'}
        unchanged = self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
        wanted = asked_range(self.headers["Range"], size) if unchanged else None
        start, end = (wanted.start, wanted.stop) if wanted else (0, size)
        if wanted is not None and not wanted:
            self._answer(416, 0, {"Content-Range": f"bytes */{size}"})
            return
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        self._answer(206 if wanted else 200, end - start, headers)
        if self.command == "HEAD":
            return
        middle = size // 2
        if fault == "slow":
            self._write(self._slowly(entry.chunks(start, end)))
        elif fault == "corrupt" and size >= LARGE_FILE:
            self._write(entry.chunks(start, min(end, middle)))
            zeros = range(max(start, middle), end, LARGE_FILE)
            self._write(bytes(min(LARGE_FILE, end - offset)) for offset in zeros)
        elif fault in ("stall", "cut") and size >= LARGE_FILE and start <= middle < end:
            self._break_off(entry, start, end, middle, stall=fault == "stall")
        else:
            for span in entry.spans(start, end):
                self.connection.sendfile(entry.file, span.start, len(span))

    def _break_off(self, entry: CachedFile, start: int, end: int, middle: int, stall: bool) -> None:
        """A stall holds at the middle for good. After a cut, an app that resumes gets the rest."""
        if not stall and start == middle:
            self._write(entry.chunks(start, end))
            return
        self._write(entry.chunks(start, middle))
        self.close_connection = True
        while stall and self.connection.recv(4096):
            pass

    def _slowly(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            for offset in range(0, len(chunk), _SLOW_BYTES):
                piece = chunk[offset : offset + _SLOW_BYTES]
                self.server.stopped.wait(_SLOW_PAUSE * len(piece) / _SLOW_BYTES)
                yield piece

    def _answer(
        self, status: int, size: int | None = 0, headers: Mapping[str, str] | None = None
    ) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Accept-Ranges", "bytes")
        if size is not None:
            self.send_header("Content-Length", str(size))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def _write(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.wfile.write(chunk)
