"""The farm's own lines on pytest's terminal."""

from __future__ import annotations

from contextlib import nullcontext

import pytest

from farm.report.progress import LiveProgress, LogProgress


class Console:
    """For the main thread only."""

    def __init__(self, config: pytest.Config, live: bool) -> None:
        self._capture = config.pluginmanager.get_plugin("capturemanager")
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        self.progress: LiveProgress | LogProgress = LogProgress(lambda _: None)
        if reporter is None or config.get_verbosity() < -1:
            return
        # Results arrive from all files at once, so a heading for each file would say nothing.
        reporter.showfspath = False
        writer = self._writer = config.get_terminal_writer()
        if live and reporter.isatty() and writer.hasmarkup:
            self.progress = LiveProgress(self._write_raw, lambda: writer.width_of_current_line)
        else:
            self.progress = LogProgress(self._write_line)

    def _write_raw(self, text: str) -> None:
        self._writer._file.write(text)  # past the writer, which would count it into its line
        self._writer.flush()

    def _write_line(self, text: str) -> None:
        # Under -n0 a test is running, and its output is being captured.
        with self._capture.global_and_fixture_disabled() if self._capture else nullcontext():
            self._writer.write("\n" * bool(self._writer.width_of_current_line) + f"{text}\n")
            self._writer.flush()
