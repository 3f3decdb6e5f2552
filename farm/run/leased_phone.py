"""One leased phone as its worker sees it: made ready for each cell, and examined when one fails."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from farm.android import screen
from farm.android.logcat import LogCapture
from farm.android.phone import Phone
from farm.android.prompts import InstallRefused
from farm.android.video import Recording
from farm.app.app import App
from farm.app.boundary import code_of, methods_of
from farm.app.config import WorkerConfig
from farm.app.evidence import EvidenceCollector
from farm.app.expect import Expect
from farm.app.generator import LOG
from farm.app.install import Dependent, Install
from farm.app.memory_meter import check_budget
from farm.app.recorder import Recorder
from farm.clock import Deadline
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.drivers.registry import driver_class
from farm.errors import AppFailure, FarmError, PhoneLost
from farm.facts import Finding
from farm.model import layout
from farm.model.assets import judge_assets
from farm.pool import leases
from farm.results.decide import Completed, Diagnosis, EvidenceLost, Problem, decide
from farm.results.journal import Began, Took, record_of
from farm.results.store import EVIDENCE
from farm.results.summary import CellRecord
from farm.run import blame
from farm.tools.trace import in_run as tracing

_TIMED_CHECKS = ("timing", "cold", "cache")


@methods_of("user")
class _PhoneForTests(Phone):
    """A command that fails here is the test's own."""


