"""What an app's HTTP server answers: JSON, streams of events, and the images inside them."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPResponse, IncompleteRead
from typing import Any

from PIL import Image
from urllib3 import HTTPHeaderDict

from farm.errors import AppFailure
from farm.facts import Progress
from farm.matrix.http import HttpRequest
from farm.matrix.values import Size

_LARGEST = 256 << 20
_MODES = {3: "RGB", 4: "RGBA"}


@dataclass(frozen=True)
class HttpResponse:
    """What the app's server answered to a test's own request."""

    status: int
    headers: Mapping[str, str]
    """Their names match in any case."""
    body: bytes = field(repr=False)

    @classmethod
    def read(cls, response: HTTPResponse) -> HttpResponse:
        headers = HTTPHeaderDict(response.getheaders())
        return cls(response.status, headers, b"".join(_chunks(response)))

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", errors="replace")

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            message = f"the reply (HTTP {self.status}) is not JSON: {brief(self.text)}"
            raise AppFailure(message, cause="protocol-error") from None


@dataclass(frozen=True)
class Reply:
    """One event of a stream, or a whole body. `data` is JSON's value, or else the text."""

    data: Any
    name: str = ""

    @classmethod
    def parse(cls, raw: bytes, name: str = "") -> Reply:
        text = raw.decode("utf-8-sig", errors="replace")
        try:
            return cls(json.loads(text), name)
        except (ValueError, RecursionError):
            return cls(text.strip(), name)

    @property
    def kind(self) -> object:
        return self.name or self.get("type") or self.get("event")

    def get(self, key: str) -> Any:
        """The value at a dotted key, or None."""
        value = self.data
        for part in key.split("."):
            if isinstance(value, list):
                value = {str(index): item for index, item in enumerate(value)}
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def failure(self, request: HttpRequest) -> str | None:
        said = self.get(request.error)
        if not said and self.kind != "error":
            return None
        message = Reply(said).get("message") or self.get("message") or said or self.data
        return brief(message) or "no reason given"

    def progress(self, request: HttpRequest) -> Progress | None:
        done, total = self.get(request.done), self.get(request.total)
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(done, bool):
                return Progress(int(done), max(0, int(total or 0)))
        return None

    def result(self, request: HttpRequest) -> Any:
        """A progress event may carry a preview under the same key."""
        if self.kind == "progress":
            return None
        return self.get(request.result) if request.result else self.data


def read_replies(response: HTTPResponse) -> Iterator[Reply]:
    kind = response.headers.get_content_type()
    if kind == "text/event-stream":
        yield from server_events(_lines(response))
    elif kind.endswith(("ndjson", "jsonl")):
        yield from (Reply.parse(line) for line in _lines(response) if line.strip())
    elif body := b"".join(_chunks(response)):
        # Check the first bytes too: small servers send one content type for everything.
        image = body.startswith((b"\x89PNG", b"\xff\xd8\xff", b"RIFF")) or kind.startswith("image/")
        yield Reply(body) if image else Reply.parse(body)


def _chunks(response: HTTPResponse, limit: float = _LARGEST) -> Iterator[bytes]:
    """Raises if the connection breaks. `readline` and `read(n)` would treat that as the end."""
    while chunk := response.read1(1 << 18):
        limit -= len(chunk)
        if limit < 0:
            raise bad_reply("the reply is too large", f"over {_LARGEST >> 20} MB")
        yield chunk
    if response.length:
        raise IncompleteRead(b"", response.length)


def _lines(response: HTTPResponse) -> Iterator[bytes]:
    held = bytearray()
    for chunk in _chunks(response, float("inf")):
        held += chunk
        if b"\n" in chunk:
            *lines, held = held.split(b"\n")
            yield from map(bytes, lines)
        if len(held) > _LARGEST:
            raise bad_reply("an event is too large", f"over {_LARGEST >> 20} MB")
    yield bytes(held)


def server_events(lines: Iterable[bytes]) -> Iterator[Reply]:
    """A `text/event-stream`. Servers often leave out the blank line after the last event."""
    name, data = "", list[bytes]()
    for line in lines:
        key, colon, value = line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n").partition(b":")
        if key == b"event":
            name = value.strip().decode(errors="replace")
        elif key == b"data":
            data.append(value.removeprefix(b" "))
        elif not key and not colon:
            if data and data != [b"[DONE]"]:
                yield Reply.parse(b"\n".join(data), name)
            name, data = "", []
    if data and data != [b"[DONE]"]:
        yield Reply.parse(b"\n".join(data), name)


def decode_image(value: object, encoding: str, size: Size) -> bytes:
    """An image file, from base64 of one or of raw pixels."""
    try:
        if not isinstance(value, str):
            raise ValueError("it is not text")
        text = "".join(value.rpartition("base64,")[2].split())
        data = base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError as error:
        raise bad_reply(f"the image is not base64 ({error})", value) from None
    if encoding != "rgb":
        return data
    channels, rest = divmod(len(data), size.width * size.height)
    if rest or channels not in _MODES:
        message = f"the reply has {len(data):,} bytes of pixels, which is not {size} in RGB"
        raise AppFailure(message, "check the tier's size, and `encoding`", cause="broken-image")
    file = io.BytesIO()
    Image.frombytes(_MODES[channels], size, data).save(file, "PNG", compress_level=1)
    return file.getvalue()


def bad_reply(problem: str, value: object) -> AppFailure:
    fix = "compare `result` and `encoding` in app.http with what the server sends"
    return AppFailure(f"{problem}: {brief(value)}", fix, cause="protocol-error")


def brief(value: object) -> str:
    if isinstance(value, dict):  # so that one long value does not hide the other keys
        value = {key: str(item)[:80] for key, item in value.items()}
    return " ".join(str(value)[:400].split())
