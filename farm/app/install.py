"""Moves a phone between install states: installed, downloaded, cold and upgraded."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from farm.android.apk import Build
from farm.android.replies import ALLOW_SHELL
from farm.app import download, fresh
from farm.app.arrival import Arrival
from farm.app.attempt import Attempt
from farm.app.download_meter import Meter, expected_bytes
from farm.app.driver_handle import DriverHandle
from farm.app.generator import Interrupt
from farm.errors import AppFailure, FarmFault, Unsupported
from farm.facts import Event
from farm.language import phrase
from farm.model.mirror.serve import PhoneMirror
from farm.pool import gate, leases
from farm.pool.jobs import COLD, DOWNLOADED, INSTALLED, OPENED, UPGRADED
from farm.results.claims import OWN_SOURCE, ProofRecord
from farm.results.decide import Verdict

# An APK is on the phone three times while it installs, and a model needs room to unpack.
_APK_ROOM, _MODEL_ROOM = 3, 1.1


class Dependent(AppFailure):
    """Another test's failure, which that test has the evidence for."""


class Install:
    def __init__(self, attempt: Attempt, driver: DriverHandle) -> None:
        self._attempt, self._driver, self._installed = attempt, driver, attempt.installed
        self._config, self._phone, self._recorder = attempt.config, attempt.phone, attempt.recorder

    def reach(self, needs: str, use: Callable[[], object]) -> None:
        """Move to a state. `use` generates an image, as the owner of an older build would."""
        state = self._installed.state
        if needs == INSTALLED:
            if state != INSTALLED:
                self._install_fresh(self._config.subject.build)
        elif needs.startswith(UPGRADED):
            if state != needs:
                self._upgrade(needs, use)
        else:
            if state not in (DOWNLOADED, needs):
                self._reach_downloaded()
            if needs == COLD:
                self._clear_cache()

    def leave(self, verdict: Verdict, *, spoils: bool) -> None:
        """Leave a state that later attempts can trust."""
        attempt, installed = self._attempt, self._installed
        lasting = verdict.outcome == "failed" or verdict.cause.name == "old-build-failed"
        if attempt.failed_download and lasting:
            failure = self._recorder.cell.test, verdict.findings[0]
            installed.failed_downloads[attempt.failed_download.sha256] = failure
        if spoils and verdict.outcome != "skipped":
            installed.state = ""
        if not verdict.farm_faults:
            installed.proofs.clear()
            self._driver.tidy()
            return
        installed.seen, installed.assets = attempt.seen_before, None
        # What a broken attempt compiled stays on the phone, and nobody saw it being compiled.
        # A cold state is safe, because each test that needs it clears the compiled graphs.
        if attempt.new_work and installed.state != COLD:
            installed.state = ""
        self._driver.stop()

    def download(
        self, fault: str | None = None, until: Callable[[Meter], None] | None = None
    ) -> None:
        """Let the app download. `until` sees each move, and may raise to cut it short."""
        installed = self._installed
        self._fail_if_download_failed(installed.build)
        installed.touch()
        before, plain = installed.state, not (fault or until)
        first = plain and before == OPENED and self._attempt.on_build_under_test
        mirrored = not (first and self._config.own_source)
        name = "update" if before == UPGRADED else "download"
        with (
            self._recorder.step(name, Interrupt, kind="download"),
            download.sources(self._phone, self._config, fault, mirrored) as (urls, mirror),
        ):
            if not self._set_sources(urls, needed=bool(fault)):
                mirror = None
            installed.state = ""
            self._attempt.forget_model()
            earlier = len(self._attempt.graphs)
            meter = self._fetch(mirror, until, remember=plain and before != "")
        installed.seen.in_download = tuple(self._attempt.graphs[earlier:])
        installed.mirrored = mirror.asked if mirror else set()
        installed.updated_model = before == UPGRADED and meter.started
        if fault:
            self._driver.stop()  # the faulty source would hold until the session ends
            if fault == "dead" and mirror and not mirror.dead_requests:
                raise Unsupported("the app never asked the dead source that it was given")
        elif before == OPENED:
            installed.state = DOWNLOADED
        if first and installed.arrival:
            installed.arrival.downloaded, installed.arrival.own_source = True, mirror is None
            self.look_for_arrival()

    def look_for_arrival(self, listed: int = 0) -> None:
        """Some apps fetch a tier only when it is used. `listed` counts the model's files."""
        arrival, made = self._installed.arrival, self._installed.seen.made
        if not (arrival and arrival.downloaded):
            return
        if listed and arrival.listed_none:
            proof = arrival.by_listing(listed)
        else:
            proof = arrival.proof(pictures=sum(len(each.picture.data) for each in made))
        if proof.state == "proved":
            proof = arrival.unpacked() or proof
        self._installed.proofs.append(proof)
        if proof.state != "unproved":
            self._installed.arrival = None
        if proof.state == "proved" and arrival.own_source:
            said = phrase("one phone downloaded the model from the app's own source")
            own = ProofRecord(claim="fresh", part=OWN_SOURCE, state="proved", examined=said)
            self._installed.proofs.append(own)

    def pass_gate(self, *, storage: int = 0, cool: bool = False) -> None:
        def before_reboot() -> None:
            leases.check(self._phone, self._config.lease)
            self._driver.stop()

        waiting = False

        def on_wait(message: str) -> None:
            nonlocal waiting
            if not waiting:
                waiting = True
                stack.enter_context(self._recorder.step("wait for the phone", kind="wait"))
            self._recorder.status(message)

        with ExitStack() as stack:
            gate.wait_until_fit(
                self._phone,
                self._config.matrix,
                storage=storage,
                cool=cool,
                # A loaded model takes the memory that it is meant to take.
                check_memory=self._installed.running is None,
                on_wait=on_wait,
                before_reboot=before_reboot,
            )

    def _fetch(
        self, mirror: PhoneMirror | None, until: Callable[[Meter], None] | None, remember: bool
    ) -> Meter:
        meter, mark = Meter(self._phone, self._config, self._recorder), self._attempt.log.mark()

        def observe(event: Event | None) -> None:
            meter(event)
            if until:
                until(meter)

        try:
            self._driver.call("download", limit="download", observer=observe)
        except AppFailure as error:
            log = self._attempt.log.since(mark)
            blamed = download.blame(error, meter, self._phone, self._config, log, mirror)
            if remember and isinstance(blamed, AppFailure):
                self._attempt.failed_download = self._installed.build
            raise blamed from None
        if mirror and mirror.unserved:  # An app may go on without a file, and fail much later.
            raise FarmFault(f"the mirror failed: {mirror.failures[-1]}", cause="mirror-failed")
        return meter

    def _set_sources(self, urls: list[str], needed: bool) -> bool:
        try:
            if urls:
                self._driver.ask("set_sources", urls)
        except Unsupported as error:
            if needed:
                raise
            self._recorder.note(f"the mirror was not used: {error.message}")
            return False
        return True

    def _fail_if_download_failed(self, build: Build) -> None:
        if build.sha256 in self._installed.failed_downloads:
            test, why = self._installed.failed_downloads[build.sha256]
            message = f"needs the download that failed in {test}: {why.message}"
            raise Dependent(message, why.fix, cause=why.cause)

    def _reach_downloaded(self) -> None:
        build = self._config.subject.build
        self._fail_if_download_failed(build)
        kept = self._config.reuse and self._install_over(build)
        if not kept and self._installed.state not in (INSTALLED, OPENED):
            self._install_fresh(build)
        self.download()
        self._installed.state = DOWNLOADED

    def _install_over(self, build: Build) -> bool:
        try:
            self._replace(build)
        except AppFailure as error:
            self._recorder.note(f"the download could not be kept: {error.message}")
            return False
        return True

    def _replace(self, build: Build) -> None:
        self._forget()
        with self._recorder.step("install", kind="install"):
            self._put(build, replace=True)
        self._installed.state = UPGRADED

    def _install_fresh(self, build: Build) -> None:
        config, downloads = self._config, self._config.matrix.app.downloads
        self._forget()
        with self._recorder.step("install", kind="install"):
            fresh.wipe(self._phone, config)
            apks = sum(path.stat().st_size for path in build.paths)
            model = expected_bytes(config) if downloads else 0
            self.pass_gate(storage=int(apks * _APK_ROOM + model * _MODEL_ROOM))
            self._put(build)
            if downloads and build == config.subject.build and not config.reuse:
                self._installed.arrival = arrival = Arrival(self._phone, config)
                self._installed.proofs += filter(None, [arrival.doubt])
        self._installed.state = INSTALLED

    def _put(self, build: Build, replace: bool = False) -> None:
        """Many apps work without their permissions, so a refusal alone stops nothing."""
        under_test = build.package and build == self._config.subject.build
        if under_test and (note := fresh.check_page_size(self._phone, self._config)):
            self._recorder.note(note)
        refused = fresh.install(self._phone, self._config, build, replace=replace)
        installed, attempt = self._installed, self._attempt
        # Nothing that the last build said holds for this one.
        installed.build, installed.all_granted, installed.library = build, not refused, None
        installed.uid, attempt.graphs, attempt.app_failed = None, [], False
        if refused:
            self._recorder.note(f"the phone does not let adb grant permissions. {ALLOW_SHELL}")

    def _upgrade(self, needs: str, use: Callable[[], object]) -> None:
        attempt, older = self._attempt, self._config.subject.older[int(needs.partition(":")[2])]
        with self._recorder.step(f"use build {older.version_code}"):
            try:
                self._fail_if_download_failed(older)
                self._install_fresh(older)
                self.download()
            except AppFailure as error:
                raise FarmFault(
                    f"build {older.version_code} could not be set up: {error.message}",
                    "keep its model published, or take it out of app.upgrade_from",
                    cause="old-build-failed",
                ) from error
            finally:
                self._installed.state = ""
            try:
                use()
            except AppFailure as error:
                # Its users met that bug too, and the new build must cope with what it left.
                self._recorder.note(f"build {older.version_code}: {error.message}")
        self._replace(self._config.subject.build)
        attempt.upgraded, attempt.log_from = True, attempt.log.mark()
        self.download()
        self._installed.state = needs

    def _clear_cache(self) -> None:
        leases.check(self._phone, self._config.lease)
        before, self._installed.state = self._installed.state, COLD
        try:
            with self._recorder.step("clear the compiled graphs", kind="install"):
                self._driver.ask("clear_cache")
        except Unsupported:
            self._installed.state = before
            raise
        # The driver keeps memory between compiles, so each cold test starts in a new process.
        self._driver.stop()
        self._attempt.forget_model()
        self.pass_gate()

    def _forget(self) -> None:
        installed = self._installed
        installed.state, installed.arrival = "", None
        installed.proofs.clear()
        self._attempt.forget_model()
        self._driver.stop()
