"""What a run did not hold of its profile, so that a part is never reported as the whole."""

from __future__ import annotations

from collections.abc import Container

import pytest

from farm.plugin.arguments import path_of
from farm.plugin.cells import PROFILE_CELLS, SELECTION
from farm.results.summary import CellRecord, PlannedCell
from farm.run.selection import Cell

# These choose tests during collection, so nobody sees what they drop.
_NARROWING = ("lf", "ignore", "ignore_glob")
# Projects that an older `farm init` wrote have no test for these checks.
_NOT_IN_EVERY_PROJECT = {"request", "cancel", "trace"}


class LeftOut:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.files: list[CellRecord] = []
        """A record for each file that failed or was skipped as a whole."""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        cell = Cell(report.nodeid, None, report.nodeid)
        if report.failed:
            said = report.longreprtext.strip().rpartition("\n")[2].removeprefix("E").strip()
            self.files.append(cell.record("failed", "test-error", f"not collected: {said}"))
        elif report.skipped and isinstance(report.longrepr, tuple):
            self.files.append(cell.record("skipped", message=report.longrepr[2]))

    def cells(self, selected: Container[str]) -> list[PlannedCell]:
        """Tests that were never collected get one stand-in for each check and chip."""
        selection, whole = self._config.stash[SELECTION], self._config.stash[PROFILE_CELLS]
        collected = {cell.check for cell in whole}
        collected |= _NOT_IN_EVERY_PROJECT
        unseen: dict[str, str | None] = {
            f"({check})": check for check in selection.profile.checks if check not in collected
        }
        if not unseen and self._collected_in_part():
            unseen = {"(other tests)": None}
        return [cell.planned() for cell in whole if cell.test not in selected] + [
            PlannedCell(test=name, chip=chip, row=name, check=check)
            for name, check in unseen.items()
            for chip in selection.matrix.chips
        ]

    def _collected_in_part(self) -> bool:
        config = self._config
        if self.files or any(config.getoption(name, None) for name in _NARROWING):
            return True
        if config.args_source == config.ArgsSource.TESTPATHS:
            return False
        named = [path_of(config, arg).resolve() for arg in config.args]
        usual = [config.rootpath / path for path in config.getini("testpaths") or ["suites"]]
        return not all(any(map(path.resolve().is_relative_to, named)) for path in usual)
