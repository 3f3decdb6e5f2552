"""From cells to the scheduler's jobs: which need a phone, what they leave, how long they take."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from farm.app.config import BuildUnderTest
from farm.drivers.sent import repeats_on_each_build, shown_on_each_build
from farm.history.store import Durations
from farm.matrix.cells import image_requests, main_request
from farm.matrix.model import Tier
from farm.model import layout
from farm.pool.jobs import COLD, DOWNLOADED, INSTALLED, OPENED, Costs, Job
from farm.run import proof_memory
from farm.run.forecast import Forecast
from farm.run.selection import Cell, Selection

# Until the matrix or history has its own figures. The suites' `minutes` assume the last two.
_INSTALL_SECONDS, _DOWNLOAD_SECONDS, _IMAGE_SECONDS, _COMPILE_SECONDS = 30, 420, 90, 990
_FIRST_TO_DRAW = ("images", "upgrade", "interruption")
_WHOLE_MODEL = ("upgrade", "interruption", "fallback")


def rule_out(cell: Cell, reusing: Collection[str], subject: BuildUnderTest) -> Cell:
    if cell.ruled_out:
        return cell
    if cell.chip in reusing and (cell.needs != DOWNLOADED or cell.spoils or cell.check == "cache"):
        return replace(cell, ruled_out="the download is reused, and this test needs a fresh one")
    if cell.older is not None:
        older, build = subject.older[cell.older], subject.build
        if older.version_code > build.version_code or older.sha256 == build.sha256:
            reason = f"build {older.version_code} is not older than the one under test"
            return replace(cell, ruled_out=reason)
    return cell


class Workload:
    """A run's jobs. The matrix's `times` come first, then history, then guesses."""

    def __init__(
        self,
        selection: Selection,
        subject: BuildUnderTest,
        cells: Sequence[Cell],
        durations: Durations,
    ) -> None:
        matrix, times = selection.matrix, selection.matrix.times
        self._selection, self._matrix = selection, matrix
        self._cells = [cell for cell in cells if cell.chip and not cell.ruled_out]
        self._reusing = selection.reusing_chips(subject.build.version_code)
        self._shown = proof_memory.shown_tiers(matrix)
        self.forecast = Forecast(matrix, selection.profile, subject.build, subject.lock)
        install = times.install or durations.states.get("install", _INSTALL_SECONDS)
        download = times.download or durations.states.get("download", _DOWNLOAD_SECONDS)
        self._image = times.image or _IMAGE_SECONDS
        self._compile = times.cold_compile or _COMPILE_SECONDS
        first_image = times.image or _IMAGE_SECONDS * download / _DOWNLOAD_SECONDS
        self.costs = Costs(install, download, upgrade=2 * install + download + first_image)
        self.recorded = {} if times.image or times.cold_compile else durations.cells
        self.compiling = self._compiling_cells()
        """Those that compile a tier's graphs on the phone."""

    def jobs(self) -> list[Job]:
        recorded, jobs = self.recorded, []
        # A new chip is best guessed from the same test on another.
        rows = {cell.row: recorded[cell.test] for cell in self._cells if cell.test in recorded}
        for cell in self._cells:
            leaves = OPENED if cell.needs == INSTALLED else cell.needs
            seconds = recorded.get(cell.test, rows.get(cell.row, self._guess(cell)))
            chip, state = cell.chip or "", "" if cell.spoils else leaves
            jobs.append(Job(cell.test, chip, cell.needs, state, seconds, cell.headline))
        return jobs

    def counts_to_draw(self, cell: Cell) -> list[int]:
        """The step counts that only this cell's images can prove."""
        if not (cell.shared and cell.check == "steps" and cell.tier):
            return []
        tier, chosen = self._matrix.model.tiers[cell.tier], self._selection.steps
        requests = image_requests(self._matrix, self._selection.profile)
        drawn = {*chosen, *(request.steps for request in requests if request.tier == tier)}
        counts = [count for count in tier.steps if count in (chosen or tier.steps)]
        return [n for n in counts if n not in drawn and self.forecast.why_drawn(tier, n)]

    def _guess(self, cell: Cell) -> float:
        seconds = cell.seconds * self._image / _IMAGE_SECONDS
        tier = self._matrix.model.tiers.get(cell.tier or "")
        if cell.needs == COLD:
            seconds = max(0, cell.seconds - _COMPILE_SECONDS) * self._image / _IMAGE_SECONDS
        elif tier and cell.steps:
            seconds *= cell.steps / tier.default_steps
        elif tier and cell.shared and cell.check == "steps":
            seconds = self._image * sum(self.counts_to_draw(cell)) / tier.default_steps
        elif tier and cell.shared and cell.check == "request":
            seconds = self._image * self._request_images(tier)
        elif not tier and cell.check in _WHOLE_MODEL:
            seconds += self._image * self._images_of_every_count()
        if cell.test in self.compiling:
            seconds += self._compile
        if cell.spoils and cell.needs == INSTALLED:
            seconds += self.costs.download
        return seconds

    def _images_of_every_count(self) -> float:
        """Where no file proves a count, in images at the default step count."""
        counts = ((tier, count) for tier in self._selection.tiers for count in tier.steps)
        return sum(n / tier.default_steps for tier, n in counts if self.forecast.why_drawn(tier, n))

    def _request_images(self, tier: Tier) -> float:
        """In images at the default step count."""
        first = tier == self._selection.tiers[0]
        lowest = min(tier.steps) / tier.default_steps
        if tier.name in self._shown:
            main = main_request(self._matrix, tier)
            images = len(shown_on_each_build(main, first)) + repeats_on_each_build(main, first)
            return lowest * images
        return 1 + lowest * 3

    def _compiling_cells(self) -> set[str]:
        """With no published graphs, each tier's first image on a new install compiles."""
        first_tier = self._selection.tiers[0].name
        found: dict[object, str] = {}
        for cell in self._cells:
            chip = self._matrix.chips[cell.chip or ""]
            published = chip.published_cache and layout.compiled_pattern(self._matrix, chip)
            if cell.needs == COLD:
                found[cell.test] = cell.test
            elif cell.check in _FIRST_TO_DRAW and not published and chip.id not in self._reusing:
                found.setdefault((chip.id, cell.needs, cell.tier or first_tier), cell.test)
        return set(found.values())
