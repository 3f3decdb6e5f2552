"""A phone's install state. It outlives tests, so that all who can share a download do."""

from __future__ import annotations

from collections.abc import Callable

from farm.android.apk import Build
from farm.android.logcat import LogCapture
from farm.android.phone import Phone
from farm.android.replies import ALLOW_SHELL
from farm.app import download, fresh
from farm.app.config import WorkerConfig
from farm.app.download import Meter
from farm.app.driver_handle import DriverHandle
from farm.app.generator import Generator, Interrupt
from farm.app.recorder import Recorder
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.facts import Event, Finding
from farm.pool import gate, leases
from farm.pool.jobs import COLD, DOWNLOADED, INSTALLED, OPENED
from farm.results.decide import Verdict

UPGRADED = "upgraded"

# An APK is on the phone three times while it installs, and a model needs room to unpack.
_APK_ROOM, _MODEL_ROOM = 3, 1.1


class Dependent(AppFailure):
    """Another test's failure, which that test has the evidence for."""


class Install:
    def __init__(self, config: WorkerConfig, phone: Phone, log: LogCapture) -> None:
        self.config, self.phone = config, phone
        self.session = DriverHandle(config, phone, log)
        self.generator = Generator(config, phone, self.session)
        self.reused = config.reuse or not fresh.fetches_its_model(config)
        self._state = ""
        self._failed_downloads: dict[str, tuple[str, Finding]] = {}
        """By build: the test in which it failed, and why."""
        self._origin_due = (
            config.profile.origin_once and config.unit.chip.id == config.matrix.reference_chip
        )

    @property
    def state(self) -> str:
        return self._state

    @property
    def recorder(self) -> Recorder:
        """The running attempt's."""
        return self._recorder

    @property
    def upgraded_at(self) -> int | None:
        """The place in the log at which this attempt replaced an older build."""
        return self._upgraded_at

    def begin(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._download_failed: Build | None = None
        self._upgraded_at: int | None = None
        self.session.begin(recorder)
        self.generator.begin(recorder)

    def end(self, verdict: Verdict, *, spoils: bool) -> None:
        """Leave a state that later attempts can trust."""
        lasting = verdict.outcome == "failed" or verdict.cause.name == "old-build-failed"
        if self._download_failed and lasting:
            failure = self._recorder.cell.test, verdict.findings[0]
            self._failed_downloads[self._download_failed.sha256] = failure
        if spoils and verdict.outcome != "skipped":
            self._state = ""
        if not verdict.farm_faults:
            self.session.tidy()
            return
        # What a broken attempt compiled stays on the phone, and nobody saw it being compiled.
        # A cold state is safe, because each test that needs it clears the compiled graphs.
        if not self.generator.undo() and self._state != COLD:
            self._state = ""
        self.session.stop()

    def reach(self, needs: str, use: Callable[[], object]) -> None:
        """Move to a state. `use` generates an image, as the owner of an older build would."""
        if needs == INSTALLED:
            if self._state != INSTALLED:
                self._install_fresh(self.config.subject.build)
        elif needs.startswith(UPGRADED):
            if self._state != needs:
                self._upgrade(needs, use)
        else:
            if self._state not in (DOWNLOADED, needs):
                self._reach_downloaded()
            if needs == COLD:
                self._clear_cache()

    def touch(self) -> None:
        """The app is about to run, so its first launch is spent."""
        if self._state == INSTALLED:
            self._state = OPENED

    def distrust(self) -> None:
        """What was seen of this install cannot be judged, so the next test gets a new one."""
        self._state = ""

    def download(
        self, fault: str | None = None, until: Callable[[Meter], None] | None = None
    ) -> None:
        """Let the app download. `until` sees each move, and may raise to cut it short."""
        self._refuse_second_download(self.session.build)
        self.touch()
        mirrored = not self._origin_due
        with (
            self._recorder.step("update" if self._state == UPGRADED else "download", Interrupt),
            download.sources(self.phone, self.config, fault, mirrored) as urls,
        ):
            self._set_sources(urls, needed=bool(fault))
            before, self._state = self._state, ""
            self.generator.forget()
            self._fetch(until, remember=not (fault or until) and before != "")
        self._origin_due &= bool(fault)
        if fault:
            self.session.stop()  # the faulty source would hold until the session ends
        elif before == OPENED:
            self._state = DOWNLOADED

    def pass_gate(self, *, storage: int = 0, cool: bool = False) -> None:
        def before_reboot() -> None:
            leases.check(self.phone, self.config.lease)
            self.session.stop()

        gate.wait_until_fit(
            self.phone,
            self.config.matrix,
            storage=storage,
            cool=cool,
            # A loaded model takes the memory that it is meant to take.
            check_memory=not self.session.running,
            on_wait=self._recorder.status,
            before_reboot=before_reboot,
        )

    def _fetch(self, until: Callable[[Meter], None] | None, remember: bool) -> None:
        meter, mark = Meter(self.phone, self.config, self._recorder), self.session.log.mark()

        def observe(event: Event | None) -> None:
            meter(event)
            if until:
                until(meter)

        try:
            self.session.call("download", limit="download", observer=observe)
        except AppFailure as error:
            log = self.session.log.since(mark)
            blamed = download.blame(error, meter, self.phone, self.config, log)
            if remember and isinstance(blamed, AppFailure):
                self._download_failed = self.session.build
            raise blamed from None

    def _set_sources(self, urls: list[str], needed: bool) -> None:
        try:
            if urls:
                self.session.ask("set_sources", urls)
        except Unsupported as error:
            if needed:
                raise
            self._recorder.note(f"the mirror was not used: {error.message}")

    def _refuse_second_download(self, build: Build) -> None:
        if build.sha256 in self._failed_downloads:
            test, why = self._failed_downloads[build.sha256]
            message = f"needs the download that failed in {test}: {why.message}"
            raise Dependent(message, why.fix, cause=why.cause)

    def _reach_downloaded(self) -> None:
        build = self.config.subject.build
        self._refuse_second_download(build)
        kept = self.config.reuse and self._install_over(build)
        if not kept and self._state not in (INSTALLED, OPENED):
            self._install_fresh(build)
        self.download()
        self._state = DOWNLOADED

    def _install_over(self, build: Build) -> bool:
        try:
            self._replace(build)
        except AppFailure as error:
            self._recorder.note(f"the download could not be kept: {error.message}")
            return False
        return True

    def _replace(self, build: Build) -> None:
        self._forget()
        with self._recorder.step("install"):
            self._put(build, replace=True)
        self._state = UPGRADED

    def _install_fresh(self, build: Build) -> None:
        self._forget()
        with self._recorder.step("install"):
            fresh.wipe(self.phone, self.config)
            apks = sum(path.stat().st_size for path in build.paths)
            model = download.expected_bytes(self.config) * fresh.fetches_its_model(self.config)
            self.pass_gate(storage=int(apks * _APK_ROOM + model * _MODEL_ROOM))
            self._put(build)
        self._state = INSTALLED

    def _put(self, build: Build, replace: bool = False) -> None:
        """Many apps work without their permissions, so a refusal alone stops nothing."""
        refused = fresh.install(self.phone, self.config, build, replace=replace)
        self.session.installed(build, all_granted=not refused)
        if refused:
            self._recorder.note(f"the phone does not let adb grant permissions. {ALLOW_SHELL}")

    def _upgrade(self, needs: str, use: Callable[[], object]) -> None:
        older = self.config.subject.older[int(needs.partition(":")[2])]
        with self._recorder.step(f"use build {older.version_code}"):
            try:
                self._refuse_second_download(older)
                self._install_fresh(older)
                self.download()
            except AppFailure as error:
                raise FarmFault(
                    f"build {older.version_code} could not be set up: {error.message}",
                    "keep its model published, or take it out of app.upgrade_from",
                    cause="old-build-failed",
                ) from error
            finally:
                self._state = ""
            try:
                use()
            except AppFailure as error:
                # Its users met that bug too, and the new build must cope with what it left.
                self._recorder.note(f"build {older.version_code}: {error.message}")
        self._replace(self.config.subject.build)
        self._upgraded_at = self.session.log.mark()
        self.download()
        self._state = needs

    def _clear_cache(self) -> None:
        leases.check(self.phone, self.config.lease)
        before, self._state = self._state, COLD
        try:
            with self._recorder.step("clear the compiled graphs"):
                self.session.ask("clear_cache")
        except Unsupported:
            self._state = before
            raise
        # The driver keeps memory between compiles, so each cold test starts in a new process.
        self.session.stop()
        self.generator.forget()
        self.pass_gate()

    def _forget(self) -> None:
        self._state = ""
        self.generator.forget()
        self.session.stop()
