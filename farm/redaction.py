"""Takes the matrix's secrets out of whatever is about to be shown or saved.

`load_matrix` finds them. They are kept for the whole process, so that no caller of `hide` needs a
matrix at hand.
"""

from __future__ import annotations

import base64
import copy
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from html.entities import codepoint2name
from typing import Any, TextIO, TypeVar

from farm.language import Phrase

T = TypeVar("T")

SHORTEST = 4
"""A shorter value is in every log by chance, and hiding it there would show what it is."""
_DISTINCT = 8
"""From this length, a value is hidden inside a longer word too."""
_SHORTEST_PART = 12
"""Messages are cut to length, and logs wrap. So a part of a secret is hidden from this length."""
_KEPT_FIELDS = frozenset({
    "cause", "causes", "outcome", "state", "claim", "verdict", "kind", "test", "row", "check",
    "chip", "phone", "tier", "tiers", "prompt", "options", "variant", "sha256", "pixels", "path",
    "files", "actual", "golden", "golden_copy", "golden_sha256", "heatmap", "chips", "part",
})  # fmt: skip
"""Names that the farm made and reads back. They match a secret only by chance."""
_AFTER_ESCAPE = r"(?<=%..)|(?<=%25..)|(?<=\\[nrt])|(?<=\\x..)|(?<=\\u....)"
"""An escape ends in a letter or digit, but stands for a sign between two words."""
_PNG = b"\x89PNG\r\n\x1a\n"

_Span = tuple[int, int]


@dataclass(frozen=True)
class Secret:
    value: str = field(repr=False)
    label: str = "***"
    """What is shown in its place."""

    def places(self, text: str) -> Iterator[_Span]:
        yield from (found.span() for found in self._pattern.finditer(text))
        for form in self._long_forms:
            yield from _parts(form, text)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pattern = "".join(map(_any_spelling, self.value))
        if len(self.value) < _DISTINCT:
            word = "[0-9]" if self.value.isdecimal() else "[0-9A-Za-z]"
            pattern = rf"(?:(?<!{word})|{_AFTER_ESCAPE}){pattern}(?!{word})"
        return re.compile(pattern)

    @cached_property
    def _long_forms(self) -> set[str]:
        """Base64 has three forms, by where the secret starts in the encoded text."""
        data = self.value.encode(errors="replace")
        # Every URL starts like any other.
        forms = {self.value} if "://" not in self.value else set()
        for skipped in range(3 if forms and len(data) >= _DISTINCT else 0):
            whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
            forms |= {base64.b64encode(whole).decode(), base64.urlsafe_b64encode(whole).decode()}
        return {form for form in forms if len(form) >= _DISTINCT}


_known: tuple[Secret, ...] = ()


def register(secrets: Iterable[Secret]) -> None:
    global _known
    _known = tuple(dict.fromkeys([*_known, *secrets]))


def registered() -> tuple[Secret, ...]:
    """For a worker, which does not load the matrix itself."""
    return _known


def holds_secret(text: str) -> bool:
    return any(any(secret.places(text)) for secret in _known)


def hide(value: T) -> T:
    """A copy without secrets: of text, a file's bytes, a record, or a collection of those."""
    return _hidden(value) if _known else value


class WithoutSecrets:
    """A text stream for a command's output, so that no `print` can forget to hide."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(hide(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def hide_in_text(text: str, secrets: Iterable[Secret]) -> str:
    places = [(start, end, each.label) for each in secrets for start, end in each.places(text)]
    pieces, done = [], 0
    for start, end, label in sorted(places, key=lambda place: (place[0], -place[1])):
        if start >= done:
            pieces += [text[done:start], label]
        done = max(done, end)
    return "".join([*pieces, text[done:]]) if places else text


def _hidden(value: Any) -> Any:
    if isinstance(value, str):
        return hide_in_text(value, _known)
    if isinstance(value, bytes):
        return _hide_in_file(value)
    if type(value) in (list, tuple):
        return type(value)(map(_hidden, value))
    if isinstance(value, dict):
        return {key: _hidden(item) for key, item in value.items()}
    if isinstance(value, Phrase) and value.fields:  # Its text is ours, and names its fields.
        return Phrase(value.text, _hidden(value.fields))
    if hasattr(value, "model_copy"):  # pydantic is slow to import, and every command needs us
        changes = {name: _hidden(item) for name, item in value if name not in _KEPT_FIELDS}
        return value.model_copy(update=changes)
    if is_dataclass(value):
        record = copy.copy(value)
        for name in {each.name for each in fields(value)} - _KEPT_FIELDS:
            object.__setattr__(record, name, _hidden(getattr(value, name)))
        return record
    return value


def _hide_in_file(data: bytes) -> bytes:
    if b"\0" not in data:
        text = hide_in_text(data.decode(errors="surrogateescape"), _known)
        return text.encode(errors="surrogateescape")
    # An image may carry the app's settings. Its bytes keep their places, so that it still opens.
    text, changed = data.decode("latin-1"), bytearray(data)
    for secret in (each for each in _known if len(each.value) >= _DISTINCT):
        for start, end in secret.places(text):
            changed[start:end] = b"*" * (end - start)
    if changed != data and data.startswith(_PNG):
        _correct_checksums(changed, data)
    return bytes(changed)


def _correct_checksums(png: bytearray, before: bytes) -> None:
    """Only of the chunks that changed: damage elsewhere is evidence."""
    start = len(_PNG)
    while (end := start + 8 + int.from_bytes(png[start : start + 4])) + 4 <= len(png):
        if png[start:end] != before[start:end]:
            png[end : end + 4] = zlib.crc32(png[start + 4 : end]).to_bytes(4)
        start = end + 4


def _any_spelling(character: str) -> str:
    """A pattern for one character as URLs, JSON, Python, XML or a shell write it, also twice."""
    if character.isascii() and character.isalnum():
        return character
    code, data = ord(character), character.encode(errors="replace")
    units = re.findall("....", character.encode("utf-16-be", "surrogatepass").hex())
    name = "apos" if character == "'" else codepoint2name.get(code, "#")
    spellings = [
        "".join(f"%(?:25)*{byte:02x}" for byte in data),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        "".join(rf"\\{{1,4}}x{byte:02x}" for byte in data),
        rf"\\{{1,4}}[xu]0*{code:x}",
        f"&(?:amp;)*(?:{name}|#0*{code}|#x0*{code:x});",
        {" ": r"\+", "'": "'\"'\"'|'\\\\''", "\n": r"\\+n", "\t": r"\\+t"}.get(character, "(?!)"),
    ]
    return rf"(?:(?i:{'|'.join(spellings)})|\\{{0,7}}{re.escape(character)})"


def _parts(form: str, text: str) -> Iterator[_Span]:
    """Find each short piece of the form, and then see how far the text goes on like it."""
    size = _SHORTEST_PART // 2
    for offset in range(0, len(form) - size + 1, size):
        at = text.find(form[offset : offset + size])
        while at >= 0:
            before = text[max(0, at - offset) : at]
            start = at - _alike(before[::-1], form[:offset][::-1])
            end = at + _alike(text[at : at + len(form)], form[offset:])
            if end - start >= min(_SHORTEST_PART, len(form)):
                yield start, end
            at = text.find(form[offset : offset + size], at + 1)


def _alike(one: str, other: str) -> int:
    """How many characters the two have in common, from their start."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)
