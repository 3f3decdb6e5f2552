"""Whose line is whose, and from which life of a process. Rules apply only after this is settled."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from farm.causes import cause_of
from farm.diagnosis.log_facts import COMMAND_TAG
from farm.diagnosis.logs import LogLine, parse_uid
from farm.diagnosis.matches import RuleMatch
from farm.diagnosis.scan import Scan

COMM = 15
"""The length to which the kernel cuts a process's name."""
_THREAD_OR_CHILD = re.compile(r"main$|lib|pool-|[^.]*[A-Z][^.]*$")
_DUMP_TAG = "DEBUG"
"""A helper process writes a tombstone under this tag, for the process that died."""


class Owner:
    """Goes by what is known: the package, its pids and uid, and the names that the log gives."""

    def __init__(
        self, scan: Scan, package: str, pids: Iterable[int] = (), uid: int | None = None
    ) -> None:
        self.scan, self.package, self.pids, self.uid = scan, package, set(pids), uid
        self.names: dict[int, str] = {}
        """The longest name that the log gives each pid."""
        self._starts: defaultdict[int | None, list[RuleMatch]] = defaultdict(list)
        self._dumps: defaultdict[int | None, list[RuleMatch]] = defaultdict(list)
        for sign in scan.signs:
            if sign.pid and sign.process:
                self._learn(sign, sign.pid)

    def _learn(self, sign: RuleMatch, pid: int) -> None:
        self.names[pid] = max(self.names.get(pid, ""), sign.process, key=len)
        if sign.process.partition(":")[0] == self.package:
            self.pids.add(pid)
        if sign.rule.means == "started":
            self._starts[pid].append(sign)
            self.uid = self.uid or (sign.uid if self.is_named(sign.process) else None)
        elif sign.line.tag == _DUMP_TAG and sign.line.pid:
            self._dumps[sign.line.pid].append(sign)

    def wrote(self, line: LogLine) -> bool | None:
        """Whether the line is the app's or a child's. None if the log does not show it."""
        if dump := self._dump_of(line):
            return self.is_victim(dump)
        if line.tag == COMMAND_TAG or self.is_named(line.process) or self._is_own_uid(line.uid):
            return True
        if self._is_other_app(line.process):
            return False
        if line.pid is None:
            return True
        # Android gives a dead process's pid to another.
        if self.package and len(self._starts.get(line.pid, ())) > 1:
            return self.is_named(_last_before(line, self._starts[line.pid]).process)
        if line.pid in self.pids:
            return True
        if self._is_other_pid(line.pid) or (self.uid and line.uid):
            return False
        return self.wrote_unnamed(line.pid)

    def wrote_unnamed(self, pid: int) -> bool | None:
        """For a process that nothing ties to the package, or to another app."""
        return False if self.pids else None

    def life(self, line: LogLine) -> int | None:
        """The pid of the process that a line speaks for."""
        dump = self._dump_of(line)
        return dump.pid if dump else line.pid

    def continues(self, later: LogLine, line: LogLine) -> bool:
        """Whether `later` is from the same life of the process, or from the app's next life."""
        if later.number <= line.number:
            return False
        if later.pid == self.life(line):
            return True
        if later.pid is None or line.pid is None:
            return bool(self.wrote(later))
        writer = self.scan.writers.get(later.pid)
        return bool(writer and writer.first > line.number and self.is_same_app(later, line))

    def is_same_app(self, one: LogLine, other: LogLine) -> bool:
        return bool(self.wrote(one) and self.wrote(other))

    def is_about_app(self, sign: RuleMatch) -> bool:
        if sign.rule.about == "named":
            return self.is_victim(sign)
        wrote = sign.rule.about == "phone" or self.wrote(sign.line)
        if wrote is None:
            return not cause_of(sign.rule.cause).crash and self.may_be_about_app(sign)
        return wrote

    def may_be_about_app(self, sign: RuleMatch) -> bool:
        """For a line whose writer is not known. Most such lines are other apps'."""
        return not (sign.rule.counts in ("if-last", "if-failed") or sign.rule.symptom)

    def is_victim(self, sign: RuleMatch) -> bool:
        """For a line that names the process that it is about."""
        pids = {pid for pid in (sign.pid, parse_uid(sign.values.get("parent", ""))) if pid}
        if self.pids & pids or self.is_named(sign.process) or self._is_own_uid(sign.uid):
            return True
        if sign.process and not _THREAD_OR_CHILD.match(sign.process):
            return False
        if not (pids or sign.uid) and self.wrote(sign.line):
            return True
        if any(map(self._is_other_pid, pids)) or sign.rule.cause == "frozen":
            return False
        name = rf"\b{re.escape(self.package)}(?![\w]|\.[a-z]+\b[^.])"
        return bool(self.package and re.search(name, sign.around)) or self.may_be_victim(sign)

    def may_be_victim(self, sign: RuleMatch) -> bool:
        """For a death that nothing ties to the package, or to another app."""
        return False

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
        return len(process) == COMM and len(base) > 4 and self.package.endswith(base)

    def _dump_of(self, line: LogLine) -> RuleMatch | None:
        dumps = self._dumps.get(line.pid) if line.tag == _DUMP_TAG else None
        return _last_before(line, dumps) if dumps else None

    def _is_other_pid(self, pid: int) -> bool:
        name = self.names.get(pid, "")
        return self._is_other_app(name) and (len(name) != COMM or pid in self._starts)

    def _is_other_app(self, process: str) -> bool:
        is_app = "." in process and not process.startswith("lib")
        return bool(self.package) and is_app and not self.is_named(process)

    def _is_own_uid(self, uid: int | None) -> bool:
        """System uids, such as the shell's, are shared by unrelated processes."""
        return uid is not None and uid == self.uid and uid % 100_000 >= 10_000


def _last_before(line: LogLine, signs: Sequence[RuleMatch]) -> RuleMatch:
    """Or the first: a process logs a little before the line that names it."""
    return next((each for each in signs[::-1] if each.line.number <= line.number), signs[0])
