"""Which matched lines count. A frightening line in a run that went on to succeed does not."""

from __future__ import annotations

from functools import cached_property

from farm.causes import cause_of
from farm.diagnosis.matches import ERROR_TAG, RuleMatch
from farm.diagnosis.owner import Owner
from farm.diagnosis.rules import Meaning

_NEAR = range(-16, 120)
"""A failure this many of its writer's lines after an error may be the error's result."""
_NEAR_SECONDS = 60
"""The same, for an error that a driver or a service logged."""


class Signs:
    def __init__(self, owner: Owner) -> None:
        self._owner, self._all = owner, owner.scan.signs
        self._failures = self.meaning("failed")
        self._successes = self.meaning("worked")
        self._clearing = [each for each in self._all if each.rule.clears]

    def meaning(self, means: Meaning) -> list[RuleMatch]:
        """The lines with this meaning that are not another process's."""
        signs = (each for each in self._all if each.rule.means == means)
        return [each for each in signs if self._owner.wrote(each.line) is not False]

    def that_count(self, *, succeeded: bool = False) -> list[RuleMatch]:
        """`succeeded`: the farm itself saw the app finish its work."""
        return [sign for sign in self.of_the_app() if self._counts(sign, succeeded)]

    def of_the_app(self) -> list[RuleMatch]:
        """Those about the app that no later line clears, whether or not the app then went on."""
        return [sign for sign in self._about_the_app if not self._is_cleared(sign)]

    def routine_kills(self) -> list[RuleMatch]:
        return [each for each in self._all if each.rule.routine and each.rule.cause != "frozen"]

    def failed_after(self, sign: RuleMatch) -> bool:
        """A crash is not the result of an error that the app had gone on from."""
        return any(
            self._is_near(sign, failure)
            and not (failure.rule.fatal and (sign.caught or _went_on_before(sign, failure)))
            and not (sign.caught and failure.line.number <= sign.line.number)
            for failure in self._failures
        )

    def is_behind(self, sign: RuleMatch, counted: list[RuleMatch]) -> bool:
        """Whether the app went on from this error, and then ended for a reason of its own."""
        rule = sign.rule
        if rule.about != "writer" or rule.cause == "out-of-memory" or _is_death(sign):
            return False
        later = [each for each in counted if each.line.number > sign.line.number]
        if any(self._is_next_life(each, sign) for each in later if not _is_death(each)):
            return rule.cause not in {each.rule.cause for each in later}
        deaths = [each for each in later if _is_death(each)]
        if not deaths or not all(_went_on_before(sign, each) for each in deaths):
            return False
        if not sign.about_model:
            return True
        crashes = [each for each in deaths if cause_of(each.rule.cause).crash]
        return bool(crashes) and not any(each.about_model for each in crashes)

    def worked(self) -> bool:
        return any(self._owner.wrote(each.line) for each in self._successes)

    def ended_well(self) -> bool:
        """A success follows each failure."""
        own = [each for each in self._successes if self._owner.wrote(each.line)]
        return bool(own) and all(
            any(s.line.number >= each.line.number and _same_graph(s, each) for s in reversed(own))
            for each in self._failures
        )

    def ended_badly(self) -> bool:
        failed = any(self._owner.wrote(each.line) for each in self._failures)
        return failed and not self.ended_well()

    @cached_property
    def _about_the_app(self) -> list[RuleMatch]:
        signs = [sign for sign in self._all if sign.rule.cause]
        # Of two reports of one crash, the one with the whole name says whose it was.
        crashes = [sign for sign in signs if sign.rule.cause == "native-crash" and sign.pid]
        best = {sign.pid: sign for sign in sorted(crashes, key=lambda sign: len(sign.process))}
        signs = [best.get(s.pid, s) if s.rule.cause == "native-crash" else s for s in signs]
        return list(filter(self._owner.is_about_app, signs))

    def _is_cleared(self, sign: RuleMatch) -> bool:
        rule = sign.rule
        if rule.about == "named" and not rule.routine:
            return rule.cause == "app-died" and rule.symptom and self._quit_before(sign)
        clearing = (each for each in self._clearing if rule.cause in each.rule.clears)
        return any(self._follows(each, sign) for each in clearing)

    def _quit_before(self, death: RuleMatch) -> bool:
        quits = [each.line for each in self.meaning("quit")]
        return any(q.number < death.line.number and death.pid in (q.pid, None) for q in quits)

    def _follows(self, later: RuleMatch, sign: RuleMatch) -> bool:
        """Whether a later line is news of the same work."""
        if sign.rule.about == "writer":
            return self._owner.continues(later.line, sign.line)
        if later.line.number <= sign.line.number:
            return False
        if later.rule.about == "named":
            return bool({later.pid, later.uid} & {sign.pid, sign.uid} - {None})
        return bool(self._owner.wrote(later.line))

    def _counts(self, sign: RuleMatch, succeeded: bool) -> bool:
        rule = sign.rule
        counts = rule.counts or ("always" if rule.about == "named" else "unless-recovered")
        if counts == "always":
            return True
        successes = (each for each in self._successes if _same_graph(each, sign))
        if succeeded or any(self._follows(each, sign) for each in successes):
            return False
        if sign.caught or counts == "if-failed":
            return self.failed_after(sign)
        if counts == "unless-recovered" or self.failed_after(sign):
            return True
        # A driver's line with no failure beside it may be about any app.
        return sign.went_on is None and bool(self._owner.wrote(sign.line))

    def _is_near(self, sign: RuleMatch, failure: RuleMatch) -> bool:
        line, other, life = sign.line, failure.line, self._owner.life
        if line.pid == other.pid:
            return failure.place - sign.place in _NEAR
        if sign.rule.about == "writer" and None not in (line.pid, other.pid):
            return life(line) == life(other) and other.number > line.number
        if other.tag == ERROR_TAG and sign.rule.about == "writer":
            return self._owner.scan.writers[line.pid].count - sign.place in _NEAR
        if line.second is not None and other.second is not None:
            return abs(other.second - line.second) <= _NEAR_SECONDS
        return other.number - line.number in _NEAR

    def _is_next_life(self, later: RuleMatch, sign: RuleMatch) -> bool:
        lives = {self._owner.life(later.line), self._owner.life(sign.line)} - {None}
        by_app = later.rule.about == "writer" and len(lives) == 2
        return by_app and self._owner.continues(later.line, sign.line)


def _is_death(sign: RuleMatch) -> bool:
    return cause_of(sign.rule.cause).crash or sign.rule.cause == "app-died"


def _same_graph(one: RuleMatch, other: RuleMatch) -> bool:
    """Unless they name two: that one graph loads does not mend another."""
    return len({one.graph, other.graph} - {""}) < 2


def _went_on_before(sign: RuleMatch, later: RuleMatch) -> bool:
    return sign.went_on is not None and sign.went_on < later.line.number
