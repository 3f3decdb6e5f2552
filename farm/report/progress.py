"""What each phone is doing, while it does it: redrawn on a terminal, a few lines in a log."""

from __future__ import annotations

import shutil
import time
from collections import Counter
from collections.abc import Callable

from rich.cells import set_cell_size

from farm.printable import printable
from farm.report.digest import STATES
from farm.report.text import duration

_REDRAW_SECONDS = 0.1
_FIRST_PAUSE = 30
_LONGEST_PAUSE = 8 * 60
"""Some CI servers stop a job that prints nothing for ten minutes."""
_MOST_FIRSTS = 20
_ROUTINE = ("list", "compare", "check", "read")
_ERASE_BELOW = "\x1b[J"


class ProgressCounter:
    """Keeps count, and prints nothing."""

    def __init__(self) -> None:
        self.total = 0
        self._ended: Counter[str] = Counter()
        self._doing: dict[str, str] = {}

    def update(self, phone: str, text: str) -> None:
        if text:
            self._doing[phone] = printable(text)
        else:
            self._doing.pop(phone, None)

    def ended(self, state: str, cause: str, test: str) -> None:
        self._ended[state] += 1

    def draw(self) -> None:
        pass

    def erase(self) -> None:
        pass

    def _count(self) -> str:
        bad = [f"{self._ended[s]} {s.replace('-', ' ')}" for s in STATES[:2] if self._ended[s]]
        return ", ".join([f"{self._ended.total()} of {self.total} done", *bad])


class LogProgress(ProgressCounter):
    """A line for each new kind of work and each new cause, and all phones at growing intervals.

    When verbose, each phone has its own lines, and the interval does not grow.
    """

    def __init__(
        self,
        write_line: Callable[[str], None],
        verbose: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__()
        self._write_line, self._verbose, self._clock = write_line, verbose, clock
        self._work: set[tuple[str, str]] = set()
        self._causes: set[tuple[str, str]] = set()
        self._start = self._last = clock()
        self._pause: float = _FIRST_PAUSE

    def update(self, phone: str, text: str) -> None:
        super().update(phone, text)
        kind = (phone if self._verbose else "", text.partition(" ")[0])
        new = text and kind not in self._work and kind[1] not in _ROUTINE
        if new and (self._verbose or len(self._work) < _MOST_FIRSTS):
            self._work.add(kind)
            self._say(f"{phone}: {printable(text)}")
        self.draw()

    def ended(self, state: str, cause: str, test: str) -> None:
        super().ended(state, cause, test)
        new = state in STATES[:2] and (state, cause) not in self._causes
        if new and not self._verbose and len(self._causes) < _MOST_FIRSTS:
            self._causes.add((state, cause))
            self._say(printable(f"first {cause} ({state.replace('-', ' ')}): {test}"))

    def draw(self) -> None:
        working = self._doing and self._ended.total() != self.total
        if working and self._clock() - self._last > self._pause:
            self._last = self._clock()
            if not self._verbose:
                self._pause = min(self._pause * 1.5, _LONGEST_PAUSE)
            doing = (f"{phone}: {text}" for phone, text in self._doing.items())
            self._say(" | ".join([self._count(), *doing]))

    def _say(self, text: str) -> None:
        self._write_line(f"[{duration(self._clock() - self._start):>7}] {text}")


class LiveProgress(ProgressCounter):
    """A block below the cursor, so that pytest's own lines go on above it."""

    def __init__(self, write: Callable[[str], None], column: Callable[[], int]) -> None:
        super().__init__()
        self._write, self._column = write, column
        self._drawn = 0.0
        self._shown = False

    def draw(self) -> None:
        if not self._doing or (self._shown and time.monotonic() - self._drawn < _REDRAW_SECONDS):
            return
        width, height = shutil.get_terminal_size()
        room, pad = max(2, height // 2), max(map(len, self._doing))
        lines = [self._count(), *(f"  {name:<{pad}}  {text}" for name, text in self._doing.items())]
        if len(lines) > room:
            lines[room - 1 :] = [f"  and {len(lines) - room + 1} more phones"]
        block = "".join(f"\n{set_cell_size(line, width - 1).rstrip()}" for line in lines)
        self._write(f"{_ERASE_BELOW}{block}\x1b[{len(lines)}A\x1b[{self._column() + 1}G")
        self._drawn, self._shown = time.monotonic(), True

    def erase(self) -> None:
        if self._shown:
            self._write(_ERASE_BELOW)
            self._shown = False
