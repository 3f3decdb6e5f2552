"""One attempt from start to verdict: it readies the phone, and examines it if the test fails."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from farm.android import private_screen, screen
from farm.android.phone import Phone
from farm.android.prompts import InstallRefused
from farm.android.video import Recording
from farm.app.app import App
from farm.app.attempt import Attempt
from farm.app.boundary import code_of, methods_of
from farm.app.driver_handle import DriverHandle
from farm.app.evidence import EvidenceCollector
from farm.app.expect import Expect, Findings
from farm.app.generator import Generator
from farm.app.image_judge import ImageJudge
from farm.app.install import Dependent, Install
from farm.app.memory_meter import check_budget
from farm.app.step_proof import no_table
from farm.clock import Deadline
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.diagnosis.npu import loaded_elsewhere
from farm.drivers.registry import driver_class
from farm.errors import AppFailure, FarmError, PhoneLost
from farm.facts import Finding
from farm.model import layout
from farm.model.assets import judge_assets
from farm.pool import leases
from farm.results.decide import Completed, Diagnosis, EvidenceLost, Problem, Verdict, decide
from farm.results.journal import Took
from farm.run import blame

_TIMED_CHECKS = ("timing", "cold", "cache")
_ONLY_AN_ERROR = {"unknown", "generate-failed"}


@methods_of("user")
class _PhoneForTests(Phone):
    """A command that fails here is the test's own."""


