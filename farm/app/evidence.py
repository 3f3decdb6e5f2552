"""Gathers what a diagnosis needs from the phone, before anything is stopped or uninstalled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from farm.android import activity, health, log_gaps, private_screen
from farm.android.exits import Exit
from farm.app.attempt import Attempt
from farm.app.driver_handle import DriverHandle
from farm.app.generator import LOG, Generator
from farm.app.live_evidence import live_evidence, without_other_apps
from farm.causes import cause_of
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.drivers import app_files
from farm.errors import FarmError, FarmFault, PhoneLost
from farm.facts import Finding
from farm.results.decide import Diagnosis, Problem
from farm.results.summary import RuntimeRecord

T = TypeVar("T")


class EvidenceCollector:
    """Watches the phone for one attempt, from the moment that it is made."""

    def __init__(self, attempt: Attempt, driver: DriverHandle, generator: Generator) -> None:
        self._attempt, self._driver, self._generator = attempt, driver, generator
        self._config, self._phone, self._log = attempt.config, attempt.phone, attempt.log
        self._recorder = attempt.recorder
        attempt.log_gaps = log_gaps.show_all(self._phone)
        self._boot_id = self._phone.boot_id()
        self._mark = attempt.log_from = self._log.mark()
        attempt.log_gaps += self._log.gaps
        self._note_missing(*attempt.log_gaps)
        self._exits_before, self._saw_exits = self._exit_info()[1], False
        self._unwatched_from: int | None = None
        """Where this attempt's log ends, if nothing went wrong with the app."""
        heat, available = health.thermal(self._phone), health.memory(self._phone).available
        self._recorder.sample(available, skin_c=heat.skin, npu_c=heat.npu)

    def end(self) -> None:
        """Record the crashes that the test did not notice, and save what every cell keeps."""
        if library := self._attempt.installed.library:
            devices = None if library.devices is None else list(library.devices)
            runtime = RuntimeRecord(adapter=library.name, version=library.version, devices=devices)
            self._recorder.add(runtime)
        self._log.mark()
        own, end = self._log.arrived(self._attempt.log_from)
        # First, so that a full disk or a lost phone cannot hide a crash.
        if crashes := self._unnoticed_crashes(self._attempt.earlier_log + own, end):
            self._recorder.add(Diagnosis(tuple(crashes)))
        log = self._log.arrived(self._mark)[0]
        try:
            if "logcat" not in self._recorder.files:
                self._recorder.attach("logcat", LOG, without_other_apps(self._attempt, log))
        except OSError as error:
            self._note_missing(str(error))
        try:
            self._note_dropped_lines(log)
            if crashes:
                self._driver.stop()
        except FarmFault as fault:
            self._note_missing(fault.message)

    def crashes_since_the_end(self) -> tuple[list[Finding], str]:
        """An app may crash as it frees its buffers, after the test that it worked for has ended."""
        start, self._unwatched_from = self._unwatched_from, None
        if start is None:
            return [], ""
        log = without_other_apps(self._attempt, self._log.since(start))
        exits: tuple[Exit, ...] = ()
        if not self._attempt.upgraded:
            with suppress(FarmFault):
                exits = self._new_exits()[1]
        return self._crashes(log, exits), log

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For work that the farm adds by itself. Nothing that goes wrong inside is the test's."""
        attempt = self._attempt
        kept = attempt.app_failed, attempt.loading, attempt.request, list(attempt.graphs)
        self._log.mark()
        log, attempt.log_from = self._log.arrived(attempt.log_from)
        attempt.earlier_log += log
        real_exits: tuple[Exit, ...] = ()
        with suppress(FarmFault):  # A lost phone must not hide the finding.
            real_exits = self._new_exits()[1]
        try:
            yield
        finally:
            crashed = attempt.app_failed and not kept[0]
            attempt.app_failed, attempt.loading, attempt.request, attempt.graphs = kept
            if crashed:
                attempt.log_from = self._log.mark()
                with suppress(FarmFault):
                    exits = self._exit_info()[1]
                    self._exits_before = [each for each in exits if each not in real_exits]

    def gather(self, *, hung: bool = False, failure: str = "") -> Evidence:
        """Everything but the assets, saved with the cell."""
        attempt, phone, recorder = self._attempt, self._phone, self._recorder
        try:
            recorder.attach("screenshot", "screenshot.png", private_screen.screenshot(phone))
        except PhoneLost:
            raise
        except FarmFault as fault:
            self._note_missing(fault.message)
        text, exits = self._new_exits()
        self._saw_exits = bool(exits)
        memory, rebooted = health.memory(phone), phone.boot_id() != self._boot_id
        evidence = live_evidence(attempt, attempt.graphs, attempt.own_log())
        evidence = replace(
            evidence,
            pids=(*evidence.pids, *(each.pid for each in exits)),
            exits=exits,
            total_memory=memory.total,
            rebooted=rebooted,
            boot_reason=phone.boot_reason() if rebooted else "",
            # A test's own words are no evidence.
            failure="" if self._driver.succeeded else failure,
            succeeded=self._succeeded(),
            foreground=_if_possible(lambda: activity.foreground(phone))
            if hung and evidence.pids
            else None,
        )
        recorder.attach(
            "logcat", LOG, without_other_apps(attempt, self._log.arrived(self._mark)[0])
        )
        if text:
            recorder.attach("exit-info", "exit-info.txt", text)
        recorder.fact("memory", f"{memory.available >> 20} of {memory.total >> 20} MB available")
        recorder.fact("boot id", phone.boot_id())
        recorder.fact("adapters on the phone", ", ".join(evidence.phone_adapters) or "none")
        if rebooted:
            recorder.fact("boot reason", evidence.boot_reason)
        if exits:
            recorder.fact("exit reason", exits[0].reason_name)
        return evidence

    def with_assets(self, evidence: Evidence) -> Evidence:
        """Listing the assets may restart the app, so it comes last."""
        with suppress(FarmError):
            self._attempt.installed.touch()
            assets = self._generator.assets()
            lines = (f"{asset.sha256}  {asset.bytes:>12}  {asset.path}\n" for asset in assets)
            self._recorder.attach("assets", "assets.txt", "".join(lines))
            return replace(evidence, assets=tuple(assets))
        with suppress(FarmError):
            if evidence.package and not evidence.succeeded:
                lock = self._config.subject.lock
                found = app_files.find_compiled(self._phone, evidence.package, lock)
                return replace(evidence, compiled_files=tuple(found))
        return evidence

    def _unnoticed_crashes(self, log: str, end: int) -> list[Finding]:
        attempt = self._attempt
        # A test that caught a failure has decided for itself what it means.
        caught = attempt.app_failed and not self._recorder.all(Problem)
        if caught or not attempt.on_build_under_test:
            return []
        # With no log, only Android's own record shows a crash.
        blind = self._log.gaps and not (self._saw_exits or attempt.upgraded)
        exits = self._new_exits()[1] if blind else ()
        crashes = self._crashes(without_other_apps(attempt, log), exits)
        if not (crashes or attempt.app_failed or self._saw_exits):
            self._unwatched_from = end
        return crashes

    def _note_dropped_lines(self, log: str) -> None:
        package = self._config.subject.build.package
        if package and log_gaps.QUOTA.search(log):
            self._note_missing(*log_gaps.dropped(log, package, activity.pids(self._phone, package)))

    def _note_missing(self, *reasons: str) -> None:
        for reason in reasons:
            self._recorder.note(f"some evidence is missing: {reason}")

    def _succeeded(self) -> bool:
        """A call can return a failed self-check or a damaged picture, which errors may explain."""
        problems = self._recorder.all(Problem)
        bad = any(each.cause.symptom or each.cause.damage for each in problems[-1:])
        return self._driver.succeeded and not bad

    def _crashes(self, log: str, exits: tuple[Exit, ...]) -> list[Finding]:
        package = self._config.subject.build.package
        if not (package and (log or exits)):
            return []
        found = diagnose(Evidence(package, uid=self._attempt.installed.uid, log=log, exits=exits))
        return [each for each in found if cause_of(each.cause).crash]

    def _new_exits(self) -> tuple[str, tuple[Exit, ...]]:
        text, exits = self._exit_info()
        return text, tuple(each for each in exits if each not in self._exits_before)

    def _exit_info(self) -> tuple[str, list[Exit]]:
        package = self._config.subject.build.package
        found = _if_possible(lambda: activity.exit_info(self._phone, package)) if package else None
        return found or ("", [])


def _if_possible(read: Callable[[], T]) -> T | None:
    """A phone that refuses one piece of evidence still gives the rest."""
    try:
        return read()
    except PhoneLost:
        raise
    except FarmFault:
        return None
