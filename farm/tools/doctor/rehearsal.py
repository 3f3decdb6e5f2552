"""Tries one by one, with a tiny app of our own, the things that a run needs from a phone."""

from __future__ import annotations

import hashlib
import io
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from farm.android import (
    activity,
    app_memory,
    app_storage,
    backup,
    files,
    health,
    log_gaps,
    network,
    packages,
    screen,
    settings,
    vendor,
)
from farm.android.automator import Automator
from farm.android.automator_server import DEX, JAR
from farm.android.hierarchy import Node
from farm.android.logcat import TAG, LogCapture
from farm.android.phone import FARM_DIR, Phone
from farm.android.prompts import PromptPolicy
from farm.android.props import identify
from farm.android.video import Recording
from farm.clock import Deadline
from farm.drivers.ui.gallery import Gallery
from farm.errors import AppFailure, FarmError, FarmFault, PhoneLost, Unsupported
from farm.language import Phrase, _, later, phrase
from farm.matrix.inputs import InputFile
from farm.tools.doctor.steps import REPORT_IT, RehearsalStep, Result, not_tried
from farm.tools.doctor.transcript import TranscribedPhone

PACKAGE, LABEL = "dev.dimensityfarm.rehearsal", "Farm Rehearsal"
APP = Path(__file__).with_name("app")
APK = APP / "rehearsal.apk"
BEFORE_TAP, AFTER_TAP = "Download", "Fill in the field first"
FOLDERS = (f"{FARM_DIR}/rehearsal", "/sdcard/Download/dimensity-farm-rehearsal")
PICTURES = "/sdcard/Pictures/dimensity-farm-rehearsal"
CONTENT = "a file from dimensity-farm, 天玑\n".encode()
TRIAL_SECONDS, TIDY_SECONDS = 90, 15
INSTALL_SECONDS, COMMAND_SECONDS, SCREEN_SECONDS = 45, 15, 5


@dataclass(frozen=True)
class RehearsalOptions:
    prompts: PromptPolicy = PromptPolicy()  # noqa: RUF009
    needs_screen: bool = True
    """Whether the project's driver reads and taps the screen."""
    bridged: bool = False


