"""A native program's lines. They are copied to logcat, where the diagnosis and the reports look."""

from __future__ import annotations

import re
from collections import deque

from farm.android.phone import Phone
from farm.diagnosis.log_facts import COMMAND_TAG, FactReader
from farm.facts import Library
from farm.matrix.log_facts import LogFacts

_LOG_BYTES = 1000  # toybox's `log` cuts a message at 1,024.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\0-\x08\x0b-\x1f]")
_KEPT = 200
"""Copying takes the image's time. So a burst keeps this many first, last and notable lines."""
_NOTABLE = re.compile(
    r"error|fail|fatal|warn|cannot|unable|fall(ing |s | )?back|delegat|neuron|npu|backend|graph",
    re.IGNORECASE,
)


class ProgramOutput:
    def __init__(self, phone: Phone) -> None:
        self._phone = phone
        self._earlier: list[str] = []
        self._latest: deque[str] = deque()
        self._left_out = 0
        self._last: deque[str] = deque(maxlen=6)
        self._neuron: deque[str] = deque(maxlen=_KEPT)

    def add(self, line: str) -> None:
        text = _UNPRINTABLE.sub("", line.rpartition("\r")[2]).strip()
        if not (text := text.encode()[: _LOG_BYTES - 1].decode(errors="ignore")):
            return
        self._latest.append(text)
        self._last.append(text)
        if "Neuron" in text:
            self._neuron.append(text)
        if len(self._latest) > _KEPT:
            old = self._latest.popleft()
            if len(self._earlier) < _KEPT * (2 if _NOTABLE.search(old) else 1):
                self._earlier.append(old)
            else:
                self._left_out += 1

    def log(self) -> None:
        gap = [f"({self._left_out} earlier lines were not copied)"] * bool(self._left_out)
        lines = deque([*self._earlier, *gap, *self._latest])
        self._earlier, self._latest, self._left_out = [], deque(), 0
        while lines:
            text = lines.popleft()
            while lines and len(f"{text}\n{lines[0]}".encode()) < _LOG_BYTES:
                text += f"\n{lines.popleft()}"
            message = f" {text}" if text.startswith("-") else text
            self._phone.run(["log", "-p", "i", "-t", COMMAND_TAG, message], check=False)

    @property
    def ending(self) -> str:
        return f"Its output ends: {' | '.join(self._last)[-600:]}" if self._last else "No output."

    @property
    def library(self) -> Library | None:
        facts = FactReader(LogFacts(runtimes=("litert",))).feed("\n".join(self._neuron))
        return next((fact for fact in reversed(facts) if isinstance(fact, Library)), None)
