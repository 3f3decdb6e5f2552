"""From the exception that ended a test to a problem in its journal."""

from __future__ import annotations

import errno
import traceback
from pathlib import Path

from farm.app.boundary import origin_of
from farm.errors import AppFailure, FarmError, FarmFault
from farm.facts import Finding, finding
from farm.results.decide import Problem, Verdict, problem

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_RUNNERS = {"_pytest", "pluggy"}
_CANNOT_RUN = (
    "async def functions",
    "Fixture ",
    "fixture function",
    "ScopeMismatch",
)
"""How pytest's own complaints about a test begin. They say nothing of the app."""


class TestTimeout(BaseException):
    """`deadlines.test` has passed. It is no Exception, so that a test cannot swallow it."""


def problem_of(error: BaseException) -> Problem:
    origin = origin_of(error)
    if isinstance(error, FarmError):
        if origin == "user" and error.cause in ("farm-error", "bad-input"):
            # The test's own command failed, or named a file that is not there.
            return problem(finding("test-error", error.message))
        findings = getattr(error, "findings", [Finding(error.cause, error.message, error.fix)])
        return Problem(error.outcome, tuple(findings))
    said = f"{type(error).__name__}: {error}".splitlines()[0]
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        return problem_of(host_fault(error))
    if isinstance(error, TestTimeout):
        return problem(finding("test-timeout", str(error)))
    if not isinstance(error, Exception):
        # The farm never calls `pytest.fail`, so in its code only a plugin's timer can.
        timer = origin == "farm" or str(error).startswith(("Timeout >", "Timeout (>"))
        own = "test-error" if str(error).startswith(_CANNOT_RUN) else "test-failed"
        return problem(finding("test-timeout" if timer else own, said))
    if origin == "farm":
        return problem(finding("harness-error", said))
    asserted = isinstance(error, AssertionError)
    return problem(finding("test-failed" if asserted else "test-error", said))


def host_fault(error: OSError) -> FarmFault:
    if error.errno not in _DISK_FULL:
        return FarmFault(f"the host failed: {error}")
    fix = "Free space for the results and for the temporary folder, or set --results or TMPDIR."
    return FarmFault(f"the host's disk is full: {error}", fix, cause="results-disk-full")


def error_of(verdict: Verdict) -> FarmError:
    """For a command, which ends with an error where a run would write a record."""
    message = "; ".join(f"{each.cause}: {each.message}" for each in verdict.findings)
    kind = AppFailure if verdict.outcome == "failed" else FarmFault
    return kind(message, verdict.findings[0].fix or verdict.cause.fix, cause=verdict.cause.name)


def trace(error: BaseException) -> str:
    """The traceback without pytest's own frames, and without locals, which hold serials."""
    found = traceback.TracebackException.from_exception(error)
    found.stack[:] = [f for f in found.stack if _RUNNERS.isdisjoint(Path(f.filename).parts)]
    return "".join(found.format())
