"""The output of `am instrument -r -w`, read a line at a time."""

from __future__ import annotations

import re
from dataclasses import dataclass

LINE = re.compile(
    r"INSTRUMENTATION_(STATUS_CODE|STATUS|RESULT|CODE|FAILED|ABORTED): ?(.*)", re.DOTALL
)


@dataclass(frozen=True)
class Status:
    code: int
    values: dict[str, str]


class Parser:
    """`code` stays None if the stream was cut. It is -1 even when tests failed."""

    def __init__(self) -> None:
        self.result: dict[str, str] = {}
        self.code: int | None = None
        self.failed = ""
        self._values: dict[str, str] = {}
        self._open: tuple[dict[str, str], str] | None = None  # The value that may go on.

    def feed(self, line: str) -> Status | None:
        """Return the status that this line completes, if any."""
        line = line.removesuffix("\n").removesuffix("\r")
        found = LINE.fullmatch(line.removeprefix("android.util.AndroidException: "))
        if not found:
            if self._open:
                values, key = self._open
                values[key] += f"\n{line}"
            return None
        kind, rest = found.groups()
        self._open = None
        if kind in ("STATUS", "RESULT"):
            values = self._values if kind == "STATUS" else self.result
            key, _, values[key] = rest.partition("=")
            self._open = values, key
        elif kind in ("FAILED", "ABORTED"):
            self.failed = rest.strip() or kind.lower()
        elif re.fullmatch(r"-?[0-9]{1,10}", rest.strip()):
            return self._close(kind, int(rest.strip()))
        return None

    def _close(self, kind: str, code: int) -> Status | None:
        if kind == "CODE":
            self.code = code
            return None
        status, self._values = Status(code, self._values), {}
        return status
