"""What a rehearsal reports, and whose fault a failure is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from farm.language import Phrase, phrase

Result = Literal["worked", "limited", "failed", "our bug", "not tried"]
"""`limited` lets a run go on with less evidence or fewer checks. `failed` would stop it.

`our bug` is a failure of the rehearsal's own app, which says nothing of the user's.
"""

REPORT_IT = phrase(
    "Report it in dimensity-farm's issue tracker, with the file from "
    "`farm doctor --rehearse --save FILE`."
)


@dataclass(frozen=True)
class RehearsalStep:
    name: str
    result: Result
    detail: Phrase
    fix: Phrase | None = None

    @property
    def was_done(self) -> bool:
        """Whether a step that builds on this one can be tried."""
        return self.result in ("worked", "limited")


def not_tried(name: str, needs: str) -> RehearsalStep:
    return RehearsalStep(name, "not tried", phrase("it needs the step '{step}'", step=needs))
