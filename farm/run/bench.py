"""One leased phone as its worker sees it: made ready for each cell, and examined when one fails."""

from __future__ import annotations

import time
import uuid
from contextlib import suppress

from farm.android import screen
from farm.android.logcat import LogCapture
from farm.app.app import App
from farm.app.config import WorkerConfig
from farm.app.evidence import Witness
from farm.app.expect import Expect
from farm.app.install import Dependent, Install
from farm.app.recorder import Recorder
from farm.app.session import Session
from farm.causes import Outcome
from farm.clock import Deadline
from farm.errors import AppFailure, FarmError, PhoneLost
from farm.judge import layout
from farm.judge.assets import judge_assets
from farm.judge.diagnose import Evidence, diagnose
from farm.judge.facts import Finding
from farm.pool import leases
from farm.report.store import EVIDENCE
from farm.run import blame
from farm.run.selection import Cell


class Bench:
    def __init__(self, seat: WorkerConfig) -> None:
        self.seat = seat
        self.phone = seat.unit.open(seat.matrix.deadlines.command)
        # On the results disk, since a night's log may be too large for a temporary one.
        self._log = LogCapture(self.phone, seat.results / EVIDENCE / f".{uuid.uuid4().hex}.log")
        self._install = Install(seat, self.phone, Session(seat, self.phone, self._log))
        self._witness = Witness(self._install)
        self._logging = self._begun = False

    @property
    def state(self) -> str:
        return self._install.state

    def begin(self, recorder: Recorder) -> None:
        self._install.recorder, self._begun = recorder, False
        recorder.record.phone = self.seat.unit.id
        recorder.record.reused = self._install.reused

    def prepare(self) -> None:
        """Before a test first touches the phone."""
        if self._begun:
            return
        self._install.pass_gate()
        leases.check(self.phone, self.seat.lease)
        if not self._logging:
            self._log.start()
            self._logging = True
        if self.seat.subject.build.package:
            screen.keep_awake(self.phone)
        self._witness.begin()
        self._begun = True

    def app(self, cell: Cell) -> App:
        self.prepare()
        app, start = App(self._install), time.monotonic()
        try:
            self._install.reach(cell.needs, use=lambda: app.generate(app.request()))
        finally:
            self._install.recorder.record.install_seconds = round(time.monotonic() - start, 3)
        return app

    def expect(self, app: App) -> Expect:
        return Expect(app, self._install, self._witness)

    def examine(self, error: BaseException) -> tuple[Outcome, list[Finding]]:
        """Decide whose fault a test's end was, while the phone is still as the test left it."""
        outcome, findings = blame.classify(error)
        try:
            if isinstance(error, PhoneLost) and self._install.recorder.under_load:
                return self._after_loss(findings)
            if outcome == "failed" and self._begun and not isinstance(error, Dependent):
                leases.check(self.phone, self.seat.lease)
                return blame.with_diagnosis(findings, self._diagnose(error))
        except (FarmError, OSError) as fault:
            # A judge's verdict on whole bytes stands. A symptom may be this very fault.
            if outcome == "failed" and blame.is_symptom(findings[0]):
                return blame.classify(fault)
            self._install.recorder.note(f"the evidence is not whole: {fault}")
        return outcome, findings

    def end(self, cell: Cell) -> None:
        if cell.spoils and self._install.recorder.record.outcome != "skipped":
            self._install.state = ""
        try:
            if self._begun:
                self._witness.end()
        finally:
            with suppress(FarmError):
                self._install.session.tidy()

    def close(self) -> None:
        with suppress(FarmError):
            self._install.session.stop()
        self._log.stop()
        self._log.path.unlink(missing_ok=True)

    def _after_loss(self, lost: list[Finding]) -> tuple[Outcome, list[Finding]]:
        """A phone that vanished under load may have been brought down by the app."""
        self._install.recorder.status("waiting for it to come back")
        self.phone.wait_until_booted(Deadline(self.seat.matrix.deadlines.reconnect))
        if self._witness.rebooted():
            found = diagnose(self._witness.gather(App(self._install).assets))
            if found and found[0].cause == "phone-rebooted":
                return "failed", found
        return "not-tested", lost

    def _diagnose(self, error: BaseException) -> list[Finding]:
        install = self._install
        hung = getattr(error, "cause", "") in ("timeout", "download-stalled")
        evidence = self._witness.gather(App(install).assets, hung)
        found = diagnose(evidence)
        if isinstance(error, AppFailure) and install.recorder.under_load:
            found += self._spoilt_assets(evidence)
        return found

    def _spoilt_assets(self, evidence: Evidence) -> list[Finding]:
        """A damaged file may explain any failed image, and a missing table only its own."""
        request, lock = self._install.recorder.request, self.seat.subject.lock
        if evidence.assets is None or request is None:
            return []
        table = layout.step_tables(request.tier).get(request.steps)
        lacking = table and table not in {asset.path for asset in evidence.assets}
        required, locked = (lock.required, lock.assets) if lock else ((), ())
        found = judge_assets(self.seat.matrix, required, locked, evidence.assets)
        return [each for each in found if each.cause != "missing-step-table" or lacking]
