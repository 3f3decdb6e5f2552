"""The farm's own lines on pytest's terminal, in place of a dot and a section for every cell."""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import nullcontext
from typing import Any

import pytest

from farm.report.progress import LiveProgress, LogProgress, ProgressCounter

_MOST_TRACEBACKS = 3
_MOST_LINES = 40
"""Of one traceback with its captured output."""


class Console:
    """For the main thread only. With `-v`, pytest prints all that it always does."""

    def __init__(self, config: pytest.Config, live: bool) -> None:
        self._config, self._capture = config, config.pluginmanager.get_plugin("capturemanager")
        self._brief = config.get_verbosity() <= 0
        self._running = True
        self._ended: dict[str, pytest.TestReport] = {}
        self.progress = ProgressCounter()
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        if reporter is None:
            return
        # Results arrive from all files at once, so a heading for each file would say nothing.
        reporter.showfspath = False
        writer = self._writer = config.get_terminal_writer()
        if live and reporter.isatty() and writer.hasmarkup:
            self.progress = LiveProgress(_write_raw, lambda: writer.width_of_current_line)
        elif config.get_verbosity() >= -1:
            self.progress = LogProgress(self._write_line, verbose=not self._brief)
        self.progress.total = len(getattr(config.pluginmanager.get_plugin("session"), "items", ()))
        config.pluginmanager.register(self, "farm-console")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._ended.setdefault(report.nodeid, report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        report = self._ended.pop(nodeid, None)
        state, cause = getattr(report, "farm_state", "passed"), getattr(report, "farm_cause", "")
        self.progress.ended(state, cause, nodeid.rpartition("::")[2])

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        status = yield
        return (status[0], "", "") if status and self._brief and self._running else status

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """The farm's summary tells each fault once. `--tb` and `-r` still get what they ask for."""
        self._running, option = False, self._config.option
        if self._brief and option.reportchars == "fE":
            terminalreporter.reportchars = terminalreporter.reportchars.replace("f", "")
        if not self._brief or option.tbstyle != "auto" or option.no_summary:
            return (yield)
        terminalreporter.summary_errors()
        self._tracebacks(terminalreporter)
        option.tbstyle = "no"
        try:
            return (yield)
        finally:
            option.tbstyle = "auto"

    def _tracebacks(self, reporter: pytest.TerminalReporter) -> None:
        """What only pytest knows: a test's own traceback and output, once for each test."""
        firsts: dict[str, pytest.TestReport] = {}
        for report in reporter.stats.get("failed", []):
            if _captured(report) or not isinstance(report.longrepr, str):
                firsts.setdefault(report.nodeid.partition("[")[0], report)
        for report in list(firsts.values())[:_MOST_TRACEBACKS]:
            reporter.write_sep("_", report.head_line, red=True, bold=True)
            parts = [report.longreprtext]
            parts += [
                f"{f' {name} ':-^40}\n{text}"
                for name, text in _captured(report)
                if self._config.option.showcapture in ("all", *name.split())
            ]
            for lines in map(str.splitlines, parts):
                room = _MOST_LINES // len(parts)
                if len(lines) > room:
                    lines[:-room] = [f"({len(lines) - room} lines before these: see -v)"]
                reporter.write_line("\n".join(lines))

    def _write_line(self, text: str) -> None:
        # Under -n0 a test is running, and its output is being captured.
        with self._capture.global_and_fixture_disabled() if self._capture else nullcontext():
            if self._writer.width_of_current_line:
                self._writer.write("\n")
            self._writer.write(f"{text}\n")
            self._writer.flush()


def _captured(report: pytest.TestReport) -> list[tuple[str, str]]:
    return [(name, text) for name, text in report.sections if name != "farm"]


def _write_raw(text: str) -> None:
    """Past pytest's writer, which would count it as part of its line."""
    sys.stdout.write(text)
    sys.stdout.flush()
