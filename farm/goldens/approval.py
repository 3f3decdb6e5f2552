"""The one plan of an approval, for `farm review` and `farm golden approve`, and carrying it out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from farm.errors import InputError
from farm.goldens.acceptance import accept
from farm.goldens.baseline import GoldenSelector
from farm.goldens.candidates import ApprovalOptions, Candidate, same_pictures
from farm.goldens.golden import Golden, Key
from farm.goldens.plan import Decision, RequestPlan
from farm.goldens.request import RequestState
from farm.goldens.store import GoldenStore, NewGolden
from farm.goldens.versions import Versions
from farm.language import _
from farm.matrix.schema import Matrix

_WAIT_SECONDS = 120


@contextmanager
def only_writer(matrix: Matrix) -> Iterator[None]:
    """Keep other approvals out, and finish one that was stopped."""
    lock = FileLock(matrix.state / "goldens.lock", timeout=_WAIT_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        message = f"another `farm golden` command is changing {matrix.goldens}"
        raise InputError(message, "Wait for it to end, then try again.") from None
    except OSError as error:
        message = f"cannot write {lock.lock_file}: {error.strerror}"
        raise InputError(message, "Make the matrix's `state` folder writable.") from None
    try:
        GoldenStore(matrix.goldens).finish()
        yield
    finally:
        lock.release()


class Approval:
    """A run's images, beside the goldens as they are now. Each golden is read once."""

    def __init__(self, matrix: Matrix, images: Sequence[Candidate]) -> None:
        self.matrix, self.images = matrix, images
        self.chooser = GoldenSelector(Versions(matrix), matrix.pin_goldens)
        self.goldens: dict[Key, list[Golden]] = defaultdict(list)
        self._store = GoldenStore(matrix.goldens)
        for golden in self._store.all():
            self.goldens[golden.provenance.key].append(golden)

    def plan(self, chosen: Sequence[Candidate], options: ApprovalOptions) -> list[Decision]:
        """Reviewed pictures get the scopes that they need. Others keep those that they have."""
        if options.reviewed:
            diverged = (one.provenance for one in chosen if one.picture.diverged)
            options = replace(options, new_tensors=frozenset((it.chip, it.tier) for it in diverged))
        decisions, images = [], _by_request(self.images)
        for key, candidates in _by_request(chosen).items():
            reasons = [(one, self._why_misplaced(one, options)) for one in candidates]
            decisions += [Decision("refuse", one, reason) for one, reason in reasons if reason]
            if not (fitting := [one for one, reason in reasons if not reason]):
                continue
            tier = self.matrix.model.tiers[key.tier]
            state = RequestState(tier, self.chooser, self.goldens[key], images[key])
            request = RequestPlan(state, options)
            if options.reviewed:
                decisions += accept(request, fitting, self.matrix.reference_chip)
            else:
                decisions += filter(None, map(request.decide, fitting))
            for golden in (*self.goldens[key], *state.goldens, *(one.golden for one in fitting)):
                golden.forget_pixels()
        return decisions

    def apply(self, decisions: Sequence[Decision]) -> list[Path]:
        """Make every change, or none. Returns the files that were written or removed."""
        new = [golden for one in decisions if (golden := _new_golden(one))]
        listed = self.chooser.versions.remember({golden.provenance.model for golden in new})
        gone = [golden for decision in decisions for golden in decision.removes]
        return sorted({*listed, *change(self.matrix, new, gone)})

    def warnings(self, decisions: Sequence[Decision]) -> Iterator[str]:
        """What a look at the pictures is unlikely to show."""
        written = {each.candidate.provenance.key for each in decisions if each.writes}
        for keys in same_pictures(self.images):
            if not written.isdisjoint(keys):
                text = _("these gave the same pixels, so the app may ignore a part of a request:")
                yield text + "".join(f"\n  {key}" for key in keys)

    def _why_misplaced(self, candidate: Candidate, options: ApprovalOptions) -> str:
        made = candidate.provenance
        if made.tier not in self.matrix.model.tiers:
            return _("the matrix has no tier {tier}").format(tier=made.tier)
        # An app that ignores a part of the request fails with another request's picture.
        if options.force or candidate.record.passed:
            return ""
        other = self._store.other_request(made.key, made.sha256, made.pixels)
        text = _("these bytes are the golden of another request: {request}")
        return text.format(request=other) if other else ""


def change(matrix: Matrix, add: Sequence[NewGolden], remove: Sequence[Golden]) -> list[Path]:
    store = GoldenStore(matrix.goldens)
    changed = store.change(add, remove)
    if changed:
        changed += Versions(matrix).forget_all_but(one.provenance.model for one in store.all())
    return changed


def _by_request(candidates: Sequence[Candidate]) -> dict[Key, list[Candidate]]:
    groups = defaultdict(list)
    for candidate in candidates:
        groups[candidate.provenance.key].append(candidate)
    return groups


def _new_golden(decision: Decision) -> NewGolden | None:
    candidate = decision.candidate
    golden = candidate.golden if decision.writes else decision.old
    if golden and decision.stores_trace and candidate.trace:
        made = golden.provenance.model_copy(update={"trace": candidate.trace.sha256})
        return NewGolden(made, golden.data, candidate.read(candidate.trace))
    return NewGolden(candidate.provenance, candidate.golden.data) if decision.writes else None
