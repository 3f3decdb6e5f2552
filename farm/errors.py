"""One error tree. `cause` is a name in the table of causes, and `fix` says what to do.

Our own errors use the class that fits their cause. A user may give any name to any class.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from farm.redaction import hide

if TYPE_CHECKING:
    from farm.causes import Outcome

EXIT_FAILED = 1
EXIT_USAGE = 4
EXIT_NOT_TESTED = 75


class FarmError(Exception):
    """Base of every error that the farm raises on purpose."""

    exit_code = EXIT_FAILED
    outcome: Outcome = "not-tested"
    default_cause = "unknown"

    def __init__(self, message: str, fix: str = "", *, cause: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.cause = cause or self.default_cause

    def __str__(self) -> str:
        """As a command prints it."""
        return hide(f"{self.message}\n  Fix: {self.fix}" if self.fix else self.message)


class InputError(FarmError):
    """A file or an option is wrong. The message names the file and the place."""

    exit_code = EXIT_USAGE
    default_cause = "bad-input"


class AppFailure(FarmError, AssertionError):
    """The app's fault: the cell is `failed`, and is never retried."""

    outcome = "failed"


class Unsupported(FarmError):
    """The matrix or the driver rules the check out: the cell is `skipped`."""

    outcome = "skipped"
    default_cause = "unsupported"


class FarmFault(FarmError):
    """The farm's fault: unless another attempt succeeds, the cell is `not-tested`."""

    exit_code = EXIT_NOT_TESTED
    default_cause = "farm-error"


class PhoneLost(FarmFault):
    """The phone, or its adb server, dropped the connection or missed a deadline."""

    default_cause = "phone-lost"


def require(condition: object, cause: str, message: str, fix: str = "") -> None:
    """Like `assert`, but the failure carries a cause by which the reports group it."""
    __tracebackhide__ = True
    if not condition:
        raise AppFailure(message, fix, cause=cause)
