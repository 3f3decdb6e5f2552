"""One parser for the formats in which logcat reaches us. A line in none of them is all message."""

from __future__ import annotations

import html
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

# logd cuts an entry at about 4 KB, so anything longer is not worth a rule's time.
_LONGEST = 4096
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LONGEST_ENTRY = 60
_WRAP_WIDTHS = range(50, 200)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_ODD_SPACE = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_ENTITY = re.compile(r"&(?:nbsp|amp|lt|gt|quot|apos|#[0-9]{2,5}|#x[0-9a-fA-F]{2,4});")
_ESCAPE = re.compile(r"""\\([_*#<>()\[\]"'/.!-])""")
_TYPOGRAPHY = dict(zip("‘’“”‐‑–−", "''\"\"----", strict=True))
_TYPOGRAPHIC = re.compile(f"[{''.join(_TYPOGRAPHY)}]")
_PREFIX = re.compile(r"(?:[> \t`]|<(?:pre|code|p|div|span)\b[^>]*>|\[ *(?:\+\d+ ms)?\] )*")
"""What a message, a web page or `flutter run -v` puts before a pasted line."""
_WRITER = re.compile(
    r"(?:(?:\d{4}-)?\d\d-\d\d [\d:.]{12} +(?:[A-Z]/[^(:\n]*\( *|\w+ +)??"
    r"(\d{1,9})(?: +\d+ [A-Z] |-\d+[ /]|\): ))?.*\n",
    re.ASCII,
)
"""A quick way to the pid of each line, in the usual formats."""
_STAMPED = re.compile(r"\d[\d :.-]{17}|\[ \d")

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
        rf"{_TIME} +{_PID}-\d+ +(?P<tag>\S.{{0,40}}?) +(?:(?P<process>\S+) +)?{_LEVEL} +"
        r"(?P<message>.*)",
        # Android Studio with the time and the pid hidden
        rf"(?:{_TIME} +)?(?:(?P<tag>[^\s:]{{1,40}}) +)??(?:(?P<process>\w+\.[\w.:]+) +)?{_LEVEL}  "
        r"(?P<message>.*)",
        # thread and process
        rf"{_LEVEL}\( *{_PID}: *\w+\) (?P<message>.*)",
        rf"{_LEVEL}\( *{_PID}\) (?P<message>.*)  \((?P<tag>[^()]*)\)$",
        # tag, and lines whose columns someone removed
        # "I tried it twice: no luck" is a sentence.
        rf"(?![IA] [a-z]+ [^ :])(?:{_TIME} +)?{_LEVEL}[/ ]{_TAG}{_MESSAGE}",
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

    @property
    def second(self) -> int | None:
        """Of the day, if the line has a time."""
        time = re.search(r"(\d\d):(\d\d):(\d\d)", self.text[:32], re.ASCII)
        return int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3]) if time else None


def parse_log(text: str, wanted: re.Pattern[str] | None = None) -> Iterator[LogLine]:
    """With `wanted`, lines that start with a time are left out unless it is in them."""
    lines = Lines(text.split("\n"))
    for index, raw in enumerate(lines.raw):
        if wanted and _STAMPED.match(raw) and not wanted.search(raw):
            continue
        if (line := lines[index]).message or line.level:
            yield line


