"""The controller: it collects as plain pytest does, and owns the results and the exit code."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

import pytest

from farm import clock
from farm.errors import EXIT_NOT_TESTED, FarmFault
from farm.matrix.schema import Check
from farm.plugin import refusals
from farm.plugin.arguments import path_of, usage_errors
from farm.plugin.cells import CELL, OTHER_SHARDS, SELECTION
from farm.plugin.entry import PROJECT
from farm.plugin.fanout import FanOut
from farm.plugin.left_out import LeftOut
from farm.plugin.publish import STATUSES
from farm.project import RESULTS
from farm.report import terminal
from farm.report.write import write_reports
from farm.results.claims import ClaimRecord
from farm.results.folder import claim_results, reserve_room
from farm.results.settle import settle
from farm.results.summary import Summary
from farm.run import blame, proof_memory
from farm.run.build_under_test import read_subject
from farm.run.run import Run
from farm.run.selection import Cell
from farm.signals import stop_like_ctrl_c


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._selection = config, config.stash[SELECTION]
        self._summary: Summary | None = None
        self._results = Path()
        self._exit_code = self._failed_reports = 0
        self._problems: list[str] = []
        self._claims: list[ClaimRecord] = []
        self._left_out = LeftOut(config)
        config.pluginmanager.register(self._left_out, "farm-left-out")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option, selection = self._config.option, self._selection
        cells = [item.stash[CELL] for item in session.items if CELL in item.stash]
        broken = session.testsfailed and not option.continue_on_collection_errors
        if not cells or option.collectonly or option.setupplan or broken:
            return None
        chosen = path_of(self._config, option.results) if option.results else None
        default = self._config.stash[PROJECT].root / RESULTS
        with usage_errors(), ExitStack() as stack:
            refusals.check_ids(session.items)
            refusals.check_paths(self._config)
            subject = read_subject(selection.matrix, selection.apk, cells)
            self._claims, warnings = self._left_out.claims(subject)
            if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
                for warning in warnings:
                    reporter.write_line(f"farm: {warning}", yellow=True)
            self._results = stack.enter_context(claim_results(chosen, default))
            stack.enter_context(stop_like_ctrl_c())
            # A test with no farm fixture is a cell too, or the reports would miss its failure.
            for item in (item for item in session.items if CELL not in item.stash):
                item.stash[CELL] = Cell(item.nodeid, None, item.name)
                cells.append(item.stash[CELL])
            clock.watch_for_pauses()
            self._supervise(Run(selection, subject, cells, self._results), session)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed_reports += report.failed and not hasattr(report, "wasxfail")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._failed_reports += report.failed

    def pytest_report_teststatus(self, report: pytest.TestReport) -> object:
        return STATUSES.get(getattr(report, "farm_state", ""))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """pytest has no code for "not tested". Another plugin's failing code stands."""
        only_ours = 0 < session.testsfailed <= self._failed_reports
        if self._summary and (session.exitstatus == 0 or (session.exitstatus == 1 and only_ours)):
            session.exitstatus = self._exit_code

    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, exitstatus: int
    ) -> None:
        if self._summary:
            writer = self._config.get_terminal_writer()
            terminalreporter.write_sep("=", "device farm")
            text = terminal.render(
                self._summary,
                self._results,
                writer.fullwidth,
                writer.hasmarkup,
                verbose=self._config.get_verbosity() > 0,
            )
            for line in (text.rstrip(), *self._problems):
                terminalreporter.write_line(line)
        elif exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            profile, chips = self._selection.profile, self._selection.matrix.chips
            terminalreporter.write_line(f"farm: the matrix has the chips {', '.join(chips)}.")
            if lacking := [check for check in get_args(Check) if check not in profile.checks]:
                terminalreporter.write_line(
                    f"farm: the profile {profile.name} leaves out {', '.join(lacking)}. "
                    "For those, choose another with --profile."
                )

    def _supervise(self, run: Run, session: pytest.Session) -> None:
        """However the run ends, the results are written."""
        why = FarmFault("the run was interrupted", cause="interrupted")
        try:
            with reserve_room(self._results), run.snapshot():
                why = FanOut(session, run).work()
        except (FarmFault, OSError) as error:
            why = error if isinstance(error, FarmFault) else blame.host_fault(error)
            self._problems.append(str(why))
        except Exception as error:
            if not isinstance(error, pytest.exit.Exception):
                why = FarmFault(repr(error), cause="harness-error")
            raise
        finally:
            self._report(run, why)

    def _report(self, run: Run, why: FarmFault) -> None:
        summary = run.summary(why)
        summary.cells += self._left_out.files
        summary.interrupted = why.cause == "interrupted"
        summary.options = self._rerun_options()
        root = os.path.relpath(self._config.rootpath, self._rerun_folder)
        summary.root = "" if root == "." else f"{root}/"
        summary.other_shards = [
            cell.planned() for cell in self._config.stash[OTHER_SHARDS] if not cell.shared
        ]
        summary.unselected = self._left_out.cells(run.records)
        summary = settle(summary.model_copy(update={"ledger": self._claims}))
        proof_memory.remember(self._selection.matrix, summary)
        self._summary, self._exit_code = run.history.annotate(summary), summary.exit_code
        try:
            write_reports(self._summary, self._results)
        except FarmFault as fault:
            self._problems.append(str(fault))
        if self._problems:
            self._exit_code = self._exit_code or EXIT_NOT_TESTED
        self._problems += filter(None, [run.history.record(self._summary)])

    @property
    def _rerun_folder(self) -> Path:
        """The project's own, which every checkout has, unless the run began outside it."""
        start, root = self._config.invocation_params.dir, self._config.rootpath
        return root if start.is_relative_to(root) else start

    def _rerun_options(self) -> list[str]:
        def portable(value: str) -> str:
            path, folder = path_of(self._config, value), self._rerun_folder
            return str(path.relative_to(folder) if path.is_relative_to(folder) else path)

        option = self._config.option
        paths = [("matrix", option.matrix), *(("apk", apk) for apk in option.apk or ())]
        given = [(name, portable(value)) for name, value in paths if value]
        if option.profile != "build":
            given.append(("profile", option.profile))
        given += [("steps", steps) for steps in option.steps or ()]
        options = [f"--{name}={value}" for name, value in given if value]
        return [*options, "--fresh"] if option.fresh else options
