"""Gathers what a diagnosis needs from the phone, before anything is stopped or uninstalled."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from farm.android import activity, health, log_gaps, npu, packages, run_as, screen
from farm.android.exits import Exit
from farm.app.generator import LOG
from farm.app.install import Install
from farm.causes import cause_of
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.drivers import app_files
from farm.errors import FarmError, FarmFault, PhoneLost, Unsupported
from farm.facts import Finding
from farm.matrix.chips import platform_of
from farm.results.decide import Diagnosis, Problem
from farm.results.summary import Sample

T = TypeVar("T")


class EvidenceCollector:
    """Follows one phone from test to test."""

    def __init__(self, install: Install) -> None:
        self._install, self._log = install, install.session.log
        self._config, self._phone = install.config, install.phone
        self._mark = 0
        self._boot_id = ""
        self._log_gaps: tuple[str, ...] = ()
        self._exits_before: list[Exit] = []
        self._saw_exits = False
        self._unwatched_from: int | None = None
        """Where the log of the last test ends, if nothing went wrong with the app."""

    def begin(self) -> None:
        self._log_gaps = log_gaps.show_all(self._phone)
        self._note_missing(*self._log_gaps)
        self._boot_id = self._phone.boot_id()
        self._mark, self._saw_exits = self._log.mark(), False
        self._exits_before = self._exit_info()[1]
        heat, available = health.thermal(self._phone), health.memory(self._phone).available
        self._install.recorder.sample(available, skin_c=heat.skin, npu_c=heat.npu)

    def end(self) -> None:
        """Record the crashes that the test did not notice, and save what every cell keeps."""
        recorder, session = self._install.recorder, self._install.session
        if runtime := session.runtime():
            recorder.add(runtime)
        log = self._log.since(self._mark)
        # First, so that a full disk or a lost phone cannot hide a crash.
        if crashes := self._unnoticed_crashes(log):
            recorder.add(Diagnosis(tuple(crashes)))
        try:
            if "logcat" not in recorder.files:
                recorder.attach("logcat", LOG, log)
        except OSError as error:
            self._note_missing(str(error))
        try:
            self._note_dropped_lines(log)
            if crashes:
                session.stop()
        except FarmFault as fault:
            self._note_missing(fault.message)

    def crashes_since_the_end(self) -> tuple[list[Finding], str]:
        """An app may crash as it frees its buffers, after the test that it worked for has ended."""
        start, self._unwatched_from = self._unwatched_from, None
        if start is None:
            return [], ""
        log = self._log.since(start)
        exits: tuple[Exit, ...] = ()
        if self._install.upgraded_at is None:
            with suppress(FarmFault):
                exits = self._new_exits()[1]
        return self._crashes(log, exits), log

    def rebooted(self) -> bool:
        return bool(self._boot_id) and self._phone.boot_id() != self._boot_id

    def so_far(self) -> Evidence:
        """The evidence that costs no more than a look at the log."""
        install, build, lock = self._install, self._install.session.build, self._config.subject.lock
        paths = (
            {asset.path: frozenset({own}) for asset, own in lock.platforms.items() if own}
            if lock
            else {}
        )
        peak = max((sample.pss_mb or 0 for sample in install.recorder.all(Sample)), default=0)
        return Evidence(
            package=build.package,
            pids=tuple(activity.pids(self._phone, build.package)) if build.package else (),
            platform=platform_of(self._config.unit.identity),
            expected_adapter=self._config.unit.chip.adapter,
            declared_libraries=build.native_libraries if build.package else None,
            target_sdk=build.target_sdk,
            phone_adapters=self._adapters,
            loaded_libraries=self._loaded_libraries(),
            library=install.session.library,
            graphs=install.session.graphs,
            published=lock.compiled if lock else {},
            published_paths=paths,
            log=self._of_this_build(self._log.since(self._mark)),
            log_gaps=self._log_gaps,
            log_facts=self._config.matrix.app.log_facts,
            start_available=install.generator.start_available,
            lowest_available=install.recorder.lowest_available,
            peak_pss=peak << 20 or None,
            patterns=self._config.matrix.app.log_patterns,
        )

    def gather(self, *, hung: bool = False, failure: str = "") -> Evidence:
        """Everything but the assets, saved with the cell."""
        phone, recorder = self._phone, self._install.recorder
        package = self._install.session.build.package
        if shot := _if_possible(lambda: screen.screenshot(phone)):
            recorder.attach("screenshot", "screenshot.png", shot)
        text, exits = self._new_exits()
        self._saw_exits = bool(exits)
        memory, rebooted = health.memory(phone), self.rebooted()
        info = _if_possible(lambda: packages.info(phone, package)) if package else None
        evidence = self.so_far()
        evidence = replace(
            evidence,
            pids=(*evidence.pids, *(each.pid for each in exits)),
            uid=info.uid if info else None,
            exits=exits,
            total_memory=memory.total,
            rebooted=rebooted,
            boot_reason=phone.boot_reason() if rebooted else "",
            # A test's own words are no evidence.
            failure="" if self._install.session.succeeded else failure,
            succeeded=self._succeeded(),
            foreground=_if_possible(lambda: activity.foreground(phone))
            if hung and evidence.pids
            else None,
        )
        recorder.attach("logcat", LOG, self._log.arrived(self._mark)[0])
        if text:
            recorder.attach("exit-info", "exit-info.txt", text)
        recorder.fact("memory", f"{memory.available >> 20} of {memory.total >> 20} MB available")
        recorder.fact("boot id", phone.boot_id())
        recorder.fact("adapters on the phone", ", ".join(self._adapters) or "none")
        if rebooted:
            recorder.fact("boot reason", evidence.boot_reason)
        if exits:
            recorder.fact("exit reason", exits[0].reason_name)
        return evidence

    def with_assets(self, evidence: Evidence) -> Evidence:
        """Listing the assets may restart the app, so it comes last."""
        with suppress(FarmError):
            self._install.touch()
            assets = self._install.generator.assets()
            lines = (f"{asset.sha256}  {asset.bytes:>12}  {asset.path}\n" for asset in assets)
            self._install.recorder.attach("assets", "assets.txt", "".join(lines))
            return replace(evidence, assets=tuple(assets))
        with suppress(FarmError):
            if evidence.package and not evidence.succeeded:
                lock = self._config.subject.lock
                found = app_files.find_compiled(self._phone, evidence.package, lock)
                return replace(evidence, compiled_files=tuple(found))
        return evidence

    def _unnoticed_crashes(self, log: str) -> list[Finding]:
        session = self._install.session
        # A test that caught a failure has decided for itself what it means.
        caught = session.app_failed and not self._install.recorder.all(Problem)
        if caught or session.build != self._config.subject.build:
            return []
        crashes = self._crashes(self._of_this_build(log), ())
        if not (crashes or session.app_failed or self._saw_exits):
            self._unwatched_from = self._mark + len(log.encode())
        return crashes

    def _note_dropped_lines(self, log: str) -> None:
        package = self._config.subject.build.package
        if package and log_gaps.QUOTA.search(log):
            self._note_missing(*log_gaps.dropped(log, package, activity.pids(self._phone, package)))

    def _note_missing(self, *reasons: str) -> None:
        for reason in reasons:
            self._install.recorder.note(f"some evidence is missing: {reason}")

    def _succeeded(self) -> bool:
        """A call can return a failed self-check or a damaged picture, which errors may explain."""
        session, problems = self._install.session, self._install.recorder.all(Problem)
        bad = any(each.cause.symptom or each.cause.damage for each in problems[-1:])
        return session.succeeded and not bad

    def _loaded_libraries(self) -> tuple[str, ...] | None:
        session = self._install.session
        if not session.build.debuggable or (session.library and session.library.name):
            return None
        with suppress(Unsupported):
            return _if_possible(
                lambda: tuple(run_as.loaded_libraries(self._phone, session.build.package))
            )
        return None

    def _of_this_build(self, log: str) -> str:
        """What an older build logged before the upgrade says nothing against this one."""
        start = self._install.upgraded_at
        return log if start is None else log.encode()[start - self._mark :].decode()

    def _crashes(self, log: str, exits: tuple[Exit, ...]) -> list[Finding]:
        package = self._config.subject.build.package
        if not (package and (log or exits)):
            return []
        found = diagnose(Evidence(package=package, log=log, exits=exits))
        return [each for each in found if cause_of(each.cause).crash]

    @cached_property
    def _adapters(self) -> tuple[str, ...]:
        return npu.survey(self._phone).adapters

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
