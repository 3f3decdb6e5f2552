"""What approving each candidate would do, and doing it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from farm.errors import InputError
from farm.goldens.candidates import Candidate
from farm.goldens.outcome import Outcome, assess
from farm.goldens.store import BadGolden, Golden, Key, Store, applicable
from farm.matrix.schema import Matrix

Action = Literal["new", "replace", "add", "keep", "refuse"]


@dataclass(frozen=True)
class Decision:
    action: Action
    candidate: Candidate
    reason: str = ""
    old: Golden | None = None
    """The golden that the candidate was compared with."""
    retires: Sequence[Golden] = ()

    @property
    def writes(self) -> bool:
        return self.action in ("new", "replace", "add")


@dataclass(frozen=True)
class Approval:
    matrix: Matrix
    add: bool = False
    """Keep the present goldens accepted as well."""
    new_look: bool = False
    """Accept what is broken only in comparison with a golden of another model version."""

    def plan(self, candidates: Sequence[Candidate]) -> list[Decision]:
        decisions = []
        taken: set[tuple[Key, str | None]] = set()
        for candidate in candidates:
            decision = self._decide(candidate)
            slot = candidate.provenance.key, candidate.provenance.for_chip
            if decision.writes and slot in taken and not self.add:
                reason = "the run's first image of this request is taken; --add takes both"
                decision = replace(decision, action="keep", reason=reason, retires=())
            if decision.writes:
                taken.add(slot)
            decisions.append(decision)
        return decisions

    def apply(self, decisions: Sequence[Decision]) -> None:
        """Old goldens go only once every new one is in place."""
        store = Store(self.matrix.goldens)
        chosen = [decision for decision in decisions if decision.writes]
        try:
            new = {store.add(one.candidate.read(), one.candidate.provenance).path for one in chosen}
            for golden in (golden for decision in chosen for golden in decision.retires):
                if golden.path not in new:
                    store.remove(golden)
        except OSError as error:
            raise InputError(
                f"cannot write to {store.root}: {error.strerror}",
                "Make the folder writable and approve again. No golden was lost.",
            ) from error

    def _decide(self, candidate: Candidate) -> Decision:
        made = candidate.provenance
        tier = self.matrix.model.tiers.get(made.tier)
        if tier is None:
            return Decision("refuse", candidate, f"the matrix has no tier {made.tier}")
        try:
            data = candidate.read()
        except InputError as error:
            return Decision("refuse", candidate, error.message)
        alone = assess(data, tier, []).verdict
        if alone.verdict == "broken":
            return Decision("refuse", candidate, f"broken ({alone.cause}): {alone.message}")
        known = Store(self.matrix.goldens).find(made.key)
        readable = [golden for golden in known if _is_readable(golden)]
        outcome = assess(data, tier, applicable(readable, made.for_chip, made.virtual, made.model))
        if reason := self._objection(candidate, outcome):
            return Decision("refuse", candidate, reason, outcome.golden)
        return self._place(candidate, outcome, known)

    def _objection(self, candidate: Candidate, outcome: Outcome) -> str:
        """Why an image that is sound on its own may still not become a golden."""
        golden, verdict = outcome.golden, outcome.verdict
        if golden and verdict.verdict == "broken":
            reason = f"broken against its golden ({verdict.cause}): {verdict.message}"
            if golden.provenance.model == candidate.provenance.model != "":
                return f"{reason}. The model has not changed, so this is damage"
        elif candidate.record.verdict == "broken" and not outcome.passed:
            # The run may have had a golden that this checkout lacks.
            reason = f"the run found it broken ({candidate.record.cause})"
        else:
            return ""
        return "" if self.new_look else f"{reason}. If a new model looks so, add --new-look"

    def _place(self, candidate: Candidate, outcome: Outcome, known: list[Golden]) -> Decision:
        made, old, verdict = candidate.provenance, outcome.golden, outcome.verdict
        peers = [
            golden
            for golden in known
            if (golden.provenance.for_chip, golden.provenance.virtual)
            == (made.for_chip, made.virtual)
        ]
        if not peers:
            return Decision("new", candidate, old=old)
        if old and old in peers and outcome.passed:
            if old.provenance.model == made.model or not made.model:
                return Decision("keep", candidate, f"passes already ({verdict.verdict})", old)
            reason = f"{verdict.verdict}, from another model version"
        else:
            reason = verdict.message if old else "the golden cannot be read"
        if self.add:
            return Decision("add", candidate, reason, old)
        return Decision("replace", candidate, reason, old, peers)


def _is_readable(golden: Golden) -> bool:
    try:
        golden.read()
    except BadGolden:
        return False
    return True
