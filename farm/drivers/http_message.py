"""From a route of the matrix and a request's values to the bytes that are sent. Pure."""

from __future__ import annotations

import base64
import json
import mimetypes
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from urllib3 import encode_multipart_formdata

from farm.drivers.template import Filler, as_text
from farm.errors import Unsupported
from farm.matrix.http import HttpRequest
from farm.matrix.inputs import InputFile
from farm.matrix.placeholders import placeholders


@dataclass(frozen=True)
class HttpMessage:
    """A request that is ready to send."""

    method: str
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


def _as_base64(file: InputFile) -> str:
    return base64.b64encode(file.data).decode()


def compose(request: HttpRequest, filler: Filler, options: Mapping[str, Any] = {}) -> HttpMessage:
    """The filler holds each input as an `InputFile`. `options` is for `pass_options`."""
    path = filler.text(request.path, lambda value: quote(as_text(value), "", errors="replace"))
    template = request.body if request.form is None else request.form
    content = filler.json(template, _spell)
    if request.pass_options:
        content |= _other_options(template, filler, options)
    headers, body = {name.title(): value for name, value in request.headers.items()}, None
    if request.form is not None:
        parts = [(name, _part(value)) for name, value in content.items()]
        body, headers["Content-Type"] = encode_multipart_formdata(parts)
    elif template is not None:
        body = json.dumps(content, default=_as_base64).encode()
        headers.setdefault("Content-Type", "application/json")
    return HttpMessage(request.method or ("POST" if body else "GET"), path, headers, body)


def _spell(value: object) -> str:
    return _as_base64(value) if isinstance(value, InputFile) else as_text(value)


def _part(value: object) -> bytes | tuple[str, bytes, str]:
    if not isinstance(value, InputFile):
        return as_text(value).encode(errors="replace")
    return value.name, value.data, mimetypes.guess_type(value.name)[0] or "application/octet-stream"


def _other_options(template: Any, filler: Filler, options: Mapping[str, Any]) -> dict[str, Any]:
    """An option may replace a fixed value of the body, but not the prompt or the seed."""
    placed = placeholders(template) | filler.used
    others = {name: value for name, value in options.items() if f"options.{name}" not in placed}
    if clash := next((name for name in others if placeholders(template.get(name))), None):
        raise Unsupported(f"the option {clash} would replace the request's own {clash}")
    filler.used.update(f"options.{name}" for name in others)
    return others
