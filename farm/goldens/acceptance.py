"""Turns "these pictures are right" into shared goldens, chips' own goldens, pins and traces."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from farm.goldens import refusals
from farm.goldens.candidates import ApprovalOptions, Candidate
from farm.goldens.plan import Decision, RequestPlan

_ANY_CHANGE = ApprovalOptions(new_look=True)
"""What the ledger refuses even so stays red for its own cause, whatever the goldens are."""


def accept(plan: RequestPlan, chosen: Sequence[Candidate], reference: str) -> list[Decision]:
    """For one request. No picture but the chosen ones passes because of it."""
    source = None if plan.unreadable else _source(plan, chosen, reference)
    pinned = {golden.provenance.chip for golden in plan.state.goldens if golden.provenance.pin}
    shared = plan.decide(source) if source else None
    decisions = [shared] if shared and (shared.writes or shared.stores_trace) else []
    for candidate in chosen:
        is_shared = candidate is source and bool(decisions)
        if shared and shared.action == "refuse":
            decisions.append(Decision("refuse", candidate, shared.reason, shared.old))
        elif decision := _for_its_chip(plan, candidate, pinned, is_shared):
            decisions.append(decision)
    return decisions


def _for_its_chip(
    plan: RequestPlan, candidate: Candidate, pinned: Collection[str], is_shared: bool
) -> Decision | None:
    """What the picture needs besides the shared golden. `is_shared` says that it is that."""
    state = plan.state
    loose = None if candidate.problem or plan.unreadable else state.unpinned(candidate.golden)
    if not loose or not loose.passed or loose.exact:
        return plan.decide(candidate.for_own_chip(pin=False))
    needs_trace = candidate.picture.diverged and not plan.has_new_shared_trace
    if state.chooser.pin_goldens or candidate.provenance.chip in pinned or needs_trace:
        return plan.decide(candidate.for_own_chip(pin=True))
    if reason := candidate.refusal(plan.options):
        return Decision("refuse", candidate, reason, loose.golden)
    if is_shared:
        return None
    return Decision("keep", candidate, "the shared golden accepts it", loose.golden)


def _source(plan: RequestPlan, chosen: Sequence[Candidate], reference: str) -> Candidate | None:
    """The picture that stands for all chips, if the shared golden may follow it."""
    state = plan.state
    able = [one for one in chosen if _is_sound(plan, one) and state.uses_shared(one)]
    if not able:
        return None
    able.sort(key=lambda one: one.provenance.chip != reference)
    typical = (one for one in able if 2 * sum(state.agrees(it, one) for it in able) > len(able))
    source = next(typical, able[0])
    if any(state.uses_shared(one) and state.agrees(one, source) for one in _rejected(plan, chosen)):
        return None
    outcome = state.unpinned(source.golden)
    old = outcome.golden
    if not old or old not in state.peers(source) or outcome.passed or outcome.resized:
        return source
    is_due = state.is_new_model(old, source.setup) or state.speaks_for_all(source, old)
    return source if is_due else None


def _rejected(plan: RequestPlan, chosen: Sequence[Candidate]) -> list[Candidate]:
    """The changed pictures that the person could have chosen too, and did not."""
    taken = {one.picture.id for one in chosen}
    return [
        image
        for image in plan.state.images
        if image.picture.changed
        and image.picture.id not in taken
        and not image.refusal(_ANY_CHANGE)
    ]


def _is_sound(plan: RequestPlan, candidate: Candidate) -> bool:
    if candidate.problem or candidate.refusal(plan.options):
        return False
    outcome = plan.state.unpinned(candidate.golden)
    return not refusals.damaged(plan.state, candidate, outcome, plan.options)
