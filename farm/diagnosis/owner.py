"""Which lines of a log are the app's, and which deaths."""

from __future__ import annotations

import re

from farm.diagnosis.log_facts import COMMAND_TAG
from farm.diagnosis.logs import LogLine, parse_uid
from farm.diagnosis.matches import RuleMatch
from farm.diagnosis.scan import Scan

_COMM = 15
"""The length to which the kernel cuts a process's name."""
_THREAD_OR_CHILD = re.compile(r"main$|lib|pool-|[^.]*[A-Z][^.]*$")


class Owner:
    """In a run, the farm knows the app's pids. In a user's log, what is not another's may be it."""

    def __init__(
        self, scan: Scan, package: str, pids: tuple[int, ...], uid: int | None, *, live: bool
    ) -> None:
        self.package, self._live, self._crowded = package, live, scan.crowded
        self.pids, self._others, self._uid = set(pids), set[int](), uid
        self.started: dict[int, str] = {}
        for sign in scan.signs:
            if sign.rule.means == "started" and sign.pid:
                self.started[sign.pid] = sign.process
                if self.is_named(sign.process):
                    self.pids.add(sign.pid)
                    self._uid = self._uid or sign.uid
                elif package:
                    self._others.add(sign.pid)
        for sign in scan.signs:
            if sign.pid and sign.process.partition(":")[0] == package != "":
                self.pids.add(sign.pid)
            elif sign.pid and len(sign.process) != _COMM and self._is_other_app(sign.process):
                self._others.add(sign.pid)

    def wrote(self, line: LogLine) -> bool | None:
        """None if the log does not show it either way."""
        if line.tag == COMMAND_TAG or line.pid in self.pids or self.is_named(line.process):
            return True
        if self._is_own_uid(line.uid) or line.pid is None:
            return not self._is_other_app(line.process)
        if line.pid in self._others or self._is_other_app(line.process):
            return False
        if self.pids and (self._live or self._crowded):
            return False
        return None if self._live or self._crowded else True

    def is_victim(self, sign: RuleMatch) -> bool:
        """Without a package, a user's log may be about any process."""
        if not (self.package or self._live):
            return True
        pids = {sign.pid, parse_uid(sign.values.get("parent", ""))} - {None}
        if self.pids & pids or self.is_named(sign.process) or self._is_own_uid(sign.uid):
            return True
        if sign.process and not _THREAD_OR_CHILD.match(sign.process):
            return False
        if self.package and re.search(
            rf"\b{re.escape(self.package)}(?![\w]|\.[a-z]+\b[^.])", sign.around
        ):
            return not pids & self._others and sign.rule.cause != "frozen"
        if pids or sign.uid:
            known = self.pids or self._uid or self._live or self._crowded
            return not (known or pids & self._others or sign.rule.cause == "frozen")
        return self.wrote(sign.line) is True

    def is_named(self, process: str) -> bool:
        if not self.package or not process:
            return False
        base = process.partition(":")[0]
        if base == self.package or re.search(rf"/{re.escape(self.package)}(?:[-/]|$)", process):
            return True
        # Android Studio shortens a long name in its middle.
        start, dots, end = base.partition("...")
        if dots:
            return self.package.startswith(start) and self.package.endswith(end)
        return len(process) == _COMM and len(base) > 4 and self.package.endswith(base)

    def _is_other_app(self, process: str) -> bool:
        is_app = "." in process and not process.startswith("lib")
        return bool(self.package) and is_app and not self.is_named(process)

    def _is_own_uid(self, uid: int | None) -> bool:
        """System uids, such as the shell's, are shared by unrelated processes."""
        return uid is not None and uid == self._uid and uid % 100_000 >= 10_000
