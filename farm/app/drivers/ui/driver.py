"""The driver's methods, each as one of the matrix's lists of steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from farm.android.props import identify
from farm.app.drivers.base import DriverContext
from farm.app.drivers.ui.album import Album
from farm.app.drivers.ui.player import Player
from farm.app.drivers.ui.screen import Screen
from farm.app.drivers.ui.select import not_found
from farm.clock import Deadline
from farm.errors import AppFailure, InputError, Unsupported
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.chips import platform_of
from farm.matrix.load import locate
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix
from farm.matrix.section import suggest
from farm.matrix.ui import TIER_PLACEHOLDERS, UiSettings
from farm.model.lock import read_lock

# A new file that has not changed for this long is all that the app is going to write.
_WRITE_SECONDS = 5


class UiDriver:
    def __init__(
        self, context: DriverContext, announce: Callable[[str], None] = lambda _: None
    ) -> None:
        self._context, self._announce = context, announce
        self._deadlines = context.matrix.deadlines
        self._ui = _checked(context.matrix)
        self._screen = Screen(context, self._ui)

    def download(self) -> None:
        self._play("download", {}, Deadline(self._deadlines.download), self._download_bytes())

    def generate(self, request: ImageRequest) -> bytes:
        if not (self._ui.generate and self._ui.images):
            raise Unsupported("the matrix has no app.ui.generate and app.ui.images")
        self._refuse_what_cannot_be_entered(request)
        values = {"prompt": request.prompt, "seed": str(request.seed), "steps": str(request.steps)}
        album = Album(self._context.phone, self._ui.images)
        deadline = Deadline(self._deadlines.generate)
        self._play("generate", values | self._tier_values(request.tier), deadline)
        self._announce(f"take the new image from {self._ui.images}")
        saved = Deadline(self._deadlines.launch) if self._waits_for_the_image() else deadline
        return self._take(album, request, saved)

    def list_steps(self, tier: Tier) -> list[int]:
        return self._ask("steps", self._tier_values(tier)).stops

    def read_notice(self) -> str:
        return self._ask("notice", {}).text

    def close(self) -> None:
        self._screen.automator.close()

    def _ask(self, name: str, values: Mapping[str, str]) -> Player:
        if not getattr(self._ui, name):
            raise Unsupported(f"the matrix has no app.ui.{name}")
        return self._play(name, values, Deadline(self._deadlines.launch))

    def _play(
        self, name: str, values: Mapping[str, str], deadline: Deadline, whole: int = 0
    ) -> Player:
        screen, steps = self._screen, getattr(self._ui, name)
        screen.spared = tuple(selector for step in steps for selector in step.read)
        screen.on_progress = lambda reading: self._context.emit(reading.event(whole))
        screen.open()
        late = "download-timeout" if name == "download" else "timeout"
        # Half, so that a missing button is reported as such before the farm's own deadline.
        player = Player(screen, deadline, self._deadlines.launch / 2, late)
        player.play(name, steps, values, self._announce)
        return player

    def _take(self, album: Album, request: ImageRequest, deadline: Deadline) -> bytes:
        arrivals, quiet = album.arrivals, Deadline(_WRITE_SECONDS)
        for _ in self._screen.looks(deadline):
            if data := album.new_image(request.tier.size):
                return data
            if album.arrivals != arrivals or self._screen.working:
                arrivals, quiet = album.arrivals, Deadline(_WRITE_SECONDS)
            elif arrivals and quiet.expired:
                return album.largest_arrival()  # for the image check to say what is wrong with it
        raise AppFailure(
            f"no new image came to {self._ui.images} in {deadline.seconds:g} s. "
            + not_found((), self._screen.nodes),
            "Check app.ui.images, and that the steps save the image.",
            cause="generate-failed",
        )

    def _waits_for_the_image(self) -> bool:
        """Whether the steps see the work out, or end with the tap that starts it."""
        verbs = (step.verb for step in reversed(self._ui.generate))
        return next((v for v in verbs if v not in ("tap", "back")), "") in ("wait", "gone")

    def _refuse_what_cannot_be_entered(self, request: ImageRequest) -> None:
        """Otherwise the app would be blamed for ignoring a value that it was never given."""
        matrix = self._context.matrix
        main = main_request(matrix, next(iter(matrix.model.tiers.values())))
        used = {name for step in self._ui.generate for name in step.placeholders}
        if used.intersection(TIER_PLACEHOLDERS):
            main, used = main_request(matrix, request.tier), used | {"tier"}
        for name in ("tier", "prompt", "seed", "steps"):
            if name not in used and getattr(request, name) != getattr(main, name):
                raise Unsupported(f"app.ui.generate does not use {{{name}}}")

    def _tier_values(self, tier: Tier) -> dict[str, str]:
        values = {name: tier.fill(f"{{{name}}}") for name in TIER_PLACEHOLDERS}
        return {name: self._ui.labels.get(value, value) for name, value in values.items()}

    def _download_bytes(self) -> int:
        """What a percentage is a share of, or 0 if no lock says."""
        path = self._context.matrix.model.lock
        if not (self._ui.progress and path and path.is_file()):
            return 0
        lock = read_lock(self._context.matrix)
        return (
            lock.download_bytes(platform_of(identify(self._context.phone.props()))) if lock else 0
        )


def _checked(matrix: Matrix) -> UiSettings:
    ui = matrix.app.ui
    if ui is None:
        raise InputError(f"{locate(matrix, 'app')}: there is no app.ui", "Add it: see docs/ui.md.")
    tiers = matrix.model.tiers.values()
    known = dict.fromkeys(str(v) for tier in tiers for v in (tier.name, tier.size, tier.precision))
    for key in ui.labels:
        if key not in known:
            place = locate(matrix, f"app.ui.labels.{key}")
            raise InputError(f"{place}: no tier, size or precision is {key!r}", suggest(key, known))
    return ui
