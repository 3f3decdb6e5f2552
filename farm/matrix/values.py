"""The value types of the matrix. Each takes a value as people type it, or says how to type it."""

from __future__ import annotations

import datetime
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetCoreSchemaHandler,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, core_schema

from farm.android.paths import check_removable
from farm.matrix.section import BadValue, Section, split_words, tidy

__all__ = [
    "Address", "BadValue", "Bytes", "Date", "HostPath", "Keyword", "PhonePath", "Regex",
    "RemovablePath", "Seconds", "Section", "Size", "Source", "Steps", "Text", "Words",
]  # fmt: skip

MAX_STEPS = 1000
MAX_SIDE = 16384
MAX_SECONDS = 365 * 86400

_NUMBER = r"([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+)"
_TIME_UNITS = {
    unit: seconds
    for seconds, units in {
        0.001: "ms 毫秒",
        1: "s sec secs second seconds 秒",
        60: "m min mins minute minutes 分 分钟",
        3600: "h hr hrs hour hours 时 小时",
        86400: "d day days 天",
    }.items()
    for unit in units.split()
}


def _without_thousands(value: object) -> str:
    return re.sub(r"(?<=[0-9])[,_](?=[0-9]{3}(?![0-9]))", "", tidy(value).lower())


def _seconds(value: object) -> float:
    text = _without_thousands(value).replace(" ", "")
    text += "s" if re.fullmatch(_NUMBER, text) else ""
    part = rf"{_NUMBER}([^0-9.]+)"
    parts = re.findall(part, text) if re.fullmatch(f"(?:{part})+", text) else []
    if not parts or any(unit not in _TIME_UNITS for _, unit in parts):
        raise BadValue(f"{value!r} is not a time", "Write seconds, or 90s, 20m or 1h30m.")
    seconds = sum(float(number) * _TIME_UNITS[unit] for number, unit in parts)
    if not 0 < seconds <= MAX_SECONDS:
        raise BadValue(f"{value!r} is out of range", "Give a time above zero and up to a year.")
    return seconds


def _bytes(value: object) -> int:
    match = re.fullmatch(rf"{_NUMBER} ?(?:([kmgt])i?)?b?", _without_thousands(value))
    if not match:
        raise BadValue(f"{value!r} is not an amount of memory", "Write bytes, or 500MB or 2GB.")
    return round(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " ")))


def _steps(value: object) -> tuple[int, ...]:
    counts: set[int] = set()
    for item in value if isinstance(value, list | tuple) else [value]:
        text = re.sub(r" *(?:[-~–—−〜到至]+|\.\.+|to) *", "-", tidy(item).lower())
        for word in re.findall(r"[^\s,、;]+", text):
            match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)
            low, high = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
            if not 1 <= low <= high <= MAX_STEPS:
                raise BadValue(
                    f"{item!r} is not a step count from 1 to {MAX_STEPS}, or a rising range",
                    "Write 8, 6-12 or [6, 8, 12].",
                )
            counts.update(range(low, high + 1))
    return tuple(sorted(counts))


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def parse(cls, value: object) -> Size:
        if isinstance(value, dict) and value.keys() == {"width", "height"}:
            value = [value["width"], value["height"]]
        text = "x".join(map(tidy, value)) if isinstance(value, list | tuple) else tidy(value)
        match = re.fullmatch(r"([0-9]{1,9})(?: *[xX×✕*] *([0-9]{1,9}))?(?: *px)?", text)
        size = cls(int(match[1]), int(match[2] or match[1])) if match else cls(0, 0)
        if min(size) < 1 or max(size) > MAX_SIDE:
            fix = f"Write width x height, such as 768x1024, each from 1 to {MAX_SIDE}."
            raise BadValue(f"{text!r} is not an image size", fix)
        return size

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(cls.parse)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": ["string", "integer", "array", "object"], "examples": ["768x1024"]}


