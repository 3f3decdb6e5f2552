"""The one way from what was found to a verdict, for a test's attempt and for a user's log alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from farm.causes import Cause, Outcome, cause_of
from farm.facts import Finding, finding


@dataclass(frozen=True)
class Problem:
    """Something ended a test, or a part of one. The first finding is the most decisive."""

    outcome: Outcome
    findings: tuple[Finding, ...]
    during_load: bool = False
    """The app was loading or running the model."""
    xfail: str | None = None
    """The reason of the xfail marker that expected it."""

    @property
    def cause(self) -> Cause:
        return cause_of(self.findings[0].cause, self.outcome)


@dataclass(frozen=True)
class Diagnosis:
    """What the evidence says about the problem just before it, or by itself if there is none."""

    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class EvidenceLost:
    """The farm failed while it examined the problem just before."""

    fault: Finding


@dataclass(frozen=True)
class Completed:
    """The test and its fixtures ran to their end. Nothing passes without this."""


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    """Those that give the outcome, the most decisive first."""
    farm_faults: tuple[Finding, ...] = ()
    """Beside a failure, these mean that a part of the test did not run."""
    xfail: str | None = None
    """Set only if a marker expected every failure."""
    during_load: bool = False

    @property
    def cause(self) -> Cause:
        return cause_of(self.findings[0].cause if self.findings else "", self.outcome)


def problem(*findings: Finding) -> Problem:
    """A problem with the outcome that the table gives its first cause."""
    return Problem(cause_of(findings[0].cause).outcome, findings)


def decide(entries: Iterable[object]) -> Verdict:
    """A failure outranks a fault of the farm, which outranks a skip. Other entries are ignored."""
    problems: list[Problem] = []
    completed = False
    for entry in entries:
        latest = problems[-1] if problems else None
        match entry:
            case Problem():
                problems.append(entry)
            case Diagnosis(found):
                if latest and latest.outcome == "failed":
                    problems.pop()
                    problems += _explained(latest, found)
                else:
                    problems += _beside(latest, found)
            case EvidenceLost(fault):
                # A verdict on whole bytes stands. A symptom may be this very fault.
                if latest and _is_symptom(latest):
                    problems[-1] = Problem("not-tested", (fault,), latest.during_load)
            case Completed():
                completed = True
    if not (completed or any(each.outcome == "not-tested" for each in problems)):
        problems.append(problem(finding("interrupted", "the test did not run to its end")))
    return _verdict(problems)


def _verdict(problems: Sequence[Problem]) -> Verdict:
    def findings(outcome: Outcome) -> tuple[Finding, ...]:
        chosen = (each for each in problems if each.outcome == outcome)
        return tuple(dict.fromkeys(one for each in chosen for one in each.findings))

    faults = findings("not-tested")
    if failures := findings("failed"):
        failed = [each for each in problems if each.outcome == "failed"]
        xfail = None if any(each.xfail is None for each in failed) else failed[0].xfail
        return Verdict("failed", failures, faults, xfail, any(each.during_load for each in failed))
    if faults:
        return Verdict("not-tested", faults, faults)
    skips = findings("skipped")
    return Verdict("skipped" if skips else "passed", skips)


def _is_symptom(seen: Problem) -> bool:
    return seen.outcome == "failed" and all(cause_of(f.cause).symptom for f in seen.findings)


def _failures(found: Iterable[Finding]) -> list[Finding]:
    return [each for each in found if cause_of(each.cause).outcome == "failed"]


def _explained(seen: Problem, found: Sequence[Finding]) -> list[Problem]:
    """A judge's own cause stays first. A symptom gives way to what explains it."""
    if not (found and _is_symptom(seen)):
        known = {each.cause for each in seen.findings}
        more = [each for each in _failures(found) if each.cause not in {*known, "unknown"}]
        return [replace(seen, findings=(*seen.findings, *more))]
    best, *rest = found
    first = seen.findings[0]
    if _says_no_more(best.cause, first.cause):
        best = replace(first, message=f"{first.message} ({best.message})", lines=best.lines)
        return [replace(seen, findings=(best, *seen.findings[1:], *_failures(rest)))]
    best = replace(best, message=f"{best.message} ({first.message})")
    if _failures([best]):
        return [replace(seen, findings=(best, *_failures(rest)))]
    fault = Problem("not-tested", (best,))
    return [fault, *_beside(fault, rest)]


def _says_no_more(found: str, seen: str) -> bool:
    """A download that failed does not explain `no-fallback`, but a death explains any symptom."""
    return cause_of(found).symptom and found != "app-died" and seen not in ("unknown", found)


def _beside(other: Problem | None, found: Sequence[Finding]) -> list[Problem]:
    """A fault of the farm can make the app fail in many ways. Only an unfit phone crashes it."""
    if other is None or other.outcome != "not-tested":
        return [problem(each) for each in found]
    if other.during_load and found and found[0].cause == "phone-rebooted":
        return [problem(*_failures(found))]
    unfit = other.cause.unfit_after
    return [problem(each) for each in found if cause_of(each.cause).crash and not unfit]
