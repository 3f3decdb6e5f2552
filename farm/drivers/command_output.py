"""A native program's lines. They are copied to logcat, where the diagnosis and the reports look."""

from __future__ import annotations

import re
from collections import deque

from farm.android.phone import Phone
from farm.diagnosis.log_facts import COMMAND_TAG, FactReader
from farm.diagnosis.logs import TERMINAL_CODE
from farm.diagnosis.scan import scan_log
from farm.facts import Library
from farm.matrix.app import AppSettings
from farm.matrix.log_facts import LogFacts

_LOG_BYTES = 1000  # toybox's `log` cuts a message at 1,024.
_UNPRINTABLE = re.compile(rf"{TERMINAL_CODE.pattern}|[\0-\x08\x0b-\x1f]")
_KEPT = 200
"""Copying takes the image's time. A burst keeps this many first and last lines, and what a
diagnosis reads."""
_BURST = 5000
"""A burst is shortened each time that this many more lines have come."""
_AROUND = 3


class ProgramOutput:
    def __init__(self, phone: Phone, app: AppSettings) -> None:
        self._phone, self._app = phone, app
        self._waiting: list[str] = []
        self._count = 0
        """How many lines have come since the last copy."""
        self._last: deque[str] = deque(maxlen=6)
        self._facts = FactReader(LogFacts(runtimes=("litert",)))
        self.library: Library | None = None

    def add(self, line: str) -> None:
        text = _UNPRINTABLE.sub("", line.rpartition("\r")[2]).strip()
        if not (text := text.encode()[: _LOG_BYTES - 1].decode(errors="ignore")):
            return
        self._waiting.append(text)
        self._last.append(text)
        for fact in self._facts.feed(text) if "Neuron" in text else ():
            self.library = fact if isinstance(fact, Library) else self.library
        self._count += 1
        if self._count % _BURST == 0:
            self._shorten()

    def log(self) -> None:
        self._shorten()
        lines = deque(self._waiting)
        if left_out := self._count - len(lines):
            lines.insert(len(lines) - _KEPT, f"({left_out} earlier lines were not copied)")
        self._waiting, self._count = [], 0
        while lines:
            text = lines.popleft()
            while lines and len(f"{text}\n{lines[0]}".encode()) < _LOG_BYTES:
                text += f"\n{lines.popleft()}"
            message = f" {text}" if text.startswith("-") else text
            self._phone.run(["log", "-p", "i", "-t", COMMAND_TAG, message], check=False)

    def _shorten(self) -> None:
        if len(lines := self._waiting) <= 2 * _KEPT:
            return
        scan = scan_log(["\n".join(lines)], "", self._app.log_patterns, self._app.log_facts)
        kept = {line.number - 1 for line in (*scan.fact_lines, *scan.matched.values())}
        for sign in scan.signs:
            kept.update(range(sign.line.number - 1 - _AROUND, sign.line.number + _AROUND))
        kept.update(range(_KEPT), range(len(lines) - _KEPT, len(lines)))
        self._waiting = [line for index, line in enumerate(lines) if index in kept]

    @property
    def ending(self) -> str:
        return f"Its output ends: {' | '.join(self._last)[-600:]}" if self._last else "No output."