def _host_path(value: object, info: ValidationInfo) -> Path:
    """Relative to the matrix, whose folder the loader passes as the context."""
    if not isinstance(value, str | Path) or not str(value).strip() or "\0" in str(value):
        raise BadValue(f"{value!r} is not a path", "Give one path, relative to this file.")
    folder: Path = info.context or Path()
    text = str(value).strip()
    try:
        path = folder / Path(text).expanduser()
        if "\\" in text and not path.exists():
            path = folder / Path(text.replace("\\", "/")).expanduser()
        # Only `..` is resolved: a link such as latest.apk keeps its name.
        return path.parent.resolve() / path.name if ".." in path.parts[:-1] else path
    except (OSError, RuntimeError) as error:
        raise BadValue(f"{text!r} is not a usable path: {error}", "Write it out in full.") from None


def _source(value: str, info: ValidationInfo) -> str:
    scheme, found, rest = value.strip().partition("://")
    if not found:
        return str(_host_path(value, info))
    if scheme.lower() not in ("http", "https", "file", "demo") or not rest:
        raise BadValue(f"{value!r} is not a source", "Give an http(s) URL, or a folder.")
    return f"{scheme.lower()}://{rest}"


def _phone_path(value: str) -> str:
    if not value.startswith("/") or "\0" in value:
        raise BadValue(f"{value!r} is not a path on the phone", "Start it with /, as in /sdcard/.")
    return value.rstrip("/") or "/"


def _removable(value: str) -> str:
    try:
        return check_removable(value)
    except ValueError as error:
        fix = "Name the app's own folder, such as /sdcard/Download/MyApp."
        raise BadValue(str(error), fix) from None


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, RecursionError, OverflowError) as error:
        fix = "Put a backslash before a literal ( [ * + or ?, and single quotes around the whole."
        raise BadValue(f"{value!r} is not a regular expression: {error}", fix) from None
    return value


def _date(value: object) -> datetime.date:
    pattern = r"([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?(?:[T ][0-9:.+Z-]+)?"
    match = re.fullmatch(pattern, tidy(value))
    try:
        return datetime.date(*map(int, match.groups() if match else (0, 0, 0)))
    except ValueError:
        raise BadValue(f"{value!r} is not a date", "Write year-month-day: 2027-03-31.") from None


def _address(value: str) -> str:
    text = unicodedata.normalize("NFKC", value).strip().removeprefix("tcp:").lstrip("/")
    text = f"127.0.0.1:{text}" if text.isdigit() else text
    match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(?::([0-9]{1,5}))?", text)
    if not match or not 0 < int(match[2] or 5037) < 65536:
        raise BadValue(f"{value!r} is not an adb server's address", "Write host:port.")
    return f"{match[1]}:{match[2] or 5037}"


def _takes(*types: str, example: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), "examples": [example]})


Text = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
"""Exactly what was typed, even where YAML would see a number or a boolean."""
Keyword = Annotated[Text, AfterValidator(lambda text: tidy(text).lower())]
Words = Annotated[tuple[Text, ...], BeforeValidator(split_words)]
"""Names that hold no comma, so that `a, b` is two of them."""
Regex = Annotated[Text, AfterValidator(_regex)]
Seconds = Annotated[float, BeforeValidator(_seconds), _takes("number", "string", example="20m")]
Bytes = Annotated[int, BeforeValidator(_bytes), _takes("integer", "string", example="2GB")]
Steps = Annotated[
    tuple[int, ...], BeforeValidator(_steps), _takes("integer", "string", "array", example="6-12")
]
Date = Annotated[datetime.date, BeforeValidator(_date), _takes("string", example="2027-03-31")]
HostPath = Annotated[Path, BeforeValidator(_host_path), WithJsonSchema({"type": "string"})]
Source = Annotated[str, AfterValidator(_source)]
PhonePath = Annotated[str, AfterValidator(_phone_path)]
RemovablePath = Annotated[str, AfterValidator(_removable)]
Address = Annotated[Text, AfterValidator(_address), AfterValidator(str.lower)]
