"""What approving each candidate would do, and doing it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from farm.errors import InputError
from farm.goldens.baseline import GoldenSelector
from farm.goldens.candidates import Candidate, same_pictures
from farm.goldens.golden import BadGolden, Golden, Key
from farm.goldens.plan import ApprovalOptions, Decision, RequestPlan
from farm.goldens.store import GoldenStore, NewGolden
from farm.goldens.versions import Versions
from farm.matrix.schema import Matrix
from farm.results.summary import Summary
from farm.words import some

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


def plan(
    matrix: Matrix,
    options: ApprovalOptions,
    chosen: Sequence[Candidate],
    images: Sequence[Candidate],
) -> list[Decision]:
    """`images` is all of the run's, chosen or not: what they matched must stay."""
    chooser = GoldenSelector(Versions(matrix), matrix.pin_goldens)
    by_request: dict[Key, list[Candidate]] = defaultdict(list)
    for candidate in chosen:
        by_request[candidate.provenance.key].append(candidate)
    decisions = []
    for key, candidates in by_request.items():
        tier = matrix.model.tiers.get(key.tier)
        if tier is None:
            reason = f"the matrix has no tier {key.tier}"
            decisions += [Decision("refuse", candidate, reason) for candidate in candidates]
            continue
        same = [image for image in images if image.provenance.key == key]
        request = RequestPlan(tier, options, chooser, GoldenStore(matrix.goldens).find(key), same)
        for candidate in candidates:
            if not options.force and (other := _belongs_to(matrix, candidate)):
                reason = f"these bytes are the golden of another request: {other}"
                decisions.append(Decision("refuse", candidate, reason))
            elif decision := request.decide(candidate):
                decisions.append(decision)
    return decisions


def _belongs_to(matrix: Matrix, candidate: Candidate) -> Key | None:
    """An app that ignores a part of the request fails with another request's picture."""
    made = candidate.provenance
    failed_pin = made.pin and candidate.record.golden
    return GoldenStore(matrix.goldens).other_request(made.key, made.sha256) if failed_pin else None


def warnings(
    summary: Summary, decisions: Sequence[Decision], images: Sequence[Candidate]
) -> Iterator[str]:
    """What a look at the contact sheet is unlikely to show."""
    proved = {c.chip for c in summary.cells if (c.check, c.outcome) == ("npu", "passed")}
    taken = [each.candidate.provenance for each in decisions if each.action != "refuse"]
    if unproved := some(made.chip for made in taken if made.pin and made.chip not in proved):
        yield f"this run did not show that the NPU drew the pins of {unproved}."
    written = {each.candidate.provenance.key for each in decisions if each.writes}
    for keys in same_pictures(images):
        if not written.isdisjoint(keys):
            lines = "".join(f"\n  {key}" for key in keys)
            yield f"these gave the same pixels, so the app may ignore a part of a request:{lines}"


def apply(matrix: Matrix, options: ApprovalOptions, decisions: Sequence[Decision]) -> None:
    """Make every change, or none."""
    new = [golden for one in decisions if (golden := _new_golden(one, options))]
    versions = Versions(matrix)
    for model in {golden.provenance.model for golden in new}:
        versions.remember(model)
    change(matrix, new, [golden for decision in decisions for golden in decision.removes])


def change(matrix: Matrix, add: Sequence[NewGolden], remove: Sequence[Golden]) -> None:
    store = GoldenStore(matrix.goldens)
    store.change(add, remove)
    with suppress(BadGolden, OSError):  # A list of files that is left over does no harm.
        Versions(matrix).forget_all_but(golden.provenance.model for golden in store.all())


def trace_to_store(decision: Decision, options: ApprovalOptions) -> bytes | None:
    """The run's trace, if this decision makes it the reference."""
    trace, old = decision.candidate.trace, decision.old
    if not (trace and trace.sound) or decision.action == "refuse":
        return None
    new_picture = decision.writes and not decision.candidate.provenance.pin
    if trace.first and not (new_picture or options.new_look):
        return None
    if not decision.writes:
        # An image that failed its pin still agrees with the shared golden, but its trace is wrong.
        if not (
            decision.agrees and decision.candidate.record.passed and old and old.provenance_file
        ):
            return None
        with suppress(BadGolden):
            if old.read_trace() and not trace.first:
                return None
    return decision.candidate.read(trace)


def _new_golden(decision: Decision, options: ApprovalOptions) -> NewGolden | None:
    candidate, trace = decision.candidate, trace_to_store(decision, options)
    update = {"trace": candidate.trace.sha256} if trace and candidate.trace else {}
    if decision.writes:
        return NewGolden(candidate.provenance.model_copy(update=update), candidate.read(), trace)
    if trace and (old := decision.old):
        return NewGolden(old.provenance.model_copy(update=update), old.read()[0], trace)
    return None
