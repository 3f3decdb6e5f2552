"""Which process is the app, in a log that a user sent. It may be cut, and may cover hours."""

from __future__ import annotations

import re

from farm.diagnosis.logs import LogLine, plain
from farm.diagnosis.matches import RuleMatch
from farm.diagnosis.owner import COMM, Owner
from farm.diagnosis.rules import compiled, words
from farm.diagnosis.scan import Scan
from farm.tools.explain.words import pattern

_CROWD = 5
"""With this many writers, it is the whole phone's log."""


class GuessedOwner(Owner):
    """Where the package does not tell, the app is what came to the front, or works on a model."""

    def __init__(self, scan: Scan, package: str) -> None:
        super().__init__(scan, package)
        self._writers = {pid: writer for pid, writer in scan.writers.items() if pid is not None}
        self._crowded = len(self._writers) >= _CROWD
        self._read_names()
        self._apps = _apps_of(self.names)
        self._system = set(filter(self._is_system, {*self._writers, *self.names})) - self.pids
        self.pids |= self._failing_on_its_files() - self._system
        self._at_work = {self.life(sign.line) or 0 for sign in scan.signs if sign.about_model}
        self._model = self._working_on_a_model()
        self._front = self._in_front()
        self._app = self.pids or self._front & self._model or self._front
        self._app = self._with_other_lives(self._app or self._model)
        self._app_names = {self._apps[pid] for pid in self._app if pid in self._apps}
        self._installs = [s for s in scan.signs if s.rule.means == "installed"]
        self._signs_of_work = [s for s in scan.signs if s.rule.means == "worked"]

    def wrote_unnamed(self, pid: int) -> bool | None:
        if pid in self._app:
            return True
        if pid in self._system:
            return False
        if self._app:
            # With no package, a model's own errors matter even where another app was in front.
            return None if pid in self._model and not self._is_sure() else False
        return None if self._crowded else True

    def is_same_app(self, one: LogLine, other: LogLine) -> bool:
        names = {self._apps.get(self.life(line), "") for line in (one, other)} - {""}
        return super().is_same_app(one, other) and len(names) < 2

    def is_about_app(self, sign: RuleMatch) -> bool:
        if not super().is_about_app(sign) or self._is_from_an_old_install(sign):
            return False
        return sign.rule.about != "named" or not self._is_everyday(sign)

    def may_be_about_app(self, sign: RuleMatch) -> bool:
        rule = sign.rule
        if self._app:
            return sign.about_model and not rule.common and not rule.plain_words
        return sign.about_model or (
            super().may_be_about_app(sign) and not (rule.common or rule.plain_words)
        )

    def is_victim(self, sign: RuleMatch) -> bool:
        if sign.pid in self._app - self.pids and not self._is_other_app(sign.process):
            return True
        if self.package:
            return super().is_victim(sign)
        if sign.pid in self._app or self._apps.get(sign.pid) in self._app_names:
            return True
        if sign.pid in self._system or pattern("system_name").search(sign.process):
            return not (self._app or self._crowded or self._later_work(sign))
        if not (sign.pid or sign.process):
            return sign.line.pid in self._system or self.wrote(sign.line) is not False
        return sign.process.partition(":")[0] in self._app_names or not self._has_rival(sign)

    def may_be_victim(self, sign: RuleMatch) -> bool:
        return not (self._app or self.uid or self._crowded) and bool(sign.pid or sign.uid)

    def _read_names(self) -> None:
        for pid, writer in self._writers.items():
            if name := next((line.process for line in writer.sample if line.process), ""):
                self.names.setdefault(pid, name)
        self.pids |= {pid for pid, name in self.names.items() if self.is_named(name)}

    def _failing_on_its_files(self) -> set[int]:
        if not self.package:
            return set()
        own_file = re.compile(rf"/data/\S*/{re.escape(self.package)}[-/]")
        errors = (s.line for s in self.scan.signs if s.rule.cause and s.rule.about == "writer")
        return {line.pid for line in errors if line.pid and own_file.search(line.text)}

    def _is_system(self, pid: int) -> bool:
        if name := self.names.get(pid):
            return bool(pattern("system_name").search(name))
        sample = self._writers[pid].sample
        if any(pattern("system_line").search(line.text) for line in sample):
            return True
        return 2 * sum(bool(pattern("system_tag").match(ln.tag)) for ln in sample) > len(sample)

    def _working_on_a_model(self) -> set[int]:
        search = compiled(words("model")).search
        found = {
            pid
            for pid, writer in self._writers.items()
            if search("\n".join(plain(line.text) for line in writer.sample))
        }
        found |= self._at_work
        return {pid for pid in found - self._system if pid and not self._is_other_pid(pid)}

    def _in_front(self) -> set[int]:
        if self.package:
            return set()
        seen = {sign.pid for sign in self.scan.signs if "front" in sign.values}
        return {pid for pid in seen - self._system if pid}

    def _is_sure(self) -> bool:
        return bool(self.pids or self._front & self._model)

    def _with_other_lives(self, pids: set[int]) -> set[int]:
        """Adds those with the same name, and unnamed ones that log alike at another time."""
        names = {self._apps[pid] for pid in pids if pid in self._apps}
        named = pids | {pid for pid in self.names if self._apps[pid] in names}
        return named | self._logging_alike(named, bool(names))

    def _logging_alike(self, pids: set[int], has_name: bool) -> set[int]:
        lives = [writer for pid, writer in self._writers.items() if pid in pids]
        tags = {line.tag for writer in lives for line in writer.sample}
        candidates = {}
        for pid, writer in self._writers.items():
            at_once = any(each.first < writer.last and writer.first < each.last for each in lives)
            if not (at_once or pid in self._system or (has_name and pid in self.names)):
                candidates[pid] = {line.tag for line in writer.sample}
            elif pid not in pids:
                tags -= {line.tag for line in writer.sample}
        tags = set(filter(_is_own_tag, tags))
        return {pid for pid, own in candidates.items() if own & tags}

    def _has_rival(self, death: RuleMatch) -> bool:
        """Whether the log shows that the app is another process than the one that died."""
        if self._is_sure() or (self._app and death.pid in self._starts):
            return True
        busy = self._front | self._at_work | {each.line.pid for each in self._signs_of_work}
        lives = (self._writers[pid] for pid in self._app & busy & self._writers.keys())
        return any(writer.first < death.line.number for writer in lives)

    def _later_work(self, sign: RuleMatch) -> list[RuleMatch]:
        later = (each for each in self._signs_of_work if each.line.number > sign.line.number)
        return [each for each in later if each.line.pid not in self._system]

    def _is_from_an_old_install(self, sign: RuleMatch) -> bool:
        """The app was installed again after this line, and then started."""
        app = self.package or self._apps.get(sign.pid or self.life(sign.line))
        return any(
            sign.line.number < install.line.number < self._writers[pid].first
            for install in self._installs
            if install.process == app
            for pid in self._app & self._writers.keys()
        )

    def _is_everyday(self, sign: RuleMatch) -> bool:
        """A kill or a freeze that is part of any phone's day."""
        worked = any(self.wrote(each.line) for each in self._signs_of_work)
        if self.package or sign.rule.routine:
            return sign.rule.routine and (worked or not self.package)
        if sign.rule.cause == "frozen":
            return worked or self._crowded or bool(sign.process and sign.uid)
        is_kill = sign.rule.cause == "out-of-memory" and sign.pid not in self._app
        return is_kill and bool(sign.process and self._later_work(sign))


def _apps_of(names: dict[int, str]) -> dict[int | None, str]:
    """The app of each named process. The kernel keeps only the end of a long name."""
    whole = {name[-COMM:]: name for name in sorted(names.values(), key=len)}
    return {pid: whole.get(name, name).partition(":")[0] for pid, name in names.items()}


def _is_own_tag(tag: str) -> bool:
    """Many apps log under the tags of Android and of the runtimes."""
    runtime = compiled(words("model", "hardware"))
    return not (pattern("shared_tag").match(tag) or runtime.search(plain(tag)))
