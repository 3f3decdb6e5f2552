"""What approving each candidate of one request does to its goldens. Nothing here writes a file.

The ledger says whether a run's images may be approved. The rules here compare an image with the
goldens of this checkout, which the run may not have had.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from farm.goldens import refusals
from farm.goldens.baseline import Baseline, Setup, applies, is_pin_of
from farm.goldens.candidates import ApprovalOptions, Candidate
from farm.goldens.golden import Golden
from farm.goldens.request import RequestState

Action = Literal["new", "replace", "add", "pin", "keep", "refuse"]
_FIRST_TAKEN = "the run's first image of this request is taken; --add takes both"
_NOT_NEW = "the image differs from this golden, and --only-new leaves it out"


@dataclass(frozen=True)
class Decision:
    action: Action
    candidate: Candidate
    reason: str = ""
    old: Golden | None = None
    """The golden that the candidate was compared with."""
    removes: Sequence[Golden] = ()
    stores_trace: bool = False
    """The run's trace becomes the reference: with the new golden, or with `old` if that stays."""

    @property
    def writes(self) -> bool:
        return self.action not in ("keep", "refuse")


class RequestPlan:
    """Each decision sees the goldens as the earlier decisions leave them."""

    def __init__(self, state: RequestState, options: ApprovalOptions) -> None:
        self.state, self.options, self._chooser = state, options, state.chooser
        self.has_new_shared_trace = False
        self.unreadable = refusals.unreadable(state.goldens)

    def decide(self, candidate: Candidate) -> Decision | None:
        """None where `--pin` leaves a shared golden as it is."""
        made, before = candidate.provenance, list(self.state.goldens)
        if reason := candidate.problem or self.unreadable:
            decision: Decision | None = Decision("refuse", candidate, reason)
        else:
            decision = self._pin(candidate) if made.pin else self._golden(candidate)
        if decision and decision.writes:
            decision = self._carry_out(decision)
        if decision and (reason := self._why_not_done(decision)):
            self.state.goldens = before
            decision = Decision("refuse", candidate, reason, decision.old)
        if decision and not made.for_chip:
            self.has_new_shared_trace |= decision.stores_trace
            if decision.action == "refuse" and self.options.pins_only:
                return None
        return decision

    def _why_not_done(self, decision: Decision) -> str:
        if not (decision.writes or decision.stores_trace):
            return ""
        candidate = decision.candidate
        return candidate.refusal(self.options) or (
            refusals.rolls_back(candidate, decision.old, decision.removes, self._chooser.versions)
        )

    def _golden(self, candidate: Candidate) -> Decision | None:
        state, for_chip = self.state, candidate.provenance.for_chip
        scope = [one for one in state.goldens if one.provenance.for_chip in (None, for_chip)]
        baseline = self._chooser.unpinned(scope, candidate.setup)
        exact = any(golden.provenance.for_chip for golden in baseline.goldens)
        outcome = state.assess(candidate.golden, replace(baseline, exact=exact))
        old, reason, peers = outcome.golden, outcome.verdict.message, state.peers(candidate)
        if objection := refusals.damaged(state, candidate, outcome, self.options):
            return Decision("refuse", candidate, objection, old)
        if self.options.only_new and old and not outcome.passed:
            return Decision("keep", candidate, _NOT_NEW, old)
        if not peers:
            return Decision("new", candidate, old=old)
        if old and old in peers and outcome.passed:
            if not (reason := self._why_renewed(old, candidate)):
                return self._keep(candidate, f"passes already ({outcome.verdict.verdict})", old)
        elif self.options.pins_only and not outcome.passed:
            return None
        if self.options.add:
            return Decision("add", candidate, reason, old)
        if any(golden.provenance_file is None for golden in peers):
            return Decision("keep", candidate, _FIRST_TAKEN, old)
        return Decision("replace", candidate, reason, old, peers)

    def _why_renewed(self, old: Golden, candidate: Candidate) -> str:
        """Why a golden goes although the candidate agrees with it."""
        if self.state.is_new_model(old, candidate.setup):
            return "from another model version"
        if candidate.picture.diverged:
            outdated = self.options.meant or not candidate.record.passed
        else:  # The pixels changed, and no trace of this run shows that the old one still holds.
            outdated = bool(old.trace and not candidate.record.passed and not candidate.trace)
        if not outdated or old.provenance.run_id == candidate.provenance.run_id:
            return ""
        for_all = old.provenance.for_chip or self.state.speaks_for_all(candidate, old)
        return "its reference trace is from before this change" if for_all else ""

    def _pin(self, candidate: Candidate) -> Decision:
        state, setup = self.state, candidate.setup
        loose = state.unpinned(candidate.golden)
        if self.options.only_new and loose.golden and not loose.passed:
            return Decision("keep", candidate, _NOT_NEW, loose.golden)
        if reason := refusals.not_pinned(candidate, loose, self.options):
            return Decision("refuse", candidate, reason, loose.golden)
        if loose.exact:
            return Decision("keep", candidate, "the chip has a golden of its own", loose.golden)
        pins = [golden for golden in state.goldens if is_pin_of(golden, setup)]
        fitting = [pin for pin in pins if not self._chooser.why_outdated(pin, setup)]
        own = state.assess(candidate.golden, Baseline(fitting, exact=True))
        if own.golden and own.passed and not self._why_renewed(own.golden, candidate):
            return self._keep(candidate, "pinned already", own.golden)
        if self.options.only_new and own.golden and not own.passed:
            return Decision("keep", candidate, _NOT_NEW, own.golden)
        if own.golden and (reason := refusals.damaged_pin(own, self.options)):
            return Decision("refuse", candidate, reason, own.golden)
        if not self.options.add and any(pin.provenance_file is None for pin in fitting):
            return Decision("keep", candidate, _FIRST_TAKEN, own.golden)
        return self._new_pin(candidate, pins, fitting, own.golden or loose.golden)

    def _new_pin(
        self, candidate: Candidate, pins: list[Golden], fitting: list[Golden], old: Golden | None
    ) -> Decision:
        ended = [pin for pin in pins if pin not in fitting and self._has_ended(pin, candidate)]
        reason = self._chooser.why_outdated(ended[0], candidate.setup) if ended else ""
        removes = ended if self.options.add else [*fitting, *ended]
        return Decision(
            "pin", candidate, "it differs from its pin" if fitting else reason, old, removes
        )

    def _keep(self, candidate: Candidate, reason: str, old: Golden) -> Decision:
        """A golden that stays takes the run's trace if it has none."""
        # An image that failed its pin still agrees with the shared golden, but its trace is wrong.
        lacks = old.provenance_file and not old.trace and not candidate.picture.changed
        return Decision(
            "keep", candidate, reason, old, stores_trace=bool(lacks and candidate.trace)
        )

    def _carry_out(self, decision: Decision) -> Decision:
        candidate = decision.candidate
        pin = candidate.provenance.pin
        # Where every chip changed, the chips share one new trace. So one wrong chip still shows.
        shares = pin and candidate.picture.diverged and self.has_new_shared_trace
        decision = replace(decision, stores_trace=bool(candidate.trace and not shares))
        self.state.goldens.append(candidate.golden)
        decision = self._remove(decision, decision.removes)
        return decision if pin else self._remove(decision, self._wrong_pins(candidate))

    def _has_ended(self, pin: Golden, candidate: Candidate) -> bool:
        """A pin for another firmware stays while a second phone of the chip may still need it."""
        if self._chooser.is_stale(pin, candidate.setup):
            return True
        needed = any(self._judges(pin, image.setup) for image in self.state.images)
        return pin.provenance.phone_id == candidate.provenance.phone_id and not needed

    def _wrong_pins(self, candidate: Candidate) -> list[Golden]:
        """Pins of the picture that is no longer wanted. They would go on passing it."""
        made, wrong = candidate.provenance, []
        for pin in self.state.goldens:
            setup = replace(Setup.of(pin.provenance), model=made.model)
            if not (is_pin_of(pin, setup) and setup.virtual == made.virtual):
                continue
            if made.for_chip == setup.chip or not (
                made.for_chip or self.state.unpinned(pin, setup).passed
            ):
                wrong.append(pin)
        return wrong

    def _remove(self, decision: Decision, goldens: Sequence[Golden]) -> Decision:
        """Remove the goldens, except those that an image of the run matched."""
        users = {one: self._matched_by(one, decision.candidate.golden) for one in goldens}
        removes = [
            one for one in dict.fromkeys([*decision.removes, *goldens]) if not users.get(one)
        ]
        self.state.goldens = [golden for golden in self.state.goldens if golden not in removes]
        notes = [
            f"{golden.path.name} stays, because an image from {chip} in this run matched it"
            for golden, chip in users.items()
            if chip
        ]
        action = "add" if decision.action == "replace" and not removes else decision.action
        reason = "; ".join(filter(None, [decision.reason, *notes]))
        return replace(decision, action=action, reason=reason, removes=removes)

    def _matched_by(self, golden: Golden, new: Golden) -> str:
        """A chip whose image passes against the golden, and does less well against the new one."""
        exact = golden.provenance.for_chip is not None
        for image in self.state.images:
            if not self._judges(golden, image.setup):
                continue
            if image.problem:
                compared = image.record.golden_sha256 in ("", golden.provenance.sha256)
                if image.record.passed and compared:
                    return image.provenance.chip
            elif (before := self.state.assess(image.golden, Baseline([golden], exact))).passed:
                after = self.state.assess(image.golden, Baseline([new], exact))
                if (before.passed, before.matched) > (after.passed, after.matched):
                    return image.provenance.chip
        return ""

    def _judges(self, golden: Golden, setup: Setup) -> bool:
        if golden.provenance.pin:
            return is_pin_of(golden, setup) and not self._chooser.why_outdated(golden, setup)
        return applies(golden, setup)