class AttemptRunner:
    def __init__(self, attempt: Attempt, start_log: Callable[[], None]) -> None:
        self.attempt, self._start_log = attempt, start_log
        self._config, self._phone, self._recorder = attempt.config, attempt.phone, attempt.recorder
        self.driver = DriverHandle(attempt)
        self.generator = Generator(attempt, self.driver)
        self._install = Install(attempt, self.driver)
        tracer = self._config.tracer
        self._tracer = tracer(attempt, self.driver, self.generator) if tracer else None
        self.evidence: EvidenceCollector | None = None
        """None until the phone is ready for the test."""
        self._recording: Recording | None = None

    @code_of("farm")
    def phone(self) -> Phone:
        """The phone, once it is fit for a test."""
        if self.evidence is None:
            self._install.pass_gate()
            leases.check(self._phone, self._config.lease)
            self._start_log()
            if self._config.subject.build.package:
                screen.keep_awake(self._phone)
            if not private_screen.silence(self._phone):
                self._recorder.note("the phone does not let adb switch its banners off")
            if self._tracer:
                self._tracer.switch_off()
            self.evidence = EvidenceCollector(self.attempt, self.driver, self.generator)
            self._start_video()
        return _PhoneForTests(**vars(self._phone))

    @code_of("farm")
    def app(self, needs: str) -> App:
        self.phone()
        parts = self.attempt, self.driver, self.generator, self._install
        app, start = App(*parts, lambda: self.end_video(keep=False)), time.monotonic()
        try:
            self._install.reach(needs, use=lambda: app.generate(app.request()))
        finally:
            self._recorder.add(Took(time.monotonic() - start, install=True))
        return app

    def expect(self, app: App) -> Expect:
        assert self.evidence is not None
        return Expect(self.attempt, app, self.generator, self._install, self.evidence, self._tracer)

    def examine(self, error: BaseException, problem: Problem) -> None:
        """Record a problem, then what the phone says of it while it is as the test left it."""
        recorder, evidence = self._recorder, self.evidence
        recorder.add(replace(problem, during_load=self.attempt.loading))
        if isinstance(error, InstallRefused) and error.screenshot:
            with suppress(OSError):
                recorder.attach("screenshot", "screenshot.png", error.screenshot)
        if evidence is None or isinstance(error, Dependent):
            return
        try:
            with code_of("farm"):
                if isinstance(error, PhoneLost) and self.attempt.loading:
                    recorder.add(Diagnosis(self._after_loss(evidence)))
                elif problem.outcome == "failed":
                    with recorder.step("collect the evidence", kind="evidence"):
                        self._diagnose(evidence, error, problem)
        except KeyboardInterrupt:
            raise
        except BaseException as fault:  # another plugin's timer may fire here too
            lost = blame.problem_of(fault)
            if isinstance(fault, FarmError | OSError) and lost.outcome == "not-tested":
                recorder.add(EvidenceLost(lost.findings[0]))
            else:
                recorder.note(f"some evidence is missing: {lost.findings[0].message}")

    def end(self, *, spoils: bool) -> Verdict:
        """Judge what the test left unjudged, then decide. This is the attempt's only verdict."""
        if self.evidence:
            for step in (self._judge_the_rest, self._report_findings, self.evidence.end):
                try:
                    with code_of("farm"):
                        step()
                except (FarmError, OSError) as error:
                    # Otherwise a flat picture, or a crash that the test did not notice, would pass.
                    self._recorder.add(blame.problem_of(error))
            if self.attempt.on_build_under_test:
                budget = self._config.unit.chip.budgets.app_memory
                check_budget(self._recorder, budget, upgraded=self.attempt.upgraded)
        for proof in self.attempt.installed.proofs:
            self._recorder.add(proof)
        verdict = decide([*self._recorder.entries, Completed()])
        self._recorder.add(verdict)
        self.end_video(keep=verdict.outcome == "failed")
        with suppress(FarmError):
            self._install.leave(verdict, spoils=spoils)
        return verdict

    def end_video(self, *, keep: bool) -> None:
        recording, self._recording = self._recording, None
        if recording:
            for name, data in recording.keep().items() if keep else ():
                with suppress(OSError):
                    self._recorder.attach(name, f"{name.replace(' ', '-')}.mp4", data)
            if recording.private:
                note = f"no video was kept, because the screen showed {recording.private}"
                self._recorder.note(note)
            recording.drop()

    def _judge_the_rest(self) -> None:
        attempt = self.attempt
        ImageJudge(attempt).check_the_rest()
        if attempt.on_build_under_test and self._config.wants_npu:
            elsewhere = loaded_elsewhere(attempt.graphs, self._config.matrix.model.graphs)
            known = {each.cause for each in attempt.findings}
            if elsewhere and elsewhere.cause not in known:
                attempt.findings.append(elsewhere)
        if attempt.new_work:
            with suppress(PhoneLost):  # The next attempt looks again.
                self._install.look_for_arrival()

    def _report_findings(self) -> None:
        """Each cause once for each tier, unless the test has already failed with it."""
        problems = self._recorder.all(Problem)
        said = {each.cause for problem in problems for each in problem.findings}
        new: dict[object, Finding] = {}
        for each in self.attempt.findings:
            if each.cause not in said:
                new.setdefault((each.cause, each.tiers), each)
        if not new:
            return
        error = Findings(list(new.values()))
        if problems:
            self._recorder.add(blame.problem_of(error))
        else:
            self.examine(error, blame.problem_of(error))

    def _start_video(self) -> None:
        matrix = self._config.matrix
        if (
            matrix.video
            and self._recorder.cell.check not in _TIMED_CHECKS
            and matrix.app.driver != "instrument"
            and getattr(driver_class(matrix), "needs_screen", False)
        ):
            self._recording = Recording(self._phone)
            self._recording.start()

    def _after_loss(self, collector: EvidenceCollector) -> tuple[Finding, ...]:
        """The app may have crashed before the phone vanished, or have brought the phone down."""
        self._recorder.status("waiting for it to come back")
        self._phone.wait_until_booted(Deadline(self._config.matrix.deadlines.reconnect))
        leases.check(self._phone, self._config.lease)
        return tuple(diagnose(collector.gather()))

    def _diagnose(
        self, collector: EvidenceCollector, error: BaseException, problem: Problem
    ) -> None:
        message = problem.findings[0].message
        try:
            leases.check(self._phone, self._config.lease)
            evidence = collector.gather(hung=problem.cause.waited, failure=message)
        except PhoneLost as lost:
            self._recorder.add(EvidenceLost(blame.problem_of(lost).findings[0]))
            if self.attempt.loading:
                self._recorder.add(Diagnosis(self._after_loss(collector)))
            return
        self.end_video(keep=True)  # Hashing the assets may take longer than a video lasts.
        evidence = collector.with_assets(evidence)
        found = diagnose(evidence)
        if isinstance(error, AppFailure) and self.attempt.loading:
            found += self._spoilt_assets(evidence)
            found = self._no_table(problem, found) or found
        self._recorder.add(Diagnosis(tuple(found)))

    def _spoilt_assets(self, evidence: Evidence) -> list[Finding]:
        """A damaged file may explain any failed image, and a missing table only its own."""
        request, config = self.attempt.request, self._config
        if evidence.assets is None or request is None:
            return []
        table = layout.step_tables(request.tier).get(request.steps)
        lacking = table and table not in {asset.path for asset in evidence.assets}
        lock, platform = config.subject.lock, config.unit.chip.platform
        required, locked = (lock.required, lock.assets) if lock else ((), ())
        found = judge_assets(config.matrix, required, locked, evidence.assets, platform=platform)
        return [each for each in found if each.cause != "missing-step-table" or lacking]

    def _no_table(self, problem: Problem, found: Sequence[Finding]) -> list[Finding]:
        """The app reports an error at one step count, and has drawn that request at another."""
        request, installed = self.attempt.request, self.attempt.installed
        causes = {each.cause for each in (*problem.findings, *found)}
        if request is None or not causes <= _ONLY_AN_ERROR or self._recorder.cell.check != "images":
            return []
        if installed.assets is not None and request.tier.step_table:
            return []  # The files have shown that the table is there.
        drawn = [made.picture.request for made in installed.seen.of_tier(request.tier.name)]
        others = [each for each in drawn if replace(each, steps=request.steps) == request]
        if not others or any(each.steps == request.steps for each in drawn):
            return []
        return [no_table(others[0], [request.steps], "it reports an error")]
