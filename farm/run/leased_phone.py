"""One leased phone as its worker sees it. It outlives the attempts that run on it."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from farm.android.logcat import LogCapture
from farm.app.attempt import Attempt
from farm.app.config import WorkerConfig
from farm.app.generator import LOG
from farm.app.installed import InstalledApp
from farm.app.recorder import Recorder
from farm.errors import FarmError
from farm.results.decide import Completed, Diagnosis
from farm.results.journal import Began, record_of
from farm.results.store import EVIDENCE
from farm.results.summary import CellRecord
from farm.run.attempt_runner import AttemptRunner


class LeasedPhone:
    def __init__(
        self, config: WorkerConfig, add_cell: Callable[[CellRecord], None] = lambda _: None
    ) -> None:
        """`add_cell` gets a cell for what goes wrong between tests."""
        self.config, self._add_cell = config, add_cell
        self.installed = InstalledApp(config.subject.build)
        self._phone = config.unit.open(config.matrix.deadlines.command)
        # On the results disk, since a night's log may be too large for a temporary one.
        self._log = LogCapture(self._phone, config.results / EVIDENCE / f".{uuid.uuid4().hex}.log")
        self._logging = False
        self._last: AttemptRunner | None = None

    def begin(self, recorder: Recorder) -> AttemptRunner:
        self.check_after_last_test()
        config = self.config
        reused = config.reuse or not config.matrix.app.downloads
        recorder.add(Began(time.time(), config.unit.id, reused))
        attempt = Attempt(config, self._phone, self._log, self.installed, recorder)
        self._last = AttemptRunner(attempt, self._start_log)
        return self._last

    def check_after_last_test(self) -> None:
        """A crash between two tests gets a cell of its own: the first is already reported."""
        if not (self._last and self._last.evidence):
            return
        with suppress(FarmError, OSError):
            crashes, log = self._last.evidence.crashes_since_the_end()
            if not crashes:
                return
            cell = self._last.attempt.recorder.cell
            names = {"test": f"{cell.test} (afterwards)", "row": f"{cell.row} (afterwards)"}
            late = Recorder(cell.model_copy(update=names), self.config.results, lambda _: None)
            for entry in (Began(time.time(), self.config.unit.id), Diagnosis(tuple(crashes))):
                late.add(entry)
            with suppress(OSError):
                late.attach("logcat", LOG, log)
            self._add_cell(record_of(late.cell, [*late.entries, Completed()])[0])
            self._last.driver.stop()

    def close(self) -> None:
        if self._last:
            self._last.end_video(keep=False)
            with suppress(FarmError):
                self._last.driver.stop()
        self._log.stop()

    def _start_log(self) -> None:
        if not self._logging:
            self._log.start()
            self._logging = True
