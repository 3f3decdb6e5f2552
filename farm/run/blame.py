"""From the exception that ended a test to its outcome and causes."""

from __future__ import annotations

import errno
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path

import farm
from farm.app.expect import Findings
from farm.causes import CAUSES, Outcome
from farm.errors import AppFailure, FarmError, Unsupported
from farm.judge.facts import Finding
from farm.report.results import CellRecord

# These say only that something went wrong. A diagnosis takes their place.
_SYMPTOMS = {
    "unknown", "app-died", "timeout", "launch-failed", "self-check-failed", "needs-network",
    "download-failed", "download-stalled", "download-timeout", "no-fallback",
}  # fmt: skip
_HOME = Path(farm.__file__).parent
_LIBRARIES = {sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}
_RUNNERS = {"_pytest", "pluggy"}


def classify(error: BaseException) -> tuple[Outcome, list[Finding]]:
    if isinstance(error, Unsupported):
        return "skipped", [Finding("", error.message)]
    if isinstance(error, Findings):
        return "failed", list(error.findings)
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    ours = [file for file in files if file.is_relative_to(_HOME)]
    if ours[:1] == [_HOME / "android" / "phone.py"] and _is_the_callers(error):
        return "failed", [Finding("test-error", getattr(error, "message", "") or str(error))]
    if isinstance(error, FarmError):
        finding = Finding(error.cause, error.message, error.fix)
        return "failed" if isinstance(error, AppFailure) else "not-tested", [finding]
    said = f"{type(error).__name__}: {error}".splitlines()[0]
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "not-tested", [Finding("results-disk-full", f"the host's disk is full: {said}")]
    # Whoever called a library answers for what it raises.
    callers = [file for file in files if file in ours or not _is_library(file)]
    if callers and callers[-1] in ours:
        return "not-tested", [Finding("harness-error", said)]
    own = isinstance(error, AssertionError) or not isinstance(error, Exception)
    return "failed", [Finding("test-failed" if own else "test-error", said)]


def trace(error: BaseException) -> str:
    """The traceback without pytest's own frames, and without locals, which hold serials."""
    found = traceback.TracebackException.from_exception(error)
    found.stack[:] = [f for f in found.stack if _RUNNERS.isdisjoint(Path(f.filename).parts)]
    return "".join(found.format())


def with_diagnosis(
    seen: Sequence[Finding], diagnosed: Sequence[Finding]
) -> tuple[Outcome, list[Finding]]:
    """A judge's own cause stays first. A mere symptom gives way to what explains it."""
    first = seen[0]
    if not diagnosed:
        return "failed", list(seen)
    if not is_symptom(first):
        known = {finding.cause for finding in seen}
        return "failed", [*seen, *(f for f in diagnosed if f.cause not in known and _is_apps(f))]
    best, *rest = diagnosed
    explained = Finding(best.cause, f"{best.message} ({first.message})", best.fix)
    return "failed" if _is_apps(best) else "not-tested", [explained, *rest]


def conclude(record: CellRecord, outcome: Outcome, findings: Sequence[Finding]) -> None:
    record.outcome = outcome
    record.causes = list(dict.fromkeys(finding.cause for finding in findings if finding.cause))
    record.message = "; ".join(finding.message for finding in findings)
    cause = CAUSES.get(findings[0].cause)
    record.fix = findings[0].fix or (cause.fix if cause else "")


def is_symptom(finding: Finding) -> bool:
    return finding.cause in _SYMPTOMS or finding.cause == "test-error"


def _is_library(file: Path) -> bool:
    return not file.is_absolute() or any(map(file.is_relative_to, _LIBRARIES))


def _is_the_callers(error: BaseException) -> bool:
    """A test's own command failed, or named a file that is not there: the link is sound."""
    if isinstance(error, FarmError):
        return error.cause in ("farm-error", "bad-input")
    return isinstance(error, TypeError | ValueError | AttributeError)


def _is_apps(finding: Finding) -> bool:
    """A cause that is not ours came from a user's log pattern, which is about their app."""
    return finding.cause not in CAUSES or CAUSES[finding.cause].outcome == "failed"
