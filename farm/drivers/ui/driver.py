"""The driver's methods, each as one of the matrix's lists of steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from farm.android.props import identify
from farm.clock import Deadline
from farm.drivers import app_files, methods, tables
from farm.drivers.base import DriverContext
from farm.drivers.cancel import Cancellation
from farm.drivers.template import (
    Values,
    image_values,
    refuse_unsent,
    refuse_unsent_tier,
    source_values,
    tier_values,
)
from farm.drivers.ui.album import Album
from farm.drivers.ui.custom import load_step
from farm.drivers.ui.gallery import Gallery
from farm.drivers.ui.generation import Generation
from farm.drivers.ui.plan import plan, used_values
from farm.drivers.ui.player import Player
from farm.drivers.ui.progress import ProgressReading
from farm.drivers.ui.screen import Screen
from farm.drivers.ui.seeker import NOT_ON_SCREEN
from farm.drivers.ui.windows import TouchLost, covered
from farm.errors import AppFailure, FarmFault, InputError, PhoneLost, Unsupported
from farm.facts import Asset, Remark, Waited
from farm.matrix.cells import ImageRequest
from farm.matrix.chips import platform_of
from farm.matrix.load import locate
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix
from farm.matrix.section import suggest
from farm.matrix.ui import LISTS, UiSettings, every_step, step_texts
from farm.model.lock import read_lock

T = TypeVar("T")


class UiDriver:
    needs_screen = True

    def __init__(
        self, context: DriverContext, announce: Callable[[str], None] = lambda _: None
    ) -> None:
        self._context, self._matrix, self._announce = context, context.matrix, announce
        self._deadlines = context.matrix.deadlines
        self._ui = checked_settings(context.matrix)
        self._screen = Screen(context, self._ui)
        self._gallery = Gallery(context.phone)
        self._cancel = Cancellation()
        self.present_step = ""
        """The farm names it if its own deadline passes."""

    def why_not(self, method: str) -> str:
        return methods.why_not(self._matrix, method)

    def download(self) -> None:
        def play() -> None:
            player = self._open("download", self._deadlines.download, self._download_bytes())
            player.play(plan("download", self._ui.download, {}))

        self._again_if_disturbed(play)

    def check_request(self, request: ImageRequest) -> None:
        if not (self._ui.generate and self._ui.images):
            raise Unsupported("the matrix has no app.ui.generate and app.ui.images")
        used = used_values(self._ui.generate, self._image_values(request))
        refuse_unsent(self._matrix, "app.ui.generate", used, request)

    def generate(self, request: ImageRequest) -> bytes:
        self._cancel, self._gallery = Cancellation(), Gallery(self._context.phone)
        self.check_request(request)
        steps = plan("generate", self._ui.generate, self._image_values(request))

        def play() -> bytes:
            album = Album(self._context.phone, self._ui.images)
            player = self._open("generate", self._deadlines.generate)
            player.on_input = lambda name: self._gallery.add(name, request.inputs[name])
            work = Generation(self._screen, player, album, request.tier.size, self._cancel)
            image = work.run(steps, plan("cancel", self._ui.cancel, {}), self._deadlines.launch)
            if work.seconds:
                self._context.emit(Waited(work.seconds))
            return image

        try:
            return self._again_if_disturbed(play)
        finally:
            with suppress(PhoneLost):  # It must not hide the generation's own failure.
                self._gallery.clear()

    def cancel(self) -> None:
        """Only one thread may use the screen, so `generate` plays the steps."""
        methods.require(self._matrix, "cancel")
        self._cancel.ask()

    def list_steps(self, tier: Tier) -> list[int]:
        return self._play(
            "steps", self._tier_values(tier), self._deadlines.launch, tier.steps
        ).stops

    def read_notice(self) -> str:
        return self._play("notice", {}, self._deadlines.launch).text

    def list_assets(self) -> list[Asset]:
        locked = app_files.locked_assets(self._matrix)
        player = self._play("assets", {}, self._deadlines.download)
        rows = tables.find_rows(player.pattern, player.pages, tables.file_names(locked))
        return tables.listed_assets(rows, locked)

    def self_check(self, tier: Tier) -> dict[str, bool]:
        methods.require(self._matrix, "self_check")
        used = used_values(self._ui.self_check, {})
        refuse_unsent_tier(self._matrix, "app.ui.self_check", used, tier)
        player = self._play("self_check", self._tier_values(tier), self._deadlines.generate)
        return tables.graph_results(tables.find_rows(player.pattern, player.pages))

    def set_sources(self, urls: Sequence[str]) -> None:
        methods.require(self._matrix, "set_sources")
        values = source_values("app.ui.sources", step_texts(self._ui.sources), urls)
        self._play("sources", values | {"urls": ",".join(urls)}, self._deadlines.launch)

    def clear_cache(self) -> None:
        if self._matrix.app.compiled_dir and not self._ui.clear_cache:
            app_files.clear_compiled(self._context.phone, self._matrix, self._context.package)
        else:
            self._play("clear_cache", {}, self._deadlines.launch)

    def close(self) -> None:
        self._screen.automator.close()
        with suppress(FarmFault):
            self._gallery.clear()

    def _play(
        self, name: str, values: Values, seconds: float, counts: Sequence[int] = ()
    ) -> Player:
        if not (steps := getattr(self._ui, name)):
            raise Unsupported(f"the matrix has no app.ui.{name}")

        def play() -> Player:
            player = self._open(name, seconds)
            player.counts_to_try = counts
            player.play(plan(name, steps, values))
            return player

        return self._again_if_disturbed(play)

    def _again_if_disturbed(self, play: Callable[[], T]) -> T:
        """A list that lost a touch may have stopped anywhere, so it may not find its start."""
        try:
            return play()
        except TouchLost as lost:
            reason = str(lost)
        self._context.emit(Remark(f"{reason}, so the farm played the steps again"))
        try:
            return play()
        except TouchLost as lost:
            raise covered(f"{lost}, twice") from None
        except AppFailure as error:
            if error.cause != NOT_ON_SCREEN:
                raise
            raise covered(f"{reason}. Then: {error.message}") from None

    def _open(self, name: str, seconds: float, whole: int = 0) -> Player:
        def report(reading: ProgressReading) -> None:
            self._cancel.progress = progress = reading.event(whole)
            self._context.emit(progress)

        def announce(step: str) -> None:
            self.present_step = step
            self._announce(step)

        screen, deadline, self.present_step = self._screen, Deadline(seconds), ""
        screen.keep_showing = tuple(each for step in getattr(self._ui, name) for each in step.read)
        screen.on_progress = report
        screen.open()
        late = "download-timeout" if name == "download" else "timeout"
        # Half, so that a missing button is reported as such before the farm's own deadline.
        return Player(screen, deadline, self._deadlines.launch / 2, late, announce)

    def _image_values(self, request: ImageRequest) -> Values:
        values = image_values(self._matrix, request, self._gallery.name)
        return values | self._tier_values(request.tier)

    def _tier_values(self, tier: Tier) -> dict[str, str]:
        values = {name: str(value) for name, value in tier_values(tier).items()}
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


def checked_settings(matrix: Matrix) -> UiSettings:
    ui = matrix.app.ui
    if ui is None:
        raise InputError(f"{locate(matrix, 'app')}: there is no app.ui", "Add it: see docs/ui.md.")
    tiers = matrix.model.tiers.values()
    known = dict.fromkeys(str(v) for tier in tiers for v in (tier.name, tier.size, tier.precision))
    for key in ui.labels:
        if key not in known:
            place = locate(matrix, f"app.ui.labels.{key}")
            raise InputError(f"{place}: no tier, size or precision is {key!r}", suggest(key, known))
    for step in every_step([step for name in LISTS for step in getattr(ui, name)]):
        if step.call:
            load_step(matrix, step.call)
    return ui