class Lines:
    """Parses a line only when it is asked for: most lines of a long log never are."""

    def __init__(self, raw: list[str], first: int = 1) -> None:
        self.raw, self.first = raw, first
        self._parsed: dict[int, LogLine] = {}
        self._heads: dict[int, dict[str, str | None]] = {}
        """For each line, the fields that the next one takes if it has none of its own."""

    def __getitem__(self, index: int) -> LogLine:
        if index not in self._parsed:
            start = index
            while start and index - start < _LONGEST_ENTRY and not self._stands_alone(start):
                start -= 1
            for each in range(start, index + 1):
                self._parsed[each] = self._parsed.get(each) or self._parse(each)
        return self._parsed[index]

    @cached_property
    def texts(self) -> list[str]:
        """Each whole line, as the rules see it."""
        return list(map(plain, self.raw))

    @cached_property
    def by_writer(self) -> dict[int | None, list[int]]:
        """The indexes of each process's lines. None has those that give no pid."""
        quick: defaultdict[str, list[int]] = defaultdict(list)
        for index, pid in enumerate(_WRITER.findall("\n".join(self.raw) + "\n")):
            quick[pid].append(index)
        others = quick.pop("", [])
        found: dict[int | None, list[int]] = {int(pid): each for pid, each in quick.items()}
        for index in others:
            if self.raw[index].strip():
                found.setdefault(self[index].pid, []).append(index)
        return {pid: sorted(indexes) for pid, indexes in found.items()}

    def around(self, index: int, count: int) -> tuple[list[int], list[int]]:
        """The lines before and after that its process wrote or may have, `count` of each."""
        if (pid := self[index].pid) is None:
            return self.around_anyone(index, count)
        near = []
        for indexes in (self.by_writer.get(pid, []), self.by_writer.get(None, [])):
            place = bisect_left(indexes, index)
            near += indexes[max(0, place - count) : place + count + 1]
        near.sort()
        return [n for n in near if n < index][-count:], [n for n in near if n > index][:count]

    def around_anyone(self, index: int, count: int) -> tuple[list[int], list[int]]:
        end = min(len(self.raw), index + count + 1)
        return list(range(max(0, index - count), index)), list(range(index + 1, end))

    def _stands_alone(self, index: int) -> bool:
        return index - 1 in self._parsed or bool(_STAMPED.match(self.raw[index]))

    def _parse(self, index: int) -> LogLine:
        raw = self.raw[index][:_LONGEST]
        text = raw.lstrip("> \t\ufeff").rstrip()
        line, number = _PREFIX.sub("", visible(raw), 1).rstrip(), self.first + index
        head = self._heads.get(index - 1, {}) if line else {}
        if line.startswith("[") and (match := _LONG.match(line)):
            self._heads[index] = {**match.groupdict(), "long": "yes"}
            return LogLine(number, text, "")
        fields = {} if "long" in head else _fields(line)
        # Android Studio indents the further lines of an entry.
        if not fields and ("long" in head or raw.startswith(" " * 20)):
            fields = {**head, "message": line}
        self._heads[index] = fields
        return _line(number, text, fields or {"message": line})


def unwrapped(text: str) -> str:
    """Joins entries that an editor or a mail program wrapped. Each keeps its line number."""
    lines = text.split("\n")
    width = max(map(len, lines))
    if width not in _WRAP_WIDTHS:
        return text
    starts: dict[int, int] = {}
    """For each line that continues an entry, the entry's first line."""
    for index, (above, line) in enumerate(pairwise(lines), 1):
        is_full = line[:1].strip() and len(above) + 1 + len(line.split()[0]) > width
        if is_full and not _fields(line) and (index - 1 in starts or _fields(above)):
            starts[index] = starts.get(index - 1, index - 1)
    # The longest line of any text looks full.
    if len(starts) < 2:
        return text
    for index, start in starts.items():
        lines[start] += f" {lines[index]}"
        lines[index] = ""
    return "\n".join(lines)


def visible(text: str) -> str:
    """Without colours, HTML entities and invisible characters, and with only plain spaces."""
    text = TERMINAL_CODE.sub("", text) if "\x1b" in text else text
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
    return text if text.isascii() else _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))


def plain(text: str) -> str:
    """Also undoes what Markdown, input methods and word processors do to pasted text."""
    if text.isascii() and "&" not in text and "\\" not in text and "\x1b" not in text:
        return text
    # RE2 refuses half of a surrogate pair, which JSON can hold.
    text = visible(text[:_LONGEST].encode(errors="replace").decode())
    text = _ESCAPE.sub(r"\1", text) if "\\" in text else text
    if text.isascii():
        return text
    return _TYPOGRAPHIC.sub(lambda sign: _TYPOGRAPHY[sign[0]], unicodedata.normalize("NFKC", text))


def _fields(line: str) -> dict[str, str | None]:
    squeezed = re.sub(r" {9,}", " " * 8, line) if " " * 60 in line else line
    squeezed = squeezed.replace("\t", " ") if line[:1].isdigit() else squeezed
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
