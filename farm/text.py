"""Users' text files, in the encodings that YAML and JSON define."""

from __future__ import annotations

import json
import re
from pathlib import Path

from farm.errors import InputError

# An old `adb shell` on Windows ends its lines with two carriage returns.
_LINE_END = re.compile(r"\r\r?\n|\r")


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, refused without reading on if it is over `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "Give the path of a readable file.") from None
    if len(data) > limit:
        raise InputError(
            f"{path}: the file is over the limit of {limit / 2**20:g} MB",
            "Check that it is the right file, or cut it down.",
        )
    return data


def read_text(path: Path, limit: int) -> str:
    """A file that a person wrote. No byte of it is dropped or replaced."""
    return as_text(read_bytes(path, limit), path)


def as_text(data: bytes, where: object) -> str:
    """UTF-8, UTF-16 or UTF-32, with `\\n` line ends. A guess at any other could change a prompt."""
    try:
        return unix_lines(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{where}:{line}: this is not UTF-8", "Save the file as UTF-8.") from None


def unix_lines(text: str) -> str:
    return _LINE_END.sub("\n", text) if "\r" in text else text
