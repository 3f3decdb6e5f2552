"""A phone's install state. It outlives tests, so that all who can share a download do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from farm.android.phone import Phone
from farm.android.replies import ALLOW_SHELL
from farm.apk import Build
from farm.app import download, fresh
from farm.app.config import WorkerConfig
from farm.app.download import Meter
from farm.app.picture import Picture
from farm.app.recorder import Recorder
from farm.app.session import Session
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.judge.facts import Asset, Event, Graph
from farm.pool import gate, leases
from farm.pool.jobs import COLD, DOWNLOADED, INSTALLED, OPENED
from farm.report.results import CellRecord

UPGRADED = "upgraded"

# An APK is on the phone three times while it installs, and a model needs room to unpack.
_APK_ROOM, _MODEL_ROOM = 3, 1.1


class Dependent(AppFailure):
    """Another test's failure, which that test has the evidence for."""


@dataclass
class Seen:
    """What has been learnt since the files on the phone last changed."""

    assets: list[Asset] | None = None
    pictures: dict[tuple[str, int, str, int], Picture] = field(default_factory=dict)
    files: dict[tuple[str, int, str, int], dict[str, str]] = field(default_factory=dict)
    """For each of those pictures, the evidence of the cell that made it."""
    first: dict[str, Picture] = field(default_factory=dict)
    loads: defaultdict[str, list[Graph]] = field(default_factory=lambda: defaultdict(list))
    logs: defaultdict[str, str] = field(default_factory=lambda: defaultdict(str))
    """For each tier, the log of its first load."""


