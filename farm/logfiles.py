"""Logs as users send them in: plain, gzipped, zipped, or exported from Android Studio."""

from __future__ import annotations

import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from farm.errors import InputError
from farm.text import decode, read_bytes

MAX_BYTES = 128 * 1024**2
"""For a file, and for all that it unpacks to."""

_TEXT_NAME = re.compile(
    r"(?!__MACOSX/)(.*\.(txt|log|logcat|prop)|(.*/)?[^./]*(log|prop)[^./]*)", re.IGNORECASE
)
_DAMAGED = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


def read_logs(path: Path) -> list[tuple[str, str]]:
    """The name and the text of each log in the file."""
    data = read_bytes(path, MAX_BYTES)
    try:
        parts = list(_unpack(str(path), data))
    except (*_DAMAGED, lzma.LZMAError) as error:
        message = f"{path}: the archive cannot be read: {error}"
        raise InputError(message, "Unpack it yourself, or ask for it again.") from None
    return [(name, _text(name, content)) for name, content in parts]


def _unpack(name: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    if data.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        _check_size(name, len(content))
        yield name, content
    elif data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        texts = [m for m in archive.infolist() if m.file_size and _TEXT_NAME.fullmatch(m.filename)]
        members = [m for m in texts if m.filename.startswith("bugreport")] or texts
        if not members:
            raise InputError(f"{name}: the archive holds no log", "Give a .txt or .log file.")
        _check_size(name, sum(member.file_size for member in members))
        for member in members:
            with archive.open(member) as file:
                yield f"{name}/{member.filename}", file.read(member.file_size)
    else:
        yield name, data


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        message = f"{name}: it unpacks to more than the limit of {MAX_BYTES // 1024**2} MB"
        raise InputError(message, "Unpack it, and keep the minutes around the failure.")


def _text(name: str, data: bytes) -> str:
    # A log that a reboot cut short ends in zeros. UTF-16 may need one of them.
    kept = len(data.rstrip(b"\0"))
    text = decode(data[: kept + kept % 2], errors="replace").rstrip("\0")
    start = text[:4096]
    fix = "Give the output of `adb logcat -d` or `adb shell getprop`, saved as text."
    if not text.strip():
        raise InputError(f"{name}: the file is empty", fix)
    if len(re.findall(r"[\0-\x08\x0e-\x1a]", start)) > len(start) / 20:
        raise InputError(f"{name}: this is not a text file", fix)
    if start.lstrip().startswith("{") and '"logcatMessages"' in text:
        return _from_studio(name, text)
    return text


def _from_studio(name: str, text: str) -> str:
    try:
        return "\n".join(
            f"0.000 {head['pid']}-0/{head.get('applicationId') or '?'} "
            f"{head['logLevel'][0]}/{head['tag']}: {line}"
            for entry in json.loads(text)["logcatMessages"]
            for head in [entry["header"]]
            for line in entry["message"].split("\n")
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        message = f"{name}: a damaged Android Studio export: {error!r}"
        raise InputError(message, "Export it again, or copy the lines into a text file.") from None
