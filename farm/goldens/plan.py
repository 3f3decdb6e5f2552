"""The rules of approval, for the candidates of one request. Nothing here writes a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from farm.errors import InputError
from farm.goldens.baseline import Baseline, GoldenSelector, Setup, applies, is_pin_of
from farm.goldens.candidates import Candidate
from farm.goldens.golden import Golden
from farm.goldens.outcome import Outcome, assess
from farm.matrix.model import Tier

Action = Literal["new", "replace", "add", "pin", "keep", "refuse"]
_FIRST_TAKEN = "the run's first image of this request is taken; --add takes both"


@dataclass(frozen=True)
class ApprovalOptions:
    add: bool = False
    """Keep the present goldens accepted as well."""
    new_look: bool = False
    """Accept what is broken only in comparison with a golden of another model version."""
    force: bool = False
    """Accept an unusual picture that the check takes for damage when it sees it alone."""
    pins_only: bool = False
    """Never accept another picture in place of a shared golden."""


@dataclass(frozen=True)
class Decision:
    action: Action
    candidate: Candidate
    reason: str = ""
    old: Golden | None = None
    """The golden that the candidate was compared with."""
    removes: Sequence[Golden] = ()
    agrees: bool = False
    """It is kept because `old`, which is for the same chips, already accepts it."""

    @property
    def writes(self) -> bool:
        return self.action not in ("keep", "refuse")


class RequestPlan:
    """Each decision sees the goldens as the earlier decisions leave them."""

    def __init__(
        self,
        tier: Tier,
        options: ApprovalOptions,
        chooser: GoldenSelector,
        goldens: Sequence[Golden],
        images: Sequence[Candidate],
    ) -> None:
        self._tier, self._options, self._chooser = tier, options, chooser
        self._goldens, self._images = list(goldens), images

    def decide(self, candidate: Candidate) -> Decision | None:
        """None where `--pin` leaves a shared golden as it is."""
        pin = candidate.provenance.pin
        try:
            data = candidate.read()
        except InputError as error:
            return Decision("refuse", candidate, error.message)
        decision = self._pin(candidate, data) if pin else self._golden(candidate, data)
        if decision is None or not decision.writes:
            return decision
        new = candidate.as_golden()
        self._goldens.append(new)
        decision = self._remove(decision, new, decision.removes)
        return decision if pin else self._remove(decision, new, self._wrong_pins(candidate))

    def _golden(self, candidate: Candidate, data: bytes) -> Decision | None:
        made, setup = candidate.provenance, candidate.setup
        scope = [g for g in self._readable() if g.provenance.for_chip in (None, made.for_chip)]
        baseline = self._chooser.unpinned(scope, setup)
        exact = any(golden.provenance.for_chip for golden in baseline.goldens)
        outcome = assess(data, self._tier, replace(baseline, exact=exact))
        old, verdict = outcome.golden, outcome.verdict
        peers = [
            golden
            for golden in self._goldens
            if (golden.provenance.for_chip, golden.provenance.virtual, golden.provenance.pin)
            == (made.for_chip, made.virtual, False)
        ]
        objection = self._objection(candidate, data, outcome)
        if self._options.pins_only and (objection or (peers and not outcome.passed)):
            return None
        if objection:
            return Decision("refuse", candidate, objection, old)
        if not peers:
            return Decision("new", candidate, old=old)
        if old and old in peers and outcome.passed:
            if not self._is_new_model(old, setup):
                reason = f"passes already ({verdict.verdict})"
                return Decision("keep", candidate, reason, old, agrees=True)
            reason = f"{verdict.verdict}, from another model version"
        else:
            reason = verdict.message if old else "the golden cannot be read"
        if self._options.add:
            return Decision("add", candidate, reason, old)
        if any(golden.provenance_file is None for golden in peers):
            return Decision("keep", candidate, _FIRST_TAKEN, old)
        return Decision("replace", candidate, reason, old, peers)

    def _pin(self, candidate: Candidate, data: bytes) -> Decision:
        setup, readable = candidate.setup, self._readable()
        loose = assess(data, self._tier, self._chooser.unpinned(readable, setup))
        if reason := _why_not_pinned(candidate, loose):
            return Decision("refuse", candidate, reason, loose.golden)
        if candidate.diverged and not self._options.new_look:
            reason = "a tensor diverged in this run. If that change is meant, add --new-look"
            return Decision("refuse", candidate, reason, loose.golden)
        overruled = loose.matched or self._options.new_look or self._options.force
        if candidate.record.verdict == "broken" and not overruled:
            # The run may have had a pin that this checkout lacks.
            reason = f"the run found it broken ({candidate.record.cause})"
            return Decision("refuse", candidate, reason, loose.golden)
        if loose.exact:
            return Decision("keep", candidate, "the chip has a golden of its own", loose.golden)
        pins = [golden for golden in self._goldens if is_pin_of(golden, setup)]
        fitting = [pin for pin in pins if not self._chooser.why_outdated(pin, setup)]
        own = assess(data, self._tier, Baseline([p for p in fitting if p in readable], exact=True))
        if own.passed:
            return Decision("keep", candidate, "pinned already", own.golden, agrees=True)
        if own.broken and own.golden:
            reason = f"broken against its pin ({own.verdict.cause}): {own.verdict.message}"
            return Decision("refuse", candidate, reason, own.golden)
        if not self._options.add and any(pin.provenance_file is None for pin in fitting):
            return Decision("keep", candidate, _FIRST_TAKEN, own.golden)
        ended = [pin for pin in pins if pin not in fitting and self._has_ended(pin, candidate)]
        reason = self._chooser.why_outdated(ended[0], setup) if ended else ""
        if own.golden:
            reason = f"differs from its pin: {own.verdict.message}"
        removes = ended if self._options.add else [*fitting, *ended]
        return Decision("pin", candidate, reason, own.golden or loose.golden, removes)

    def _objection(self, candidate: Candidate, data: bytes, outcome: Outcome) -> str:
        """Why the image may not become a golden."""
        golden, verdict = outcome.golden, outcome.verdict
        alone = outcome if outcome.passed or not golden else assess(data, self._tier, Baseline())
        no_picture = alone.pixels is None or alone.verdict.cause == "flat"
        if alone.broken and (no_picture or not self._options.force):
            return f"broken ({alone.verdict.cause}): {alone.verdict.message}"
        if alone.broken and not golden:
            return ""
        if golden and outcome.broken:
            reason = f"broken against its golden ({verdict.cause}): {verdict.message}"
            known = golden.provenance.model and candidate.provenance.model
            if known and not self._chooser.is_stale(golden, candidate.setup):
                return f"{reason}. The model has not changed, so this is damage"
        elif candidate.record.verdict == "broken" and not outcome.passed:
            # The run may have had a golden that this checkout lacks.
            reason = f"the run found it broken ({candidate.record.cause})"
        else:
            return ""
        return (
            "" if self._options.new_look else f"{reason}. If a new model looks so, add --new-look"
        )

    def _is_new_model(self, golden: Golden, setup: Setup) -> bool:
        first_lock = bool(setup.model) and not golden.provenance.model
        return first_lock or self._chooser.is_stale(golden, setup)

    def _has_ended(self, pin: Golden, candidate: Candidate) -> bool:
        """A pin for another firmware stays while a second phone of the chip may still need it."""
        setup = candidate.setup
        if self._chooser.is_stale(pin, setup):
            return True
        needed = any(self._judges(pin, image.setup) for image in self._images)
        return pin.provenance.phone_id == candidate.provenance.phone_id and not needed

    def _wrong_pins(self, candidate: Candidate) -> list[Golden]:
        """Pins of the picture that is no longer wanted. They would go on passing it."""
        made, wrong = candidate.provenance, []
        for pin in self._goldens:
            setup = replace(Setup.of(pin.provenance), model=made.model)
            if is_pin_of(pin, setup) and setup.virtual == made.virtual:
                baseline = self._chooser.unpinned(self._readable(), setup)
                agrees = not pin.problem and assess(pin.read()[0], self._tier, baseline).passed
                if made.for_chip == setup.chip or not (made.for_chip or agrees):
                    wrong.append(pin)
        return wrong

    def _remove(self, decision: Decision, new: Golden, goldens: Sequence[Golden]) -> Decision:
        """Remove the goldens, except those that an image of the run matched."""
        users = {golden: self._matched_by(golden, new) for golden in goldens}
        removes = [
            one for one in dict.fromkeys([*decision.removes, *goldens]) if not users.get(one)
        ]
        self._goldens = [golden for golden in self._goldens if golden not in removes]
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
        for image in self._images if not golden.problem else ():
            if not self._judges(golden, image.setup):
                continue
            try:
                data = image.read()
            except InputError:
                if image.record.passed and image.record.golden_sha256 in (
                    "", golden.provenance.sha256,
                ):  # fmt: skip
                    return image.provenance.chip
                continue
            before = assess(data, self._tier, Baseline([golden], exact))
            after = assess(data, self._tier, Baseline([new], exact)) if before.passed else before
            if (before.passed, before.matched) > (after.passed, after.matched):
                return image.provenance.chip
        return ""

    def _judges(self, golden: Golden, setup: Setup) -> bool:
        if golden.provenance.pin:
            return is_pin_of(golden, setup) and not self._chooser.why_outdated(golden, setup)
        return applies(golden, setup)

    def _readable(self) -> list[Golden]:
        return [golden for golden in self._goldens if not golden.problem]


def _why_not_pinned(candidate: Candidate, loose: Outcome) -> str:
    chip, verdict = candidate.provenance.chip, loose.verdict
    if loose.broken:
        return f"broken ({verdict.cause}): {verdict.message}"
    if loose.golden is None:
        return f"there is no shared golden yet; `--chip {chip}` makes one from this chip's image"
    if not loose.passed:
        return (
            f"it does not agree with its golden: {verdict.message}. If this chip rightly draws"
            f" another picture, use `--chip {chip} --for-chip`"
        )
    if candidate.off_npu:
        return "the NPU check failed in this run, so this may not be what the chip's NPU draws"
    return ""