class Install:
    recorder: Recorder
    """The running cell's."""

    def __init__(self, seat: WorkerConfig, phone: Phone, session: Session) -> None:
        self.seat, self.phone, self.session = seat, phone, session
        self.state = ""
        self.seen = Seen()
        self.reused = seat.reuse or not fresh.fetches_its_model(seat)
        self._failed_downloads: dict[str, CellRecord] = {}
        self._origin_due = (
            seat.profile.origin_once and seat.unit.chip.id == seat.matrix.reference_chip
        )

    def reach(self, needs: str, use: Callable[[], object]) -> None:
        """Move to a state. `use` generates an image, as the owner of an older build would."""
        if needs == INSTALLED:
            if self.state != INSTALLED:
                self._install_fresh(self.seat.subject.build)
        elif needs.startswith(UPGRADED):
            if self.state != needs:
                self._upgrade(needs, use)
        else:
            if self.state not in (DOWNLOADED, needs):
                self._reach_downloaded()
            if needs == COLD:
                self._clear_cache()

    def touch(self) -> None:
        """The app is about to run, so its first launch is spent."""
        if self.state == INSTALLED:
            self.state = OPENED

    def download(
        self, fault: str | None = None, until: Callable[[Meter], None] | None = None
    ) -> None:
        """Let the app download. `until` sees each move, and may raise to cut it short."""
        self._refuse_second_download(self.session.build)
        self.touch()
        mirrored = not self._origin_due
        with (
            self.recorder.step("update" if self.state == UPGRADED else "download"),
            download.sources(self.phone, self.seat, fault, mirrored) as urls,
        ):
            self._set_sources(urls, needed=bool(fault))
            before, self.state, self.seen = self.state, "", Seen()
            self._fetch(until, remember=not (fault or until) and before != "")
        self._origin_due &= bool(fault)
        if fault:
            self.session.stop()  # the faulty source would hold until the session ends
        elif before == OPENED:
            self.state = DOWNLOADED

    def _fetch(self, until: Callable[[Meter], None] | None, remember: bool) -> None:
        meter, mark = Meter(self.phone, self.seat, self.recorder), self.session.log.mark()

        def observe(event: Event | None) -> None:
            meter(event)
            if until:
                until(meter)

        call = self.session.call("download", limit="download")
        call.observer = observe
        try:
            self.session.run(call, self.recorder)
        except AppFailure as error:
            log = self.session.log.since(mark)
            blamed = download.blame(error, meter, self.phone, self.seat, log)
            if remember and isinstance(blamed, AppFailure):
                self._failed_downloads[self.session.build.sha256] = self.recorder.record
            raise blamed from None

    def _set_sources(self, urls: list[str], needed: bool) -> None:
        try:
            if urls:
                self.session.ask("set_sources", self.recorder, urls)
        except Unsupported as error:
            if needed:
                raise
            self.recorder.note(f"the mirror was not used: {error.message}")

    def _refuse_second_download(self, build: Build) -> None:
        """Unless the diagnosis put that failure down to the farm after all."""
        cell = self._failed_downloads.get(build.sha256)
        if cell and (cell.outcome == "failed" or cell.cause == "old-build-failed"):
            message = f"needs the download that failed in {cell.test}: {cell.message}"
            raise Dependent(message, cell.fix, cause=cell.cause)

    def _reach_downloaded(self) -> None:
        build = self.seat.subject.build
        self._refuse_second_download(build)
        if self.seat.reuse and self._install_over(build):
            self.download()
        else:
            if self.state not in (INSTALLED, OPENED):
                self._install_fresh(build)
            self.download()
        self.state = DOWNLOADED

    def _install_over(self, build: Build) -> bool:
        try:
            self._replace(build)
        except AppFailure as error:
            self.recorder.note(f"the download could not be kept: {error.message}")
            return False
        return True

    def _replace(self, build: Build) -> None:
        self._forget()
        with self.recorder.step("install"):
            self._put(build, replace=True)
        self.session.build, self.state = build, UPGRADED

    def _install_fresh(self, build: Build) -> None:
        self._forget()
        with self.recorder.step("install"):
            fresh.wipe(self.phone, self.seat)
            apks = sum(path.stat().st_size for path in build.paths)
            model = download.expected_bytes(self.seat) * fresh.fetches_its_model(self.seat)
            self.pass_gate(storage=int(apks * _APK_ROOM + model * _MODEL_ROOM))
            self._put(build)
        self.session.build, self.state = build, INSTALLED

    def _put(self, build: Build, replace: bool = False) -> None:
        """Many apps work without their permissions, so a refusal alone stops nothing."""
        self.session.ungranted = fresh.install(self.phone, self.seat, build, replace=replace)
        if self.session.ungranted:
            self.recorder.note(f"the phone does not let adb grant permissions. {ALLOW_SHELL}")

    def _upgrade(self, needs: str, use: Callable[[], object]) -> None:
        older = self.seat.subject.older[int(needs.partition(":")[2])]
        with self.recorder.step(f"use build {older.version_code}"):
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
                self.state = ""
            try:
                use()
            except AppFailure as error:
                # Its users met that bug too, and the new build must cope with what it left.
                self.recorder.note(f"build {older.version_code}: {error.message}")
        self._replace(self.seat.subject.build)
        self.recorder.graphs.clear()
        self.download()
        self.state = needs

    def _clear_cache(self) -> None:
        leases.check(self.phone, self.seat.lease)
        before, self.state = self.state, COLD
        try:
            with self.recorder.step("clear the compiled graphs"):
                self.session.ask("clear_cache", self.recorder)
        except Unsupported:
            self.state = before
            raise
        # The driver keeps memory between compiles, so each cold test starts in a new process.
        self.session.stop()
        self.seen = Seen()
        self.pass_gate()

    def _forget(self) -> None:
        self.state, self.seen = "", Seen()
        self.session.stop()
        self.session.library = None

    def pass_gate(self, *, storage: int = 0, cool: bool = False) -> None:
        def before_reboot() -> None:
            leases.check(self.phone, self.seat.lease)
            self.session.stop()

        gate.wait_until_fit(
            self.phone,
            self.seat.matrix,
            storage=storage,
            cool=cool,
            # A loaded model takes the memory that it is meant to take.
            check_memory=not self.session.running,
            on_wait=self.recorder.status,
            before_reboot=before_reboot,
        )
