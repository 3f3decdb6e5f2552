"""What a run did not hold of its profile, so that a part is never reported as the whole."""

from __future__ import annotations

from collections.abc import Container

import pytest

from farm.app.config import BuildUnderTest
from farm.plugin.arguments import path_of
from farm.plugin.cells import PROFILE_CELLS, SELECTED, SELECTION
from farm.results.claims import CHECKS_OF, ClaimRecord
from farm.results.summary import CellRecord, PlannedCell
from farm.run.claims import Scope
from farm.run.forecast import Forecast
from farm.run.proof_memory import failed_counts
from farm.run.selection import Cell

# These choose tests during collection, so nobody sees what they drop.
_NARROWING = ("lf", "ignore", "ignore_glob")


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
        """Tests that were never collected get one stand-in for each chip."""
        selection, whole = self._config.stash[SELECTION], self._config.stash[PROFILE_CELLS]
        # The ledger answers for the shared cells, whichever chip does them.
        cells = [cell.planned() for cell in whole if cell.test not in selected and not cell.shared]
        name = "(other tests)"
        for chip in selection.matrix.chips if self.files or self._collected_in_part() else ():
            cells.append(PlannedCell(test=name, chip=chip, row=name, stand_in=True))
        return cells

    def claims(self, subject: BuildUnderTest) -> tuple[list[ClaimRecord], list[str]]:
        """Every claim, marked if the run leaves it out, and what to say before the run."""
        stash, whole = self._config.stash, not self._collected_in_part()
        selection, collected = stash[SELECTION], stash[PROFILE_CELLS]
        tested = {cell.check for cell in collected if cell.shared or cell.check != "steps"}
        untested = CHECKS_OF.keys() - tested if whole else ()
        forecast = Forecast(
            selection.matrix, selection.profile, subject.build, subject.lock, untested
        )
        scope = Scope(
            selection, subject.build.version_code, collected, stash[SELECTED], whole=whole
        )
        rows = [scope.mark(row) for row in forecast.claims()]
        failed = failed_counts(selection.matrix, subject.build.package)
        for row in rows:
            row.failed_before = (row.tier, row.steps) in failed
        return rows, forecast.warnings(rows)

    def _collected_in_part(self) -> bool:
        config = self._config
        if any(config.getoption(name, None) for name in _NARROWING):
            return True
        if config.args_source == config.ArgsSource.TESTPATHS:
            return False
        named = [path_of(config, arg).resolve() for arg in config.args]
        usual = [config.rootpath / path for path in config.getini("testpaths") or ["suites"]]
        return not all(any(map(path.resolve().is_relative_to, named)) for path in usual)