class Rehearsal:
    """Each step returns what it saw, raises Unsupported for a limit, or raises its failure.

    The caller holds the phone's lease, and calls `tidy` whatever happens.
    """

    def __init__(self, phone: TranscribedPhone, options: RehearsalOptions) -> None:
        self._deadline, self._options = Deadline(TRIAL_SECONDS), options
        self._phone = replace(
            phone, timeout=COMMAND_SECONDS, seconds_left=lambda: self._deadline.left
        )
        self._folder = tempfile.TemporaryDirectory(prefix="farm-rehearsal-")
        self._log = LogCapture(self._phone, Path(self._folder.name, "logcat.txt"))
        self._automator = Automator(self._phone)
        self._recording = Recording(self._phone)
        self._steps: dict[str, RehearsalStep] = {}
        self._props: vendor.Props = {}

    def try_parts(self, stop: threading.Event) -> list[RehearsalStep]:
        trials: list[tuple[str, Callable[[], Phrase], str]] = [
            ("adb", self._identify, ""),
            (later("settings"), self._settings, "adb"),
            (later("files"), self._files, "adb"),
            (later("install"), self._install, "adb"),
            (later("grant"), self._grant, "install"),
            (later("log level"), self._log_level, "adb"),
            (later("launch"), self._launch, "install"),
            (later("screenshot"), self._screenshot, "adb"),
            (later("screen dump"), self._dump, "launch"),
            (later("tap"), self._tap, "screen dump"),
            (later("log"), self._read_log, "log level"),
            (later("ports"), self._ports, "adb"),
            (later("memory"), self._memory, "adb"),
            (later("app memory"), self._app_memory, "launch"),
            (later("app storage"), self._app_storage, "install"),
            (later("heat"), self._heat, "adb"),
            (later("cut-off"), self._cut_off, "install"),
            (later("gallery"), self._gallery, "files"),
            (later("video"), self._video, "launch"),
        ]
        for name, action, needs in trials:
            if stop.is_set():
                break
            self._steps[name] = self._try(name, action, needs)
        return list(self._steps.values())

    def tidy(self) -> list[RehearsalStep]:
        """Put the phone back as it was. It may be called again, after the standard run."""
        steps = []
        actions = {later("uninstall"): self._uninstall, later("restore"): self._restore}
        for name, action in actions.items():
            self._deadline = Deadline(TIDY_SECONDS)
            steps.append(self._try(name, action, "adb"))
        self._folder.cleanup()
        return steps

    def _try(self, name: str, action: Callable[[], Phrase], needs: str) -> RehearsalStep:
        self._phone.transcript.begin(name)
        if needs and not (needs in self._steps and self._steps[needs].was_done):
            return not_tried(name, needs)
        if self._deadline.expired:
            fix = phrase("Fix the slow step above.")
            return RehearsalStep(name, "failed", phrase("the time was up"), fix)
        try:
            return RehearsalStep(name, "worked", action())
        except FarmError as error:
            message = Phrase(error.message.removeprefix(f"{self._phone.serial}: "))
            if isinstance(error, AppFailure):
                return RehearsalStep(name, "our bug", message, REPORT_IT)
            result: Result = "limited" if isinstance(error, Unsupported) else "failed"
            return RehearsalStep(name, result, message, Phrase(error.fix))
        except Exception as error:
            # A reply that we did not foresee would stop a run too. The record is for this.
            detail = phrase("a bug in dimensity-farm: {error}", error=repr(error))
            return RehearsalStep(name, "failed", detail, REPORT_IT)

    def _identify(self) -> Phrase:
        self._props = props = self._phone.props()
        system = vendor.system_of(props)
        android = f"Android {props.get('ro.build.version.release', '?')}"
        if system.makers:
            return Phrase(f"{android}, {system.name} {system.version_in(props)}")
        return Phrase(android)

    def _settings(self) -> Phrase:
        screen.keep_awake(self._phone)
        return phrase("the screen is unlocked, and stays on")

    def _files(self) -> Phrase:
        for folder in FOLDERS:
            path = f"{folder}/a file.txt"
            self._phone.push(CONTENT, path)
            seen = (
                self._phone.read(path),
                [(file.path, file.bytes) for file in files.list_files(self._phone, folder)],
                files.sha256(self._phone, [path])[path],
            )
            if seen != (CONTENT, [(path, len(CONTENT))], hashlib.sha256(CONTENT).hexdigest()):
                message = _("{path} came back changed: {seen}").format(path=path, seen=seen)
                raise FarmFault(message, _("Try another cable."))
            files.remove(self._phone, folder)
        return phrase("pushed, listed, hashed, pulled and removed, in shared storage too")

    def _install(self) -> Phrase:
        if packages.present(self._phone, PACKAGE):
            packages.uninstall(self._phone, PACKAGE)
        policy = replace(self._options.prompts, names=(PACKAGE, LABEL))
        with backup.no_restore(self._phone):
            prompt = packages.install(self._phone, [APK], timeout=INSTALL_SECONDS, prompts=policy)
        if packages.info(self._phone, PACKAGE) is None:
            raise FarmFault(_("`pm` reported success, but `dumpsys package` does not list the app"))
        if not prompt:
            return phrase("installed, with no prompt")
        if policy.to_allow:
            message = _("the phone showed {prompt}. If you had to tap it, an unattended run stops")
            raise Unsupported(message.format(prompt=prompt), policy.to_allow)
        return phrase("installed, through the prompt {prompt}", prompt=prompt)

    def _grant(self) -> Phrase:
        name = "POST_NOTIFICATIONS" if identify(self._props).sdk >= 33 else "READ_EXTERNAL_STORAGE"
        if packages.grant(self._phone, PACKAGE, [f"android.permission.{name}"]):
            message = _("adb may not grant permissions, so an app that asks for one will wait")
            raise Unsupported(message, vendor.advice(self._props, "input"))
        return phrase("a permission was granted")

    def _log_level(self) -> Phrase:
        self._log.start()
        if gaps := log_gaps.show_all(self._phone):
            message = _("adb may not change the level, and {gaps}").format(gaps="; ".join(gaps))
            raise Unsupported(message, _("Have the app log what matters at INFO or above."))
        if log_gaps.by_level(self._props):
            return phrase("raised for the run")
        return phrase("every level is kept")

    def _launch(self) -> Phrase:
        self._recording.start()
        activity.start(self._phone, PACKAGE, ".Main")
        for _poll in Deadline(SCREEN_SECONDS).polls(0.3):
            front = activity.foreground(self._phone)
            if front == PACKAGE and activity.pids(self._phone, PACKAGE):
                return phrase("the app runs, in front")
        self._fail_if_dead()
        message = _("the app runs, but {other} is in front").format(other=front or "?")
        raise FarmFault(message, _("Look at the screen, and turn off whatever covers the app."))

    def _fail_if_dead(self) -> None:
        if not activity.pids(self._phone, PACKAGE):
            raise AppFailure(_("our app has stopped running"))

    def _screenshot(self) -> Phrase:
        screen.screenshot(self._phone)
        return phrase("a whole PNG")

    def _dump(self) -> Phrase:
        self._on_screen(lambda: self._await(BEFORE_TAP))
        return phrase("the app's button was found")

    def _tap(self) -> Phrase:
        if self._steps["screen dump"].result != "worked":
            raise Unsupported(_("there is no button to tap without a screen dump"))
        self._on_screen(lambda: self._automator.tap(*self._await(BEFORE_TAP).box.centre))
        self._on_screen(lambda: self._await(AFTER_TAP))
        return phrase("the app took the tap")

    def _await(self, text: str) -> Node:
        for _poll in Deadline(SCREEN_SECONDS).polls(0.3):
            own = [node for node in self._automator.nodes() if node.package == PACKAGE]
            if found := next((node for node in own if node.text == text), None):
                return found
        self._fail_if_dead()
        message = _("the screen does not show '{text}'").format(text=text)
        if own and text == BEFORE_TAP:  # The phone shows our window, and we drew it wrongly.
            raise AppFailure(message)
        raise FarmFault(message, vendor.advice(self._props, "input"))

    def _on_screen(self, action: Callable[[], object]) -> None:
        try:
            action()
        except FarmFault as fault:
            if self._options.needs_screen or isinstance(fault, PhoneLost):
                raise
            message = _("{problem} (only the ui driver needs this)").format(problem=fault.message)
            raise Unsupported(message, fault.fix) from None

    def _read_log(self) -> Phrase:
        self._phone.run(["log", "-p", "v", "-t", TAG, "rehearsal: from the shell"], check=False)
        log = self._log.since(0)
        fix = _("Turn logging on in Developer options, and make its buffers larger.")
        if self._log.gaps:
            raise Unsupported(self._log.gaps[0])
        if "rehearsal: " not in log:
            raise Unsupported(_("no VERBOSE line arrived, so a run will lack some evidence"), fix)
        if gaps := log_gaps.dropped(log, PACKAGE):
            raise Unsupported(gaps[0], _("Have the app log fewer lines."))
        return phrase("a VERBOSE line arrived")

    def _ports(self) -> Phrase:
        fix = _("Leave `mirror` off for this phone, or run on the host that it is plugged into.")
        if self._options.bridged:
            raise Unsupported(_("`adb reverse` ends at the bridge, so the mirror cannot work"), fix)
        # A socket on this host cannot be replayed, so only the outcome is recorded.
        plain = Phone(self._phone.server, self._phone.serial, COMMAND_SECONDS)
        reply = self._phone.transcript.exchange(["reverse"], lambda: {"arrived": _loops(plain)})
        if not reply["arrived"]:
            message = _("nothing came back through `adb reverse`, which the mirror needs")
            raise Unsupported(message, fix)
        return phrase("bytes went to a port on the phone, and came back through `adb reverse`")

    def _memory(self) -> Phrase:
        return phrase(
            "{memory} MB of memory and {storage} MB of storage are free",
            memory=health.memory(self._phone).available >> 20,
            storage=health.free_storage(self._phone) >> 20,
        )

    def _app_memory(self) -> Phrase:
        used = app_memory.read(self._phone, PACKAGE)
        if used is None:
            fix = _("Use `budgets.free_memory` in place of `budgets.app_memory`.")
            raise Unsupported(_("`dumpsys meminfo` gave no figure for the app"), fix)
        if used.dma is None:
            return phrase("PSS {size} MB; DMA buffers cannot be read", size=used.pss >> 20)
        return phrase("PSS {size} MB; DMA buffers can be read", size=used.pss >> 20)

    def _app_storage(self) -> Phrase:
        if app_storage.read(self._phone, PACKAGE) is None:
            message = _("Android does not say how much an app stores, which helps to prove `fresh`")
            raise Unsupported(message, _("Set `app.assets_dir`, if adb can read that folder."))
        return phrase("Android says how much the app stores")

    def _heat(self) -> Phrase:
        skin, battery = health.thermal(self._phone).skin, health.battery(self._phone)
        if skin is None:
            message = _("the phone gives no skin temperature, so a run cannot wait for it to cool")
            raise Unsupported(message, _("Let it rest before timed runs."))
        return phrase("skin {skin} °C, battery {level}%", skin=f"{skin:.1f}", level=battery.level)

    def _cut_off(self) -> Phrase:
        with network.cut_off(self._phone, PACKAGE):
            down = network.is_down(self._phone)
        if down:
            message = _("the rule works, but the phone has no network")
            raise Unsupported(message, _("Join a Wi-Fi network."))
        return phrase("Android set the firewall's rule for the app, and lifted it")

    def _gallery(self) -> Phrase:
        gallery, png = Gallery(self._phone), io.BytesIO()
        Image.new("RGB", (256, 256), "grey").save(png, "PNG")
        try:
            gallery.add("image", InputFile("rehearsal.png", png.getvalue()))
        except PhoneLost:
            raise
        except FarmFault as fault:
            message = _("{problem} (only input files with the ui driver need this)")
            raise Unsupported(message.format(problem=fault.message), fault.fix) from None
        finally:
            gallery.clear()
        return phrase("a pushed picture was listed, and removed")

    def _video(self) -> Phrase:
        if not self._recording.keep():
            raise Unsupported(_("`screenrecord` gave no video, so reports will have none"))
        return phrase("a whole MP4")

    def _uninstall(self) -> Phrase:
        self._recording.drop()
        self._automator.close()
        self._log.stop()
        if not packages.present(self._phone, PACKAGE):
            return phrase("the app is not on the phone")
        packages.uninstall(self._phone, PACKAGE)
        return phrase("the app is gone")

    def _restore(self) -> Phrase:
        try:
            self._phone.run(["rm", "-rf", *FOLDERS, PICTURES, DEX, JAR])
        finally:
            settings.restore(self._phone)
        return phrase("each changed setting is back, and the files are gone")


def _loops(phone: Phone) -> bool:
    """Whether bytes sent to a reversed port on the phone arrive on this host."""
    with socket.create_server(("127.0.0.1", 0)) as host:
        host.settimeout(SCREEN_SECONDS)
        port = phone.reverse(host.getsockname()[1])
        try:
            with suppress(OSError), phone.connect(f"tcp:{port}") as outward:
                outward.sendall(b"?")
                with host.accept()[0] as inward:
                    inward.settimeout(SCREEN_SECONDS)
                    return inward.recv(1) == b"?"
            return False
        finally:
            phone.remove_reverse(port)
