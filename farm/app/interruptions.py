"""What a user does to an app in the middle of an image: cancel it, or leave the app."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace

from farm import clock
from farm.android import activity
from farm.app.attempt import Attempt
from farm.app.driver_handle import DriverHandle
from farm.app.generator import Generator
from farm.app.picture import Picture
from farm.causes import cause_of
from farm.drivers.base import Cancelled
from farm.drivers.cancel import CancelTooLate
from farm.errors import AppFailure, FarmFault, Unsupported, require
from farm.facts import Event, Progress
from farm.matrix.cells import ImageRequest

# An app may finish the step that it is in, and one more, before a cancel reaches it.
_CANCEL_STEPS, _CANCEL_SECONDS = 2, 1.0
_SILENT_SECONDS, _MOST_OF_IT = 5, 0.8
"""An app that shows no more steps went on if it took most of their time, and this long."""
_TRY_SECONDS, _MOST_TRIES = 30, 10
_ALWAYS_LATE = 3
"""After this many late cancels the app is too quick for the check, and no retry would help."""
_AWAY_SECONDS = 10
_HELD_IN_FRONT = (
    "the app left the screen, but Android never freezes or kills an instrumented app: "
    "test that with the ui or http driver"
)
_NO_PROGRESS = "the app reports no steps: see `progress` in the driver's settings or app.log_facts"


class _Canceller:
    """An observer that cancels at a step, and notes how far the app goes after that."""

    def __init__(self, driver: DriverHandle, request: ImageRequest, at_step: int) -> None:
        self._ask, self._request, self._at_step = driver.method("cancel"), request, at_step
        self.asked: float | None = None
        self.step: float | None = None
        """The step at which it asked, or else the last one seen."""
        self.reached = self.went_on = 0.0

    def __call__(self, event: Event | None) -> None:
        if isinstance(event, Progress):
            self.reached = _step(event, self._request)
            if self.asked is None:
                self.step = self.reached
                if self.step >= self._at_step:
                    self._ask()
                    self.asked = clock.now()
        elif self.asked is not None and event is None:
            # Only a tick proves that the app is still at work: an event may have waited.
            self.went_on = clock.now() - self.asked

    @property
    def steps_left(self) -> float:
        return self._request.steps - (self.step or 0)

    def fail_if_in_time(self, what: str) -> None:
        if self.went_on >= _CANCEL_SECONDS and self.steps_left >= _CANCEL_STEPS:
            message = f"cancelled at step {self.step:.0f} of {self._request.steps}, the app {what}"
            raise AppFailure(f"{message} in {self.went_on:.0f} s more", cause="cancel-ignored")


class Interruptions:
    def __init__(self, attempt: Attempt, driver: DriverHandle, generator: Generator) -> None:
        self._attempt, self._driver, self._generator = attempt, driver, generator

    def cancel(self, request: ImageRequest, at_step: int) -> None:
        """A quick app can finish before a cancel arrives, so a short image is asked for again."""
        _check_step(request, at_step)
        deadline, late = clock.Deadline(_TRY_SECONDS), 0
        while late < _MOST_TRIES and not deadline.expired:
            if self._was_cancelled(request, at_step):
                return
            late += 1
        message = "the image was done before the cancel reached the app"
        if late >= _ALWAYS_LATE:
            raise Unsupported(f"{message}, {late} times in a row")
        fix = "Cancel at an earlier step, ask for more steps, or have each step reported at once."
        raise FarmFault(message, fix, cause="too-quick")

    def _was_cancelled(self, request: ImageRequest, at_step: int) -> bool:
        """False if the cancel came too late. An app that ignores it fails."""
        canceller = _Canceller(self._driver, request, at_step)
        try:
            self._generator.generate(request, canceller)
        except Cancelled as cancelled:
            return not isinstance(cancelled, CancelTooLate) and self._stopped(canceller, request)
        if canceller.step is None:
            raise Unsupported(_NO_PROGRESS)
        canceller.fail_if_in_time("made the whole image")
        return False

    def _stopped(self, canceller: _Canceller, request: ImageRequest) -> bool:
        """No image came. But an app may run every step, and only then drop the image."""
        if canceller.reached >= request.steps:
            if canceller.steps_left > _CANCEL_STEPS:
                canceller.fail_if_in_time("ran every step")
            return False
        made = self._attempt.installed.seen.of_tier(request.tier.name)
        rest = canceller.steps_left * min((each.step_seconds for each in made), default=0)
        if canceller.steps_left <= _CANCEL_STEPS or rest < _SILENT_SECONDS:
            return True
        if canceller.went_on < rest * _MOST_OF_IT:
            canceller.went_on += self._next_images_wait(request)
        if canceller.went_on >= rest * _MOST_OF_IT:
            canceller.fail_if_in_time("was busy for as long as all its steps take,")
        return True

    def _next_images_wait(self, cancelled: ImageRequest) -> float:
        """An app may say that it has stopped while its native loop runs on."""
        short = replace(cancelled, steps=min(cancelled.tier.steps))
        # New seeds, since an app may answer a repeated request from a cache.
        first, second = (
            self._generator.generate(replace(short, seed=(short.seed + n) % 2**31)) for n in (1, 2)
        )
        return 0 if first.graphs else first.seconds - second.seconds

    def generate_in_background(
        self, request: ImageRequest, at_step: int | None, seconds: float | None
    ) -> Picture:
        _check_step(request, at_step or 0)
        if not self._attempt.installed.build.activity:
            raise Unsupported("the app has no activity to send to the background")
        if self._attempt.config.matrix.app.driver == "instrument":
            self._attempt.recorder.note(_HELD_IN_FRONT)
        if self._driver.driver_has("needs_screen"):
            at_step, seconds = at_step or 1, seconds or _AWAY_SECONDS
        if not at_step and self._driver.loaded_tier != request.tier.name:
            self._generator.generate(request)  # an app starts in front
        return self._generate_away(request, at_step or 0, seconds or float("inf"))

    def _generate_away(self, request: ImageRequest, at_step: int, seconds: float) -> Picture:
        build = self._attempt.installed.build
        away: clock.Deadline | None = None

        def leave() -> None:
            nonlocal away
            stack.enter_context(self._driver.in_background())
            away = clock.Deadline(seconds)

        def come_back() -> None:
            nonlocal away
            activity.start(self._attempt.phone, build.package, build.activity or "")
            stack.close()
            away = clock.Deadline(float("inf"))

        def observe(event: Event | None) -> None:
            if away is None and isinstance(event, Progress) and _step(event, request) >= at_step:
                leave()
            elif away and away.expired:
                come_back()

        with ExitStack() as stack:
            try:
                if not at_step:
                    leave()
                picture = self._generator.generate(request, observe)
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
