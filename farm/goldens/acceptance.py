"""Turns "these pictures are right" into shared goldens, chips' own goldens, pins and traces."""

from __future__ import annotations

from collections.abc import Sequence

from farm.goldens import refusals
from farm.goldens.candidates import ApprovalOptions, Candidate
from farm.goldens.plan import Decision, RequestPlan

_ANY_CHANGE = ApprovalOptions(new_look=True)
"""What the ledger refuses even so stays red for its own cause, whatever the goldens are."""


def accept(plan: RequestPlan, chosen: Sequence[Candidate], reference: str) -> list[Decision]:
    """For one request. No picture but the chosen ones passes because of it."""
    state = plan.state
    pinned = {golden.provenance.chip for golden in state.goldens if golden.provenance.pin}
    source = None if plan.unreadable else _source(plan, chosen, reference)
    shared = plan.decide(source) if source else None
    decisions = [shared] if shared and (shared.writes or shared.stores_trace) else []
    for candidate in chosen:
        loose = None if candidate.problem or plan.unreadable else state.unpinned(candidate.golden)
        needs_trace = candidate.picture.diverged and not plan.has_new_shared_trace
        if shared and shared.action == "refuse":
            decision: Decision | None = Decision("refuse", candidate, shared.reason, shared.old)
        elif not loose or not loose.passed or loose.exact:
            decision = plan.decide(candidate.for_own_chip(pin=False))
        elif state.chooser.pin_goldens or candidate.provenance.chip in pinned or needs_trace:
            decision = plan.decide(candidate.for_own_chip(pin=True))
        elif reason := candidate.refusal(plan.options):
            decision = Decision("refuse", candidate, reason, loose.golden)
        elif decisions and candidate is source:
            continue
        else:
            decision = Decision("keep", candidate, "the shared golden accepts it", loose.golden)
        decisions += [decision] if decision else []
    return decisions


def _source(plan: RequestPlan, chosen: Sequence[Candidate], reference: str) -> Candidate | None:
    """The picture that stands for all chips, if the shared golden may follow it."""
    state = plan.state
    able = [one for one in chosen if _is_sound(plan, one) and state.uses_shared(one)]
    if not able:
        return None
    able.sort(key=lambda one: one.provenance.chip != reference)
    typical = (one for one in able if 2 * sum(state.agrees(it, one) for it in able) > len(able))
    source = next(typical, able[0])
    taken = {one.picture.id for one in chosen}
    rejected = [
        image
        for image in state.images
        if image.picture.changed
        and image.picture.id not in taken
        and not image.refusal(_ANY_CHANGE)
    ]
    if any(state.uses_shared(image) and state.agrees(image, source) for image in rejected):
        return None
    outcome = state.unpinned(source.golden)
    old = outcome.golden
    if not old or old not in state.peers(source) or outcome.passed or outcome.resized:
        return source
    is_due = state.is_new_model(old, source.setup) or state.speaks_for_all(source, old)
    return source if is_due else None


def _is_sound(plan: RequestPlan, candidate: Candidate) -> bool:
    if candidate.problem or candidate.refusal(plan.options):
        return False
    outcome = plan.state.unpinned(candidate.golden)
    return not refusals.damaged(plan.state, candidate, outcome, plan.options)
