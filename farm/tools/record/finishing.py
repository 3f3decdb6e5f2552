"""Completes a recording, and proves it by playing it from a restart, as a run would."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain

from farm.android import files
from farm.android.files import RemoteFile
from farm.android.sync import DeniedFile
from farm.clock import Deadline
from farm.drivers.ui import UiDriver
from farm.drivers.ui.album import is_image
from farm.drivers.ui.plan import plan
from farm.drivers.ui.select import find
from farm.errors import InputError
from farm.images.decode import BadImage, decode
from farm.language import _
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.matrix.placeholders import placeholders
from farm.matrix.ui import Step, UiSettings
from farm.matrix.values import Size
from farm.tools.record.recording import optional, target_of
from farm.tools.record.session import RecordingSession

_USUAL_FOLDERS = ("Pictures", "Download", "DCIM")
_SAVING_SECONDS = 5
_MOST_BACKS = 3


@dataclass(frozen=True)
class RecordedTier:
    label: str
    """What the app calls it, or "" if the app has only one."""
    size: Size
    counts: list[int]
    image: bytes


@dataclass(frozen=True)
class Recorded:
    ui: UiSettings
    tiers: list[RecordedTier]
    count: int


def finish(session: RecordingSession) -> Recorded:
    recording = session.recording
    if "prompt" not in recording.parts:
        raise InputError(_("Mark the prompt's field first."))
    session.announce(_("Looking for the image"))
    folder, size = _saved_image(session)
    last = recording.generate[-1]
    last.end(session.look(), ())
    wait, last.wait = last.wait, None  # With no step after it, the driver waits for the file.
    generate = recording.generate_steps()
    once, backs = _way_back(session, generate)
    generate += [wait, *backs] if wait and backs else backs
    opening = _way_from_a_restart(session, generate[:1])

    def from_anywhere(steps: Sequence[Step]) -> tuple[Step, ...]:
        first = [optional(step) for step in steps[:once] if step.tap]
        return (*opening, *first, *steps[once:]) if steps else ()

    stops = recording.stops_steps()
    if stops:
        session.play(stops, "steps")
        stops += _way_back(session, generate)[1]
    known = dict(session.matrix.app.ui or UiSettings()) | {"labels": {}, "images": folder}
    known |= {
        "download": tuple(recording.download_steps()),
        "progress": recording.progress or known["progress"],
    }
    ui = UiSettings(**known | {"generate": from_anywhere(generate), "steps": from_anywhere(stops)})
    try:
        tiers = _prove(session, ui, size)
        if not tiers:  # In a chat, the first reply stays on the screen.
            ui = ui.model_copy(
                update={"generate": _newest(ui.generate, recording.generate[recording.start].step)}
            )
            tiers = _prove(session, ui, size)
    finally:
        session.restart()
    if not tiers:
        raise InputError(
            _("Two different requests gave the same image. Check the marked controls.")
        )
    return Recorded(ui, tiers, recording.count)


def _saved_image(session: RecordingSession) -> tuple[str, Size]:
    for _poll in Deadline(_SAVING_SECONDS).polls(0.5):
        for file in _new_images(session):
            with suppress(BadImage):
                height, width = decode(session.phone.read(file.path)).shape[:2]
                # A folder that is named for the day is another one tomorrow.
                return re.sub(r"(/[\d_-]+)+$", "", posixpath.dirname(file.path)), Size(
                    width, height
                )
    fix = _("Click through the app until it has saved the image to the phone's shared storage.")
    raise InputError(_("No new image is on the phone."), fix)


def _new_images(session: RecordingSession) -> Iterator[RemoteFile]:
    """The likely folders first, and in each the largest: an app may write a thumbnail too."""
    own = [f"Android/{kind}/{session.build.package}" for kind in ("data", "media")]
    others = [name for name in files.scan(session.phone, "/sdcard")[0] if name != "Android"]
    for name in dict.fromkeys([*_USUAL_FOLDERS, *own, *others]):
        with suppress(DeniedFile):
            found = files.list_files(session.phone, f"/sdcard/{name}")
            new = [f for f in found if f.mtime >= session.began and is_image(f.path, "/sdcard")]
            new = [f for f in new if not re.search(r"/(Screenshots|Camera|cache)/", f.path)]
            yield from sorted(new, key=lambda file: -file.bytes)


def _way_back(session: RecordingSession, steps: Sequence[Step]) -> tuple[int, list[Step]]:
    """How many of the first steps only a first image needs, and the way to the one after them."""
    first_value = next(i for i, step in enumerate(steps) if placeholders(step.texts))
    filled = [each.step for each in plan("", steps[: first_value + 1], session.values)]
    for backs in range(_MOST_BACKS + 1):
        pages = list(chain([session.screen.look()], session.screen.sweep()))
        for index, step in enumerate(filled):
            if not step.wait and any(find(target_of(step), nodes) for nodes in pages):
                return index, [Step(back=True)] * backs
        session.play([Step(back=True)])
    raise InputError(_("Click back to the screen where an image begins, then save again."))


def _way_from_a_restart(session: RecordingSession, first: Sequence[Step]) -> list[Step]:
    """The taps of `download` that each start of the app needs, such as opening the model."""
    session.restart()
    goal, taken = target_of(plan("", first, session.values)[0].step), []
    taps = [action.step for action in session.recording.download if action.step.tap]
    for nodes in session.screen.looks(Deadline(session.matrix.deadlines.launch)):
        if find(goal, nodes):
            break
        if tap := next((step for step in taps if find(step.tap, nodes)), None):
            session.play([tap])
            taps.remove(tap)
            taken.append(optional(tap))
        elif any(find(goal, page) for page in session.screen.sweep()):
            break
    return taken


def _prove(session: RecordingSession, ui: UiSettings, size: Size) -> list[RecordedTier]:
    """Draws with each tier. Nothing, if a second request gets the first one's image."""
    matrix, recording, asked = session.matrix, session.recording, session.request
    count = recording.count or asked.steps
    tiers = {
        label: Tier(name=label, size=size, steps=(count,), default_steps=count)
        for label in recording.tiers or [""]
    }
    app = matrix.app.model_copy(update={"driver": "ui", "ui": ui})
    model = matrix.model.model_copy(update={"tiers": tiers})
    context = session.context(matrix.model_copy(update={"app": app, "model": model}))
    session.stop_app()
    found = []
    with closing(UiDriver(context, session.announce)) as driver:
        driver.download()
        for label, tier in tiers.items():
            counts = driver.list_steps(tier) if recording.counts else []
            steps = count if count in counts else max(counts, default=count)
            request = ImageRequest(asked.prompt, asked.seed, tier, steps)
            height, width = decode(image := driver.generate(request)).shape[:2]
            found.append(RecordedTier(label, Size(width, height), counts, image))
        request = replace(request, tier=tier.model_copy(update={"size": found[-1].size}))
        if "seed" in recording.parts:
            other = driver.generate(replace(request, seed=request.seed + 1))
        else:
            other = driver.generate(replace(request, prompt=f"{request.prompt}, at night"))
    return [] if other in (tier.image for tier in found) else found


def _newest(steps: Sequence[Step], start: Step) -> tuple[Step, ...]:
    def last(step: Step) -> Step:
        if step.verb not in ("wait", "tap", "long_press"):
            return step
        target = tuple(each.model_copy(update={"nth": -1}) for each in step.given[step.verb])
        return step.model_copy(update={step.verb: target})

    after = max(index for index, step in enumerate(steps) if step == start) + 1
    return (*steps[:after], *map(last, steps[after:]))
