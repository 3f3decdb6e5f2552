"""The texts in what users send: plain files, gzip, zips and folders. Long ones are streamed."""

from __future__ import annotations

import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from farm.errors import InputError
from farm.text import unix_lines

MAX_BYTES = 128 * 1024**2
"""For one text, unpacked."""
MAX_ARCHIVE_BYTES = 1024**3
"""For all that one archive unpacks to."""
BLOCK = 1024**2

_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "gb18030", "cp949", "cp932",
)  # fmt: skip
"""With Big5 or Windows-1252 among them, the detector misreads a long log in GB18030."""
_DEPTH = 2
_TEXT_NAME = re.compile(
    r".*\.(txt|log|logcat|prop|json|md|gz|zip)|(.*/)?[^./]*(log|prop)[^./]*", re.IGNORECASE
)
_JUNK = re.compile(r"(^|/)(\.[^/]+|__MACOSX|Thumbs\.db|desktop\.ini)(/|$)")
_DAMAGED = (
    OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError,
)  # fmt: skip
_SAVE_AS_TEXT = "Give the report, or the output of `adb logcat -d`, saved as text."


@dataclass(frozen=True)
class Text:
    name: str
    blocks: Iterator[str]
    """Pieces that end where a line ends. Reading them may raise InputError."""


@dataclass(frozen=True)
class Unread:
    file: str
    why: str
    fix: str = ""


def texts_in(path: Path, *, every_file: bool = False) -> Iterator[Text | Unread]:
    """Read each text before asking for the next. A zip's members that are not named like text
    are left out, unless `every_file`."""
    if not path.is_dir():
        yield from _unpack(str(path), lambda: path.open("rb"), every_file, [MAX_ARCHIVE_BYTES])
        return
    for file in sorted(path.rglob("*")):
        if _JUNK.search(file.relative_to(path).as_posix()):
            continue
        if file.is_symlink() or not (file.is_file() or file.is_dir()):
            yield Unread(str(file), "it is a link or a device", "Put a copy of the file there.")
        elif file.is_file():
            yield from texts_in(file, every_file=every_file)


def _unpack(
    name: str, opener: Callable[[], IO[bytes]], every_file: bool, room: list[int], depth: int = 0
) -> Iterator[Text | Unread]:
    """`room` holds the bytes that the outermost file may still unpack to."""
    try:
        with _damage_named(), opener() as opened:
            file = opened if opened.seekable() else io.BytesIO(opened.read(MAX_BYTES + 1))
            magic = file.read(4)
            file.seek(0)
            if magic == b"PK\x03\x04" and depth < _DEPTH:
                yield from _members(name, zipfile.ZipFile(file), every_file, room, depth)
            elif magic in (b"7z\xbc\xaf", b"Rar!") or re.search(r"\.(tar(\.\w+)?|tgz)$", name):
                raise InputError("only zip and gzip archives are read", "Unpack it into a folder.")
            elif magic.startswith(b"\x1f\x8b"):
                yield Text(name, _blocks(gzip.GzipFile(fileobj=file), room))
            else:
                if not depth:
                    _check_size(file.seek(0, io.SEEK_END))
                    file.seek(0)
                yield Text(name, _blocks(file, room))
    except InputError as error:
        yield Unread(name, error.message, error.fix)


def _members(
    name: str, archive: zipfile.ZipFile, every_file: bool, room: list[int], depth: int
) -> Iterator[Text | Unread]:
    files = [m for m in archive.infolist() if not m.is_dir() and not _JUNK.search(m.filename)]
    texts = [m for m in files if every_file or (m.file_size and _TEXT_NAME.fullmatch(m.filename))]
    texts = texts or [m for m in files if m.file_size and "." not in m.filename.rpartition("/")[2]]
    # Android's bug report is one text, with copies of its parts beside it.
    main = [m for m in texts if re.fullmatch(r"(bugreport|dumpstate)-[^/]*\.txt", m.filename)]
    is_bug_report = len(main) == 1 and any(m.filename == "version.txt" for m in files)
    if not texts:
        raise InputError("the archive holds no log", "Give a .txt or .log file.")
    for member in main if is_bug_report else texts:
        inner = f"{name}/{_member_name(member)}"
        if member.file_size > MAX_BYTES:
            yield Unread(inner, *_too_big(MAX_BYTES))
        else:
            yield from _unpack(inner, partial(archive.open, member), every_file, room, depth + 1)


def _member_name(member: zipfile.ZipInfo) -> str:
    """Windows stores a name in its own code page, which Python reads as CP437."""
    is_utf8 = member.flag_bits & 0x800 or member.filename != member.orig_filename
    if is_utf8:
        return member.filename
    name = member.filename.encode("cp437")
    return name.decode(_encoding(name), "replace")


def _blocks(file: IO[bytes] | gzip.GzipFile, room: list[int]) -> Iterator[str]:
    with _damage_named():
        data, size, rest = file.read(BLOCK), 0, ""
        decoder = codecs.getincrementaldecoder(_encoding(data))("replace")
        _check_text(decoder.decode(data[:8192]), only=len(data) <= 8192)
        decoder.reset()
        while data:
            size += len(data)
            room[0] -= len(data)
            _check_size(size)
            if room[0] < 0:
                raise InputError(*_too_big(MAX_ARCHIVE_BYTES))
            # A log that a reboot cut short ends in zeros.
            text = rest + decoder.decode(data).replace("\0", "")
            data = file.read(BLOCK)
            end = (text.rfind("\n") + 1 or len(text)) if data else len(text)
            rest = text[end:]
            yield unix_lines(text[:end])


def _encoding(data: bytes) -> str:
    """logd writes UTF-8 and cuts long entries inside a character, which misleads the detector."""
    text = data.decode("utf-8", "replace")
    not_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if 2 * text.count("\ufffd") < max(1, not_ascii) and "\0" not in text[:64]:
        return "utf-8-sig"
    import chardet

    found = chardet.detect(
        data, max_bytes=BLOCK, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )
    return found["encoding"] or "utf-8"


def _check_text(start: str, *, only: bool) -> None:
    start = start.rstrip("\0")
    if only and not start.strip():
        raise InputError("the file is empty", _SAVE_AS_TEXT)
    if start.startswith("%PDF") or len(re.findall(r"[\0-\x08\x0e-\x1a]", start)) > len(start) / 20:
        raise InputError("this is not a text file", _SAVE_AS_TEXT)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(*_too_big(MAX_BYTES))


def _too_big(limit: int) -> tuple[str, str]:
    why = f"unpacked, it is over the limit of {limit // 1024**2:,} MB"
    return why, "Unpack it, and keep the minutes around the failure."


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(str(error.strerror), "Give the path of a readable file.") from None
        fix = "Unpack it yourself, or ask for it again."
        raise InputError(f"the archive cannot be read: {error}", fix) from None
