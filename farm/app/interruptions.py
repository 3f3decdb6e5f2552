"""What a user does to an app in the middle of an image: cancel it, or leave the app."""

from __future__ import annotations

from contextlib import ExitStack

from farm import clock
from farm.android import activity
from farm.app.install import Install
from farm.app.picture import Picture
from farm.causes import cause_of
from farm.drivers.base import Cancelled
from farm.drivers.cancel import CancelTooLate
from farm.errors import AppFailure, FarmFault, Unsupported, require
from farm.facts import Event, Progress
from farm.matrix.cells import ImageRequest

# An app may finish the step that it is in, and one more, before a cancel reaches it.
_CANCEL_STEPS, _CANCEL_SECONDS = 2, 1.0
_TRY_SECONDS, _MOST_TRIES = 30, 10
_ALWAYS_LATE = 3
"""After this many late cancels the app is too quick for the check, and no retry would help."""
_AWAY_SECONDS = 10
_NO_PROGRESS = "the app reports no steps: see `progress` in the driver's settings or app.log_facts"


def cancel(install: Install, request: ImageRequest, at_step: int) -> None:
    """A quick app can finish before a cancel arrives, so a short image is asked for again."""
    _check_step(request, at_step)
    deadline, late = clock.Deadline(_TRY_SECONDS), 0
    while late < _MOST_TRIES and not deadline.expired:
        if _was_cancelled(install, request, at_step):
            return
        late += 1
    message = "the image was done before the cancel reached the app"
    if late >= _ALWAYS_LATE:
        raise Unsupported(f"{message}, {late} times in a row")
    fix = "Cancel at an earlier step, ask for more steps, or make the app report each step at once."
    raise FarmFault(message, fix, cause="too-quick")


def _was_cancelled(install: Install, request: ImageRequest, at_step: int) -> bool:
    """False if the cancel came too late. An app that ignores it fails."""
    ask, step, asked, went_on = install.session.method("cancel"), None, None, 0.0

    def observe(event: Event | None) -> None:
        nonlocal step, asked, went_on
        if asked is None and isinstance(event, Progress):
            step = _step(event, request)
            if step >= at_step:
                ask()
                asked = clock.now()
        elif asked is not None and event is None:
            # Only a tick proves that the app is still at work: an event may have waited.
            went_on = clock.now() - asked

    try:
        install.generator.generate(request, observe)
    except Cancelled as cancelled:
        return not isinstance(cancelled, CancelTooLate)
    if step is None:
        raise Unsupported(_NO_PROGRESS)
    if went_on < _CANCEL_SECONDS or request.steps - step < _CANCEL_STEPS:
        return False
    message = f"cancelled at step {step:.0f} of {request.steps}, the app made the whole image"
    raise AppFailure(f"{message} in {went_on:.0f} s more", cause="cancel-ignored")


def generate_in_background(
    install: Install, request: ImageRequest, at_step: int | None, seconds: float | None
) -> Picture:
    _check_step(request, at_step or 0)
    session, build = install.session, install.session.build
    if not build.activity:
        raise Unsupported("the app has no activity to send to the background")
    if session.driver_has("needs_screen"):
        at_step, seconds = at_step or 1, seconds or _AWAY_SECONDS
    if not at_step and session.loaded_tier != request.tier.name:
        install.generator.generate(request)  # an app starts in front
    away: clock.Deadline | None = None

    def leave() -> None:
        nonlocal away
        stack.enter_context(session.in_background())
        away = clock.Deadline(seconds or float("inf"))

    def come_back() -> None:
        nonlocal away
        activity.start(install.phone, build.package, build.activity or "")
        stack.close()
        away = clock.Deadline(float("inf"))

    def observe(event: Event | None) -> None:
        if away is None and isinstance(event, Progress) and _step(event, request) >= (at_step or 0):
            leave()
        elif away and away.expired:
            come_back()

    with ExitStack() as stack:
        try:
            if not at_step:
                leave()
            picture = install.generator.generate(request, observe)
        except AppFailure as error:
            # A freeze is otherwise the farm's fault. Here the test asked for it.
            if away and cause_of(error.cause).waited:
                message = f"in the background, {error.message}"
                raise AppFailure(message, cause="background-hang") from None
            raise
        if away is None:
            raise Unsupported(_NO_PROGRESS)
        come_back()
    return picture


def _check_step(request: ImageRequest, at_step: int) -> None:
    message = f"at_step={at_step} leaves nothing to interrupt in {request.steps} steps"
    require(0 <= at_step < request.steps, "test-error", message, "Name an earlier step.")


def _step(progress: Progress, request: ImageRequest) -> float:
    """Apps count in steps, in per cent, or in steps with a decoder's at the end."""
    return (
        progress.done * request.steps / progress.total
        if progress.total > request.steps + 2
        else progress.done
    )
