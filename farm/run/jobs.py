"""From cells to the scheduler's jobs: which need a phone, what they leave, how long they take."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from farm.app.config import BuildUnderTest
from farm.history.store import Durations
from farm.pool.jobs import DOWNLOADED, INSTALLED, OPENED, Costs, Job
from farm.run.selection import Cell, Selection

# Until history has its own figures.
_INSTALL_SECONDS, _DOWNLOAD_SECONDS, _IMAGE_SECONDS = 30, 420, 90


def reusing_chips(selection: Selection, subject: BuildUnderTest) -> set[str]:
    """The chips that update in place. The turn depends on no state, so all shards agree on it."""
    chips, profile = selection.matrix.chips, selection.profile
    if selection.reuse:
        return set(chips)
    if profile.fresh == "all":
        return set()
    # A chip that may be absent must not take the only fresh install.
    ring = [id for id, chip in chips.items() if chip.status == "required"] or list(chips)
    turn = subject.build.version_code if profile.turn is None else profile.turn
    return set(chips) - {ring[turn % len(ring)]}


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


def costs_from(durations: Durations) -> Costs:
    install = durations.states.get("install", _INSTALL_SECONDS)
    download = durations.states.get("download", _DOWNLOAD_SECONDS)
    image = _IMAGE_SECONDS * download / _DOWNLOAD_SECONDS
    return Costs(install, download, upgrade=2 * install + download + image)


def jobs_from(cells: Sequence[Cell], durations: Durations) -> list[Job]:
    download, jobs = costs_from(durations).download, []
    # A new chip is best guessed from the same test on another.
    rows = {cell.row: durations.cells[cell.test] for cell in cells if cell.test in durations.cells}
    for cell in cells:
        if cell.chip and not cell.ruled_out:
            leaves = "" if cell.spoils else OPENED if cell.needs == INSTALLED else cell.needs
            guess = cell.seconds + download * (cell.spoils and cell.needs == INSTALLED)
            seconds = durations.cells.get(cell.test, rows.get(cell.row, guess))
            jobs.append(Job(cell.test, cell.chip, cell.needs, leaves, seconds, cell.headline))
    return jobs
