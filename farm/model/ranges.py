"""Answering HTTP requests for a file, or for a part of it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler


def asked_range(header: str | None, size: int) -> range | None:
    """None means the whole file. An empty range lies past the end, and must be refused."""
    from werkzeug.http import parse_range_header  # It is large, and most workers serve nothing.

    asked = parse_range_header(header)
    if asked is None or asked.units != "bytes" or len(asked.ranges) != 1:
        return None
    return range(size)[slice(*asked.ranges[0])]


class RangedHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 600

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):  # Apps are killed while they download.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def answer(self, status: int, size: int = 0, headers: Mapping[str, str] | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(size))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def answer_for_file(self, size: int, tag: str) -> range:
        """Sends the status and the headers, and returns the bytes of the file that must follow."""
        from werkzeug.http import parse_etags

        headers = {"ETag": f'"{tag}"'}
        # Android's DownloadManager resumes with `If-Match`, and must not mix two versions.
        if self.headers["If-Match"] and not parse_etags(self.headers["If-Match"]).contains(tag):
            self.answer(412)
            return range(0)
        if parse_etags(self.headers["If-None-Match"]).contains(tag):
            self.answer(304, 0, headers)
            return range(0)
        unchanged = self.headers["If-Range"] in (None, headers["ETag"])
        span = asked_range(self.headers["Range"], size) if unchanged else None
        if span is None:
            span = range(size)
            self.answer(200, size, headers)
        elif span:
            headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
            self.answer(206, len(span), headers)
        else:
            self.answer(416, 0, {"Content-Range": f"bytes */{size}"})
        return span if self.command == "GET" else range(0)
