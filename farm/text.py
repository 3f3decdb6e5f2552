"""Users' text files, in whatever encoding their editor or shell saved them."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from farm.errors import InputError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# An old `adb shell` on Windows ends its lines with two carriage returns.
_LINE_END = re.compile(r"\r\r?\n|\r")
_SAMPLE = 1 << 16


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
    try:
        return decode(read_bytes(path, limit))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}:{line}: this is not UTF-8, UTF-16 or GB18030 text", "Save the file as UTF-8."
        ) from None


def decode(data: bytes, errors: str = "strict") -> str:
    """The text with `\\n` line ends. Logs hold stray bytes, so they take `errors="replace"`."""
    text = data.decode(_encoding(data), errors)
    return _LINE_END.sub("\n", text) if "\r" in text else text


def _encoding(data: bytes) -> str:
    for bom, name in _BOMS:
        if data.startswith(bom):
            return name
    sample = data[:_SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    for name in ("utf-8", "gb18030", "cp1252"):
        try:
            text = data.decode(name)
        except UnicodeDecodeError:
            continue
        if name == "utf-8" or (name == "gb18030" and _is_chinese(text)):
            return name
        if name == "cp1252" and _is_western(text):
            return name
    return "utf-8"


def _is_chinese(text: str) -> bool:
    """Nearly any bytes decode as GB18030. An accent and the letter after it give a rare sign."""
    wide = re.findall(r"[^\0-\x7f]", text)
    common = "".join(wide).encode("gb2312", "ignore")
    return len(common) >= len(wide) or bool(re.search(r"[一-鿿]{2}", text) and common)


def _is_western(text: str) -> bool:
    """Accents stand alone or in pairs; a longer run, or UTF-8's own pairs, is something else."""
    return not re.search(r"[^\0-\x7f]{3}|[ÂÃ][^\0-\x7f]", text)
