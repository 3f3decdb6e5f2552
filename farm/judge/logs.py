"""One parser for the formats in which logcat reaches us. A line in none of them is all message."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# logd cuts an entry at about 4 KB, so anything longer is not worth a rule's time.
_LONGEST = 4096
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

_TIME = r"(?:(?:\d{4}-)?\d\d-\d\d[ T])?(?:\d\d:\d\d:\d\d(?:[.,]\d+)?|\d+\.\d{3,9})(?: [+-]\d{4})?"
_LEVEL = r"(?P<level>[VDIWEFA])"
_PID = r"(?P<pid>\d{1,9})"
_UID = r"(?:(?P<uid>\w+): *)?"
_TAG = r"(?P<tag>.{0,100}?) *"
_MESSAGE = r"(?:: |:$)(?P<message>.*)"
_FORMATS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        # threadtime, with or without the time and the uid
        rf"(?:{_TIME} +)?(?:(?P<uid>\w+)(?:: *| +))??{_PID} +\d+ {_LEVEL} {_TAG}{_MESSAGE}",
        # time and brief
        rf"(?:{_TIME}:? +)?{_LEVEL}/{_TAG}\( *{_UID}{_PID}\){_MESSAGE}",
        # Android Studio, before and since 2022
        rf"{_TIME} +{_PID}-\d+/(?P<process>\S+) {_LEVEL}/{_TAG}{_MESSAGE}",
        rf"{_TIME} +{_PID}-\d+ +(?P<tag>\S.{{0,40}}?) +(?:(?P<process>\S+) +)?{_LEVEL}  "
        r"(?P<message>.*)",
        # thread and process
        rf"{_LEVEL}\( *{_PID}: *\w+\) (?P<message>.*)",
        rf"{_LEVEL}\( *{_PID}\) (?P<message>.*)  \((?P<tag>[^()]*)\)$",
        # tag, and lines whose columns someone removed
        rf"(?:{_TIME} +)?{_LEVEL}[/ ]{_TAG}{_MESSAGE}",
    )
]
_LONG = re.compile(rf"\[ +{_TIME} +{_UID}{_PID}: *\w+ {_LEVEL}/{_TAG}\]$", re.ASCII)


class LogLine(NamedTuple):
    number: int
    text: str
    """The whole line."""
    message: str
    level: str = ""
    tag: str = ""
    pid: int | None = None
    uid: int | None = None
    process: str = ""


def parse_log(text: str) -> Iterator[LogLine]:
    header: dict[str, str | None] = {}
    for number, raw in enumerate(_COLOUR.sub("", text).split("\n"), 1):
        # Spaces and `>` come from pasting a log into a message.
        line = raw[:_LONGEST].lstrip("> \t\ufeff").rstrip()
        if line.startswith("[") and (match := _LONG.match(line)):
            header = match.groupdict()
        elif not line:
            header = {}
        elif header:
            yield _line(number, line, header)
        else:
            yield _line(number, line, _fields(line))


def _fields(line: str) -> dict[str, str | None]:
    squeezed = re.sub(r" {9,}", " " * 8, line) if " " * 60 in line else line
    for pattern in _FORMATS:
        if match := pattern.match(squeezed):
            return match.groupdict()
    return {}


def _line(number: int, text: str, fields: dict[str, str | None]) -> LogLine:
    pid, uid = fields.get("pid"), fields.get("uid")
    return LogLine(
        number,
        text,
        fields.get("message", text) or "",
        fields.get("level") or "",
        fields.get("tag") or "",
        int(pid) if pid else None,
        parse_uid(uid) if uid else None,
        fields.get("process") or "",
    )


def parse_uid(text: str) -> int | None:
    """The number for `10123`, `u0_a123` or `u0a123`."""
    if match := re.fullmatch(r"u([0-9]{1,4})_?a([0-9]{1,5})", text):
        return int(match[1]) * 100_000 + 10_000 + int(match[2])
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None
