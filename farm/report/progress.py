"""What each phone is doing, while it does it: redrawn on a terminal, sparse lines in a log."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable

from rich.cells import set_cell_size

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 30
_ERASE_BELOW = "\x1b[J"


class LogProgress:
    """A line when a phone first does a kind of thing, and then one every half minute."""

    def __init__(self, write_line: Callable[[str], None]) -> None:
        self._write_line = write_line
        self._told: set[tuple[str, str]] = set()
        self._last: dict[str, float] = {}

    def update(self, phone: str, text: str) -> None:
        kind, now = (phone, text.partition(" ")[0]), time.monotonic()
        routine = kind[1] in ("list", "compare", "check", "read")
        new = kind not in self._told and not routine
        if text and (new or now - self._last.setdefault(phone, now) > _LOG_SECONDS):
            self._told.add(kind)
            self._last[phone] = now
            self._write_line(f"  {phone}: {_printable(text)}")

    def draw(self) -> None:
        pass

    def erase(self) -> None:
        pass


class LiveProgress:
    """A block below the cursor, so that pytest's own line goes on above it."""

    def __init__(self, write: Callable[[str], None], column: Callable[[], int]) -> None:
        self._write, self._column = write, column
        self._doing: dict[str, str] = {}
        self._drawn = 0.0
        self._shown = False

    def update(self, phone: str, text: str) -> None:
        if text:
            self._doing[phone] = _printable(text)
        else:
            self._doing.pop(phone, None)

    def draw(self) -> None:
        if not self._doing or (self._shown and time.monotonic() - self._drawn < _REDRAW_SECONDS):
            return
        width, height = shutil.get_terminal_size()
        room, pad = max(1, height // 2), max(map(len, self._doing))
        lines = [f"  {phone:<{pad}}  {text}" for phone, text in self._doing.items()]
        if len(lines) > room:
            lines[room - 1 :] = [f"  and {len(lines) - room + 1} more phones"]
        block = "".join(f"\n{set_cell_size(line, width - 1).rstrip()}" for line in lines)
        self._write(f"{_ERASE_BELOW}{block}\x1b[{len(lines)}A\x1b[{self._column() + 1}G")
        self._drawn, self._shown = time.monotonic(), True

    def erase(self) -> None:
        if self._shown:
            self._write(_ERASE_BELOW)
            self._shown = False


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
