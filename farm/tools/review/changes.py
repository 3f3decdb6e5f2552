"""Sorts a run's pictures into the changes that a person accepts or rejects."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from farm.goldens.approval import Approval
from farm.goldens.baseline import is_pin_of
from farm.goldens.candidates import ApprovalOptions, Candidate, distinct
from farm.goldens.golden import Golden, Key
from farm.goldens.plan import Decision
from farm.language import _, later
from farm.words import some

Kind = Literal[
    "first", "prompt", "options", "request", "model", "all", "firmware", "chip", "outlier",
    "unpinned", "untraced", "suspect", "refused",
]  # fmt: skip
REVIEWED = ApprovalOptions(reviewed=True)
_TITLES: dict[Kind, str] = {
    "first": later("The first pictures"),
    "prompt": later("New prompt: {about}"),
    "options": later("New options or input files: {about}"),
    "request": later("New tiers, seeds or step counts"),
    "model": later("New model"),
    "all": later("Every chip changed alike in build {build}"),
    "firmware": later("New firmware or adapter on the {about}"),
    "chip": later("Changed in build {build}, on {about} only"),
    "outlier": later("The {about} draws another picture than the other chips"),
    "unpinned": later("Each chip's own picture, for later builds to repeat"),
    "untraced": later("Tensors for later builds to repeat"),
    "suspect": later("The image check suspects damage"),
    "refused": later("Cannot be accepted"),
}
"""In the order of the page."""


@dataclass(frozen=True)
class Shot:
    """One chip's picture, and the approved one that judges it now."""

    candidate: Candidate
    before: Golden | None


@dataclass
class ChangeGroup:
    kind: Kind
    about: str
    """A prompt, some chips, or the reason for a refusal."""
    requests: dict[Key, list[Shot]] = field(default_factory=dict)

    @property
    def shots(self) -> list[Shot]:
        return [shot for shots in self.requests.values() for shot in shots]

    @property
    def title(self) -> str:
        build = self.shots[0].candidate.provenance.version_code
        return _(_TITLES[self.kind]).format(about=self.about, build=build)

    @property
    def needs_care(self) -> bool:
        """It looks like a fault, so "Accept all" leaves it out."""
        return self.kind in ("outlier", "suspect")


def find_changes(approval: Approval) -> list[ChangeGroup]:
    """From the plan that accepts everything, so that the page offers only what saving can do."""
    shots = [Shot(one, _before(approval, one)) for one in distinct(approval.images)]
    shots = [
        shot for shot in shots if shot.candidate.picture.in_question or _is_stale(approval, shot)
    ]
    planned: dict[Key, list[Decision]] = defaultdict(list)
    for decision in approval.plan([shot.candidate for shot in shots], REVIEWED):
        planned[decision.candidate.provenance.key].append(decision)
    groups: dict[tuple[Kind, str], ChangeGroup] = {}
    for shot in shots:
        key = shot.candidate.provenance.key
        if name := _sort(approval, shot, planned[key]):
            groups.setdefault(name, ChangeGroup(*name)).requests.setdefault(key, []).append(shot)
    return sorted(groups.values(), key=lambda group: list(_TITLES).index(group.kind))


def _before(approval: Approval, candidate: Candidate) -> Golden | None:
    known = approval.goldens[candidate.provenance.key]
    baseline = approval.chooser.baseline(known, candidate.setup)
    pins = [golden for golden in known if is_pin_of(golden, candidate.setup)]
    # After an update the chip's pin judges no more, but it is still what the chip drew before.
    return next(iter(baseline.goldens if baseline.exact else pins or baseline.goldens), None)


def _is_stale(approval: Approval, shot: Shot) -> bool:
    return bool(shot.before and approval.chooser.is_stale(shot.before, shot.candidate.setup))


def _sort(approval: Approval, shot: Shot, planned: list[Decision]) -> tuple[Kind, str] | None:
    """None for a picture that is accepted already."""
    candidate = shot.candidate
    own = [one for one in planned if one.candidate.picture.id == candidate.picture.id]
    shared = [one for one in planned if not one.candidate.provenance.for_chip]
    if refused := [one.reason for one in own if one.action == "refuse"]:
        return "refused", refused[0]
    if not any(one.writes or one.stores_trace for one in (*own, *shared)):
        return None
    if candidate.record.verdict == "broken":
        return "suspect", ""
    new_own = any(one.action == "new" and one.candidate.provenance.for_chip for one in own)
    if new_own and any(one.writes for one in shared):
        return "outlier", candidate.provenance.chip
    return _what_changed(approval, shot) if shot.before else _what_is_new(approval, candidate)


def _what_is_new(approval: Approval, candidate: Candidate) -> tuple[Kind, str]:
    made = candidate.provenance
    known = [
        key
        for key, goldens in approval.goldens.items()
        if any(golden.provenance.virtual == made.virtual for golden in goldens)
    ]
    if not known:
        return "first", ""
    if made.key._replace(variant="") in (key._replace(variant="") for key in known):
        return "options", some([*made.options, *made.inputs]) or _("none")
    return (
        ("request", "") if made.prompt in (key.prompt for key in known) else ("prompt", made.prompt)
    )


def _what_changed(approval: Approval, shot: Shot) -> tuple[Kind, str]:
    candidate, made = shot.candidate, shot.candidate.provenance
    if _is_stale(approval, shot):
        return "model", ""
    same = [one for one in approval.images if one.provenance.key == made.key]
    chips = dict.fromkeys(one.provenance.chip for one in same if one.picture.changed)
    # Drift against another chip's picture hides whether this one changed.
    steady = [one for one in same if not one.picture.changed and one.record.verdict == "match"]
    if len(chips) > 1 and not steady and candidate.picture.changed:
        return "all", ""
    if system_change(shot):
        return "firmware", made.chip
    if candidate.picture.changed:
        return "chip", some(chips)
    return ("unpinned", "") if candidate.record.why_loose else ("untraced", "")


def system_change(shot: Shot) -> tuple[str, str] | None:
    """The chip's firmware or adapter before and after, by its own golden or else by history."""
    now, trend = shot.candidate.provenance, shot.candidate.summary.trend
    if shot.before and (then := shot.before.provenance).chip == now.chip:
        pairs = [(then.firmware, now.firmware), (then.runtime_version, now.runtime_version)]
    else:
        changes = trend.changes if trend else []
        pairs = [(each.before, each.after) for each in changes if each.chip == now.chip]
    return next(((old, new) for old, new in pairs if old and new and old != new), None)
