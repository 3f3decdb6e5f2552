"""The review page, served or saved, and what it says beside each change."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files

from PIL import Image

from farm.goldens.approval import Approval
from farm.goldens.golden import Golden, Key, key_of
from farm.language import _
from farm.matrix.cells import image_requests
from farm.report import pages
from farm.tools.review.changes import ChangeGroup, system_change
from farm.words import some

_FOLDER = files("farm.tools.review")
_SAVED_SIDE = 768


def pictures(groups: Sequence[ChangeGroup]) -> dict[str, Golden]:
    """Those that the page can show, by their hashes."""
    shown = (
        one for g in groups for shot in g.shots for one in (shot.before, shot.candidate.golden)
    )
    return {one.provenance.sha256: one for one in shown if one and not one.problem}


def render(approval: Approval, groups: Sequence[ChangeGroup], command: str = "") -> str:
    """With `command`, the page is a file: it holds its pictures, and cannot save by itself."""
    source: Callable[[Golden], str] = _inline if command else lambda one: one.provenance.sha256
    data = {"command": command, "pictures": {k: source(v) for k, v in pictures(groups).items()}}
    return pages.render(
        "review",
        (_FOLDER / "review.html").read_text("utf-8"),
        styles=[pages.part("base.css"), (_FOLDER / "review.css").read_text("utf-8")],
        scripts=[pages.part("dom.js"), (_FOLDER / "review.js").read_text("utf-8")],
        data=data,
        summary=approval.images[0].summary,
        groups=groups,
        saved=bool(command),
        beside=beside,
        still_to_come=lambda group: list(still_to_come(approval, group)),
    )


def _inline(golden: Golden) -> str:
    picture, file = Image.fromarray(golden.read()[1]), io.BytesIO()
    picture.thumbnail((_SAVED_SIDE, _SAVED_SIDE))
    picture.save(file, "JPEG", quality=90, subsampling=0)
    golden.forget_pixels()
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def beside(group: ChangeGroup) -> list[tuple[str, str, str]]:
    """The build, the model and the firmware: a name, and its values before and after."""
    now = group.shots[0].candidate.provenance
    before = [shot.before.provenance for shot in group.shots if shot.before]
    rows = [
        (_("Build"), some(str(made.version_code) for made in before), str(now.version_code)),
        (_("Model"), some(made.model[:12] for made in before if made.model), now.model[:12]),
    ]
    systems = {s.candidate.provenance.chip: c for s in group.shots if (c := system_change(s))}
    for chip, (old, new) in systems.items():
        rows.append((_("Firmware or adapter on {chip}").format(chip=chip), old, new))
    if before and not systems:
        rows.append((_("Firmware"), "", _("no change on record")))
    return [row for row in rows if row[2]]


def still_to_come(approval: Approval, group: ChangeGroup) -> Iterator[tuple[str, list[Key]]]:
    """What this run did not draw, and will need a look too. Each sentence has its requests."""
    matrix, summary = approval.matrix, group.shots[0].candidate.summary
    seen = {image.provenance.key for image in approval.images}
    for name, profile in matrix.profiles.items():
        keys = [key_of(request) for request in image_requests(matrix, profile)]
        if others := [key for key in keys if key not in seen and _follows(approval, group, key)]:
            text = _("The `{profile}` profile has requests that will need a look too: {count}.")
            yield text.format(profile=name, count=len(others)), others
            seen.update(others)
    for sentence in _tensors_to_come(approval, group):
        yield sentence, []
    drew = {image.provenance.chip for image in approval.images}
    absent = some(chip for chip in summary.chips if chip not in drew)
    if absent and matrix.pin_goldens and group.kind not in ("firmware", "outlier", "untraced"):
        yield _("Not in this run, so they will need a look too: {chips}.").format(chips=absent), []


def _tensors_to_come(approval: Approval, group: ChangeGroup) -> Iterator[str]:
    matrix = approval.matrix
    tracing = some(name for name, each in matrix.profiles.items() if "trace" in each.checks)
    stored = (one for goldens in approval.goldens.values() for one in goldens if one.trace)
    new_picture = group.kind in ("model", "all", "firmware", "chip", "options")
    if tracing and new_picture and any(stored) and not any(s.candidate.trace for s in group.shots):
        text = _("This run took no tensors, so the `{profile}` profile may ask about them once.")
        yield text.format(profile=tracing)
    if matrix.trace.reference and any(shot.candidate.picture.diverged for shot in group.shots):
        yield _("The matrix names its own `trace.reference`: record that again too.")


def _follows(approval: Approval, group: ChangeGroup, key: Key) -> bool:
    """Whether the same change reaches a request that the run did not make."""
    if not approval.goldens[key]:
        same_prompt = any(key.prompt == own.prompt for own in group.requests)
        return group.kind in ("first", "request") or (
            group.kind in ("prompt", "options") and same_prompt
        )
    if group.kind in ("firmware", "unpinned"):
        return approval.matrix.pin_goldens or any(s.candidate.picture.changed for s in group.shots)
    changed = group.kind in ("all", "chip", "outlier") and key.tier in (
        k.tier for k in group.requests
    )
    return changed or group.kind == "model"
