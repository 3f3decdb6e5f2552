"""One image through the screen: the steps, a cancel if one comes, and the saved file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from farm.clock import Deadline
from farm.drivers.base import Cancelled
from farm.drivers.cancel import Cancellation
from farm.drivers.ui.album import Album
from farm.drivers.ui.describe import not_found
from farm.drivers.ui.plan import Planned
from farm.drivers.ui.player import Player
from farm.drivers.ui.screen import Screen
from farm.drivers.ui.select import find
from farm.errors import AppFailure
from farm.matrix.ui import Step, Target
from farm.matrix.values import Size

T = TypeVar("T")

# A new file that has not changed for this long is all that the app is going to write.
_WRITE_SECONDS = 5
# An app may leave its progress screen a moment before it shows or saves the image.
_LATE_IMAGE_SECONDS = 1
_INSTANT = 0.001
_WAITS = ("wait", "gone")
_PRESSES = ("tap", "long_press")


class _CancelAsked(Exception):
    """Ends a wait, so that the cancel's steps can be played."""


class _ImageDone(Exception):
    """The app made the image while the cancel's steps were playing."""


class Generation:
    def __init__(
        self, screen: Screen, player: Player, album: Album, size: Size, cancel: Cancellation
    ) -> None:
        self._screen, self._player, self._album = screen, player, album
        self._size, self._cancel = size, cancel
        self._cancel_steps: Sequence[Planned] = ()
        self._waits: dict[float, float] = {}
        """How long each wait took, by the time of the touch before it."""
        self._longest_pause = 0.0

    @property
    def seconds(self) -> float:
        """The app's time. A tap waits for its button too, so the steps may have no `wait`."""
        return max(sum(self._waits.values()), self._longest_pause)

    def run(
        self, steps: Sequence[Planned], cancel_steps: Sequence[Planned], saving: float
    ) -> bytes:
        """`saving` is the time that the file may take, once the steps have seen the work end."""
        self._cancel_steps, waited = cancel_steps, _waits_for_the_image(steps)
        for index, planned in enumerate(steps):
            touched = self._screen.touched_at
            if planned.step.verb in _WAITS:
                self._cancellable(_result(steps[index:]), self._player.play, [planned])
                self._end_wait(looks=2 if planned.step.gone else 1)
                continue
            self._player.play([planned])
            if touched and touched not in self._waits and _must_press(planned.step):
                pause = self._player.seeker.waited_until - touched
                self._longest_pause = max(self._longest_pause, pause)
        self._player.announce(f"take the new image from {self._album.folder}")
        if waited:
            image = self._take(Deadline(saving))
            # An app may offer Save at once, and write the file when the picture is done.
            if touched := self._screen.touched_at:
                self._longest_pause = max(self._longest_pause, self._screen.looked_at[0] - touched)
        else:
            image = self._cancellable((), self._take, self._player.deadline)
            self._end_wait(looks=2)
        self._cancel.refuse_if_late()
        return image

    def _end_wait(self, looks: int) -> None:
        """It ends at the last look that saw the app at work, so slow looks are not its time."""
        if touched := self._screen.touched_at:
            self._waits[touched] = max(self._screen.looked_at[-1 - looks] - touched, _INSTANT)

    def _cancellable(self, result: Target, wait: Callable[..., T], *args: object) -> T:
        """`result` is what the screen shows once the image is made, if the steps name it."""

        def interrupt() -> None:
            if self._cancel_steps and self._cancel.asked.is_set():
                raise _CancelAsked

        with suppress(_CancelAsked), self._screen.watching(interrupt):
            return wait(*args)
        with suppress(_ImageDone):
            self._play_cancel(result)
            raise Cancelled
        return wait(*args)

    def _play_cancel(self, result: Target) -> None:
        """An app that ignores the tap may end on the same screen as one that has stopped."""
        steps, self._cancel_steps = self._cancel_steps, ()
        screen, touched, delivered = self._screen, self._screen.touched_at, False
        shown = find(result, screen.nodes)
        if shown and shown.enabled and not find(steps[0].step.tap, screen.nodes):
            raise _ImageDone
        # What shows that the app has stopped cannot also show that it has finished.
        if (shown and shown.enabled) or any(planned.step.wait == result for planned in steps):
            result = ()

        def watch() -> None:
            nonlocal delivered
            if not delivered and screen.touched_at > touched:
                delivered = True
                self._cancel.mark_delivered()
            node, progress = find(result, screen.nodes), screen.progress
            ran_on = self._cancel.in_time and progress and progress.done >= progress.total
            if (node and node.enabled) or ran_on or self._album.has_new_file():
                raise _ImageDone

        with screen.watching(watch):
            self._player.play(steps)
            for _ in screen.looks(Deadline(_LATE_IMAGE_SECONDS)):
                pass

    def _take(self, deadline: Deadline) -> bytes:
        album = self._album
        unusable, quiet = album.unusable, Deadline(_WRITE_SECONDS)
        for _ in self._screen.looks(deadline):
            if data := album.new_image(self._size):
                return data
            if album.unusable != unusable or self._screen.working:
                unusable, quiet = album.unusable, Deadline(_WRITE_SECONDS)
            elif unusable and quiet.expired:
                return album.largest_unusable()  # for the image check to say what is wrong with it
        raise AppFailure(
            f"no new image came to {album.folder} in {deadline.seconds:g} s. "
            + not_found((), self._screen.nodes),
            "Check app.ui.images, and that the steps save the image.",
            cause="generate-failed",
        )


def _must_press(step: Step) -> bool:
    return step.verb in _PRESSES and not step.optional


def _result(steps: Sequence[Planned]) -> Target:
    """The next thing that the steps wait for or tap."""
    targets = (each.step.wait or each.step.tap or each.step.long_press for each in steps)
    return next(filter(None, targets), ())


def _waits_for_the_image(steps: Sequence[Planned]) -> bool:
    """Whether the steps wait for the work to end, or end with the tap that starts it."""
    verbs = (planned.step.verb for planned in reversed(steps))
    return next((verb for verb in verbs if verb not in (*_PRESSES, "back", "if")), "") in _WAITS
