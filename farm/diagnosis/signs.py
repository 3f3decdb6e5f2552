"""Which matched lines count. A frightening line in a run that went on to succeed does not."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict

from farm.causes import cause_of
from farm.diagnosis.matches import RuleMatch
from farm.diagnosis.owner import Owner
from farm.diagnosis.scan import Scan

_FAILURE_BEFORE, _FAILURE_AFTER = 16, 200
"""A failure within this many lines of a sign may be its result."""
_SYSTEM = re.compile(
    r"/(?:system|vendor|odm|apex|product)|(?:com\.)?(?:google\.)?android\.|vendor\.|system:"
    r"|com\.(?:miui|xiaomi|oplus|coloros|heytap|vivo|bbk|samsung|sec|mediatek|huawei|hihonor)\."
    r"|\w*(?:server|service|_hal|daemon)\w*$"
)


class Signs:
    def __init__(self, scan: Scan, owner: Owner, *, live: bool) -> None:
        self._scan, self._owner, self._live = scan, owner, live
        self._failures: defaultdict[int | None, list[int]] = defaultdict(list)
        self._successes: list[RuleMatch] = []
        self._clearing: defaultdict[tuple[str, str, int | None], int] = defaultdict(int)
        """The last line that clears a cause, by the kind of id that it gives and that id."""
        for sign in scan.signs:
            rule, line = sign.rule, sign.line
            ours = owner.wrote(line) is not False
            if rule.means == "failed" and ours:
                for writer in {line.pid, 0}:
                    self._failures[writer].append(line.number)
            elif rule.means == "worked" and ours:
                self._successes.append(sign)
            for cause in rule.clears:
                for key in _ids(sign):
                    self._clearing[cause, *key] = line.number
        # Each writer's last success is all that matters.
        self._successes = list({sign.line.pid: sign for sign in self._successes}.values())

    def that_count(self, *, succeeded: bool = False) -> list[RuleMatch]:
        """`succeeded`: the farm itself saw the app finish its work."""
        found = [sign for sign in self.of_the_app() if self._counts(sign, succeeded)]
        return [sign for sign in found if not self._is_routine(sign)]

    def of_the_app(self) -> list[RuleMatch]:
        """Those about the app that no later line clears, whether or not the app then went on."""
        signs = [sign for sign in self._scan.signs if sign.rule.cause]
        # Of two reports of one crash, the one with the whole name says whose it was.
        by_length = sorted(signs, key=lambda sign: len(sign.process))
        best = {(sign.rule.cause, sign.pid): sign for sign in by_length}
        signs = [best[s.rule.cause, s.pid] if _is_crash(s) else s for s in signs]
        return [sign for sign in signs if self._is_ours(sign) and not self._is_cleared(sign)]

    def routine_kills(self) -> list[RuleMatch]:
        signs = self._scan.signs
        return [sign for sign in signs if sign.rule.routine and sign.rule.cause == "out-of-memory"]

    def failed_after(self, sign: RuleMatch) -> bool:
        return self._failed_near(sign, sign.line.pid)

    def worked(self) -> bool:
        return bool(self._successes)

    def ended_well(self) -> bool:
        """No failure follows the last success."""
        last = max((sign.line.number for sign in self._successes), default=None)
        return last is not None and all(number <= last for number in self._failures[0])

    def ended_badly(self) -> bool:
        """In a whole phone's log, a failure may be any app's."""
        known = self._owner.pids or not self._scan.crowded
        return bool(known and self._failures[0]) and not self.ended_well()

    def _is_ours(self, sign: RuleMatch) -> bool:
        if sign.rule.about == "named":
            return self._owner.is_victim(sign)
        wrote = True if sign.rule.about == "phone" else self._owner.wrote(sign.line)
        return self._may_be_ours(sign) if wrote is None else wrote

    def _may_be_ours(self, sign: RuleMatch) -> bool:
        """For a line of a whole phone's log whose writer is not known. Most are other apps'."""
        rule, failed = sign.rule, self.failed_after(sign)
        if cause_of(rule.cause).crash:
            return False
        doubtful = rule.counts in ("if-last", "if-failed")
        if self._live:
            return not (doubtful or rule.symptom)
        if doubtful:
            return sign.about_model and failed
        return sign.about_model or failed or not (rule.common or rule.plain_words or rule.symptom)

    def _is_cleared(self, sign: RuleMatch) -> bool:
        if sign.rule.about == "named" and not sign.rule.routine:
            return False
        keys = _ids(sign)
        if sign.rule.about != "named" and sign.line.pid:
            keys = [("writer", sign.line.pid), ("writer", None)]
        return any(self._clearing[sign.rule.cause, *key] > sign.line.number for key in keys)

    def _counts(self, sign: RuleMatch, succeeded: bool) -> bool:
        rule = sign.rule
        counts = rule.counts or ("always" if rule.about == "named" else "unless-recovered")
        if counts == "always":
            return True
        writer = sign.line.pid if rule.about == "writer" else None
        if succeeded or any(
            writer is None or each.line.pid in (writer, None) for each in self._later(sign)
        ):
            return False
        if counts == "unless-recovered" or self._failed_near(sign, writer):
            return True
        # In a whole phone's log, a driver's line with no failure beside it may be about any app.
        alone = rule.about == "phone" and (self._scan.crowded or self._live)
        return counts == "if-last" and not sign.went_on and not alone

    def _failed_near(self, sign: RuleMatch, writer: int | None) -> bool:
        number = sign.line.number
        for numbers in (self._failures[writer or 0], self._failures[None]):
            place = bisect_left(numbers, number - _FAILURE_BEFORE)
            if place < len(numbers) and numbers[place] <= number + _FAILURE_AFTER:
                return True
        return False

    def _later(self, sign: RuleMatch) -> list[RuleMatch]:
        return [each for each in self._successes if each.line.number > sign.line.number]

    def _is_routine(self, sign: RuleMatch) -> bool:
        """In a user's log, a death or a freeze that is part of any phone's day."""
        if self._live or sign.rule.about != "named":
            return False
        if self._owner.package:
            return sign.rule.routine and self.worked()
        later = self._later(sign)
        if sign.rule.routine or (_SYSTEM.match(sign.process) and (later or self._scan.crowded)):
            return True
        if sign.rule.cause == "frozen":
            return self.worked() or self._scan.crowded or bool(sign.process and sign.uid)
        # The app that then made a picture is another one, unless the log shows a restart.
        names = {each.line.process or self._owner.started.get(each.line.pid or 0) for each in later}
        if not later or sign.process in names or not sign.process:
            return False
        if None in names and sign.rule.cause.endswith("-crash"):
            return self._outlived(sign, later)
        return not any(name and name.endswith(sign.process) for name in names)

    def _outlived(self, crash: RuleMatch, later: list[RuleMatch]) -> bool:
        """Whether a process that then succeeded was running before the crash, so is no restart."""
        before = {s.line.pid for s in self._scan.signs if s.line.number < crash.line.number}
        return any(each.line.pid in before - {crash.pid, None} for each in later)


def _is_crash(sign: RuleMatch) -> bool:
    return sign.rule.cause == "native-crash" and sign.pid is not None


def _ids(sign: RuleMatch) -> list[tuple[str, int | None]]:
    if sign.rule.about == "named":
        return [(kind, id_) for kind, id_ in (("uid", sign.uid), ("pid", sign.pid)) if id_]
    return [("writer", sign.line.pid), ("anyone", None)]