class LeasedPhone:
    def __init__(
        self, config: WorkerConfig, add_cell: Callable[[CellRecord], None] = lambda _: None
    ) -> None:
        """`add_cell` gets a cell for what goes wrong between tests."""
        self.config, self._add_cell = config, add_cell
        self._phone = config.unit.open(config.matrix.deadlines.command)
        # On the results disk, since a night's log may be too large for a temporary one.
        self._log = LogCapture(self._phone, config.results / EVIDENCE / f".{uuid.uuid4().hex}.log")
        self.install = Install(config, self._phone, self._log)
        self._evidence = EvidenceCollector(self.install)
        self._logging = self._prepared = False
        self._recording: Recording | None = None

    def begin(self, recorder: Recorder) -> None:
        self.check_after_last_test()
        self.install.begin(recorder)
        self._prepared = False
        recorder.add(Began(time.time(), self.config.unit.id, self.install.reused))

    @code_of("farm")
    def phone(self) -> Phone:
        """The phone, once it is fit for a test."""
        if not self._prepared:
            self.install.pass_gate()
            leases.check(self._phone, self.config.lease)
            if not self._logging:
                self._log.start()
                self._logging = True
            if self.config.subject.build.package:
                screen.keep_awake(self._phone)
            tracing.switch_off(self.install)
            self._evidence.begin()
            self._start_video()
            self._prepared = True
        return _PhoneForTests(**vars(self._phone))

    @code_of("farm")
    def app(self, needs: str) -> App:
        self.phone()
        app, start = App(self.install, lambda: self._end_video(keep=False)), time.monotonic()
        try:
            self.install.reach(needs, use=lambda: app.generate(app.request()))
        finally:
            self.install.recorder.add(Took(time.monotonic() - start, install=True))
        return app

    def expect(self, app: App) -> Expect:
        return Expect(app, self.install, self._evidence)

    def examine(self, error: BaseException, problem: Problem) -> None:
        """Record a problem, then what the phone says of it while it is as the test left it."""
        recorder = self.install.recorder
        recorder.add(replace(problem, during_load=self.install.generator.loading))
        if isinstance(error, InstallRefused) and error.screenshot:
            with suppress(OSError):
                recorder.attach("screenshot", "screenshot.png", error.screenshot)
        if not self._prepared or isinstance(error, Dependent):
            return
        try:
            with code_of("farm"):
                if isinstance(error, PhoneLost) and self.install.generator.loading:
                    recorder.add(Diagnosis(self._after_loss()))
                elif problem.outcome == "failed":
                    self._diagnose(error, problem)
        except KeyboardInterrupt:
            raise
        except BaseException as fault:  # another plugin's timer may fire here too
            lost = blame.problem_of(fault)
            if isinstance(fault, FarmError | OSError) and lost.outcome == "not-tested":
                recorder.add(EvidenceLost(lost.findings[0]))
            else:
                recorder.note(f"some evidence is missing: {lost.findings[0].message}")

    def end(self, *, spoils: bool) -> None:
        recorder = self.install.recorder
        if self._prepared:
            try:
                with code_of("farm"):
                    self._evidence.end()
            except (FarmError, OSError) as error:
                # With no log, a crash that the test did not notice would pass.
                recorder.add(blame.problem_of(error))
            if self.install.session.build == self.config.subject.build:
                budget = self.config.unit.chip.budgets.app_memory
                check_budget(recorder, budget, upgraded=self.install.upgraded_at is not None)
        verdict = decide([*recorder.entries, Completed()])
        self._end_video(keep=verdict.outcome == "failed")
        with suppress(FarmError):
            self.install.end(verdict, spoils=spoils)

    def check_after_last_test(self) -> None:
        """A crash between two tests gets a cell of its own: the first is already reported."""
        with suppress(FarmError, OSError):
            crashes, log = self._evidence.crashes_since_the_end()
            if not crashes:
                return
            cell = self.install.recorder.cell
            names = {"test": f"{cell.test} (afterwards)", "row": f"{cell.row} (afterwards)"}
            late = Recorder(cell.model_copy(update=names), self.config.results, lambda _: None)
            for entry in (Began(time.time(), self.config.unit.id), Diagnosis(tuple(crashes))):
                late.add(entry)
            with suppress(OSError):
                late.attach("logcat", LOG, log)
            self._add_cell(record_of(late.cell, [*late.entries, Completed()])[0])
            self.install.session.stop()

    def close(self) -> None:
        self._end_video(keep=False)
        with suppress(FarmError):
            self.install.session.stop()
        self._log.stop()
        self._log.path.unlink(missing_ok=True)

    def _start_video(self) -> None:
        matrix = self.config.matrix
        if (
            matrix.video
            and self.install.recorder.cell.check not in _TIMED_CHECKS
            and matrix.app.driver != "instrument"
            and getattr(driver_class(matrix), "needs_screen", False)
        ):
            self._recording = Recording(self._phone)
            self._recording.start()

    def _end_video(self, *, keep: bool) -> None:
        recording, self._recording = self._recording, None
        if recording:
            for name, data in recording.keep().items() if keep else ():
                with suppress(OSError):
                    self.install.recorder.attach(name, f"{name.replace(' ', '-')}.mp4", data)
            recording.drop()

    def _after_loss(self) -> tuple[Finding, ...]:
        """The app may have crashed before the phone vanished, or have brought the phone down."""
        self.install.recorder.status("waiting for it to come back")
        self._phone.wait_until_booted(Deadline(self.config.matrix.deadlines.reconnect))
        leases.check(self._phone, self.config.lease)
        return tuple(diagnose(self._evidence.gather()))

    def _diagnose(self, error: BaseException, problem: Problem) -> None:
        install, message = self.install, problem.findings[0].message
        try:
            leases.check(self._phone, self.config.lease)
            evidence = self._evidence.gather(hung=problem.cause.waited, failure=message)
        except PhoneLost as lost:
            install.recorder.add(EvidenceLost(blame.problem_of(lost).findings[0]))
            if install.generator.loading:
                install.recorder.add(Diagnosis(self._after_loss()))
            return
        self._end_video(keep=True)  # Hashing the assets may take longer than a video lasts.
        evidence = self._evidence.with_assets(evidence)
        found = diagnose(evidence)
        if isinstance(error, AppFailure) and install.generator.loading:
            found += self._spoilt_assets(evidence)
        install.recorder.add(Diagnosis(tuple(found)))

    def _spoilt_assets(self, evidence: Evidence) -> list[Finding]:
        """A damaged file may explain any failed image, and a missing table only its own."""
        request, config = self.install.generator.request, self.config
        if evidence.assets is None or request is None:
            return []
        table = layout.step_tables(request.tier).get(request.steps)
        lacking = table and table not in {asset.path for asset in evidence.assets}
        lock, platform = config.subject.lock, config.unit.chip.platform
        required, locked = (lock.required, lock.assets) if lock else ((), ())
        found = judge_assets(config.matrix, required, locked, evidence.assets, platform=platform)
        return [each for each in found if each.cause != "missing-step-table" or lacking]
