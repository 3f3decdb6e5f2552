"""Tries, with a tiny app of our own, everything that a run needs from a phone."""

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
from typing import Literal

from PIL import Image

from farm.android import (
    activity,
    app_memory,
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
from farm.android.automator_server import JAR
from farm.android.hierarchy import Node
from farm.android.logcat import TAG, LogCapture
from farm.android.phone import FARM_DIR, Phone
from farm.android.prompts import PromptPolicy
from farm.android.props import identify
from farm.android.transcript import NotRecorded, TranscribedPhone, Transcript
from farm.android.video import Recording
from farm.clock import Deadline
from farm.drivers.ui.gallery import Gallery
from farm.errors import FarmError, FarmFault, PhoneLost, Unsupported
from farm.matrix.inputs import InputFile

PACKAGE, LABEL = "dev.dimensityfarm.rehearsal", "Farm Rehearsal"
APK = Path(__file__).with_name("app") / "rehearsal.apk"
BEFORE_TAP, AFTER_TAP = "waiting for a tap", "tapped"
FOLDERS = (f"{FARM_DIR}/rehearsal", "/sdcard/Download/dimensity-farm-rehearsal")
CONTENT = "a file from dimensity-farm, 天玑\n".encode()
# With one slow start of the screen's reader, these add up to less than three minutes.
TRIAL_SECONDS, TIDY_SECONDS = 90, 15
INSTALL_SECONDS, COMMAND_SECONDS, SCREEN_SECONDS = 45, 15, 5

Result = Literal["worked", "limited", "failed", "not tried"]
"""`limited` lets a run go on with less evidence or fewer checks. `failed` would stop it."""


@dataclass(frozen=True)
class RehearsalOptions:
    prompts: PromptPolicy = PromptPolicy()  # noqa: RUF009
    needs_screen: bool = True
    """Whether the project's driver reads and taps the screen."""
    bridged: bool = False


@dataclass(frozen=True)
class RehearsalStep:
    name: str
    result: Result
    detail: str
    fix: str = ""


def rehearse(
    phone: Phone,
    transcript: Transcript,
    options: RehearsalOptions,
    stop: threading.Event | None = None,
) -> list[RehearsalStep]:
    """The caller holds the phone's lease. After `stop`, the phone is only put back as it was."""
    with tempfile.TemporaryDirectory(prefix="farm-rehearsal-") as folder:
        return _Rehearsal(phone, transcript, options, Path(folder)).run(stop or threading.Event())


class _Rehearsal:
    """Each step returns what it saw, raises Unsupported for a limit, or raises its failure."""

    def __init__(
        self, phone: Phone, transcript: Transcript, options: RehearsalOptions, folder: Path
    ) -> None:
        self._deadline = Deadline(TRIAL_SECONDS)
        self._transcript, self._options, self._real = transcript, options, phone
        self._phone = TranscribedPhone(
            phone.server, phone.serial, COMMAND_SECONDS, transcript, lambda: self._deadline.left
        )
        self._log = LogCapture(self._phone, folder / "logcat.txt")
        self._automator = Automator(self._phone)
        self._recording = Recording(self._phone)
        self._steps: dict[str, RehearsalStep] = {}
        self._props: vendor.Props = {}
        self._had_jar = True

    def run(self, stop: threading.Event) -> list[RehearsalStep]:
        trials: list[tuple[str, Callable[[], str], str]] = [
            ("adb", self._identify, ""),
            ("settings", self._settings, "adb"),
            ("files", self._files, "adb"),
            ("install", self._install, "adb"),
            ("grant", self._grant, "install"),
            ("log level", self._log_level, "adb"),
            ("launch", self._launch, "install"),
            ("screenshot", self._screenshot, "adb"),
            ("screen dump", self._dump, "launch"),
            ("tap", self._tap, "screen dump"),
            ("log", self._read_log, "log level"),
            ("ports", self._ports, "adb"),
            ("memory", self._memory, "adb"),
            ("app memory", self._app_memory, "launch"),
            ("heat", self._heat, "adb"),
            ("cut-off", self._cut_off, "install"),
            ("gallery", self._gallery, "files"),
            ("video", self._video, "launch"),
        ]
        try:
            for name, action, needs in trials:
                if stop.is_set():
                    break
                self._try(name, action, needs)
        finally:
            for name, action in (("uninstall", self._uninstall), ("restore", self._restore)):
                self._deadline = Deadline(TIDY_SECONDS)
                self._try(name, action, "adb")
        return list(self._steps.values())

    def _try(self, name: str, action: Callable[[], str], needs: str) -> None:
        if not self._transcript.begin(name):
            return
        earlier = self._steps.get(needs)
        if needs and (earlier is None or earlier.result in ("failed", "not tried")):
            step = RehearsalStep(name, "not tried", f"it needs the step '{needs}'")
        elif self._deadline.expired:
            step = RehearsalStep(name, "failed", "the time was up", "Fix the slow step above.")
        else:
            try:
                step = RehearsalStep(name, "worked", action())
            except FarmError as error:
                result: Result = "limited" if isinstance(error, Unsupported) else "failed"
                message = error.message.removeprefix(f"{self._phone.serial}: ")
                step = RehearsalStep(name, result, message, error.fix)
            except NotRecorded:
                raise
            except Exception as error:  # A reply that we did not foresee is what the record is for.
                fix = "This is a bug in dimensity-farm. Report it with the file from --save."
                step = RehearsalStep(name, "failed", repr(error), fix)
        self._steps[name] = step

    def _identify(self) -> str:
        self._props = props = self._phone.props()
        self._had_jar = files.presence(self._phone, JAR) == "present"
        system = vendor.system_of(props)
        android = f"Android {props.get('ro.build.version.release', '?')}"
        return f"{android}, {system.name} {system.version_in(props)}" if system.makers else android

    def _settings(self) -> str:
        screen.keep_awake(self._phone)
        return "the screen is unlocked, and stays on"

    def _files(self) -> str:
        for folder in FOLDERS:
            path = f"{folder}/a file.txt"
            self._phone.push(CONTENT, path)
            seen = (
                self._phone.read(path),
                [(file.path, file.bytes) for file in files.list_files(self._phone, folder)],
                files.sha256(self._phone, [path])[path],
            )
            if seen != (CONTENT, [(path, len(CONTENT))], hashlib.sha256(CONTENT).hexdigest()):
                raise FarmFault(f"{path} came back changed: {seen}", "Try another cable.")
            files.remove(self._phone, folder)
        return "pushed, listed, hashed, pulled and removed, in shared storage too"

    def _install(self) -> str:
        if packages.present(self._phone, PACKAGE):
            packages.uninstall(self._phone, PACKAGE)
        policy = replace(self._options.prompts, names=(PACKAGE, LABEL))
        with backup.no_restore(self._phone):
            prompt = packages.install(self._phone, [APK], timeout=INSTALL_SECONDS, prompts=policy)
        if packages.info(self._phone, PACKAGE) is None:
            raise FarmFault("`pm` reported success, but `dumpsys package` does not list the app")
        if prompt and policy.to_allow:
            message = f"the phone showed {prompt}. If you had to tap it, an unattended run stops"
            raise Unsupported(message, policy.to_allow)
        return f"installed, through the prompt {prompt}" if prompt else "installed, with no prompt"

    def _grant(self) -> str:
        name = "POST_NOTIFICATIONS" if identify(self._props).sdk >= 33 else "READ_EXTERNAL_STORAGE"
        if packages.grant(self._phone, PACKAGE, [f"android.permission.{name}"]):
            message = "adb may not grant permissions, so an app that asks for one will wait"
            raise Unsupported(message, vendor.advice(self._props, "input"))
        return "a permission was granted"

    def _log_level(self) -> str:
        self._log.start()
        if gaps := log_gaps.show_all(self._phone):
            fix = "Have the app log what matters at INFO or above."
            raise Unsupported(f"adb may not change the level, and {'; '.join(gaps)}", fix)
        return "raised for the run" if log_gaps.by_level(self._props) else "every level is kept"

    def _launch(self) -> str:
        self._recording.start()
        activity.start(self._phone, PACKAGE, ".Main")
        for _ in Deadline(SCREEN_SECONDS).polls(0.3):
            front = activity.foreground(self._phone)
            if front == PACKAGE and activity.pids(self._phone, PACKAGE):
                return "the app runs, in front"
        fix = "Look at the screen, and turn off whatever covers the app."
        raise FarmFault(f"the app is not running in front; {front or 'nothing'} is in front", fix)

    def _screenshot(self) -> str:
        screen.screenshot(self._phone)
        return "a whole PNG"

    def _dump(self) -> str:
        self._on_screen(lambda: self._await(BEFORE_TAP))
        return "the app's button was found"

    def _tap(self) -> str:
        if self._steps["screen dump"].result != "worked":
            raise Unsupported("there is no button to tap without a screen dump")
        self._on_screen(lambda: self._automator.tap(*self._await(BEFORE_TAP).box.centre))
        self._on_screen(lambda: self._await(AFTER_TAP))
        return "the app took the tap"

    def _await(self, text: str) -> Node:
        for _ in Deadline(SCREEN_SECONDS).polls(0.3):
            for node in self._automator.nodes():
                if node.package == PACKAGE and node.text.lower() == text:
                    return node
        raise FarmFault(f"the screen does not show '{text}'", vendor.advice(self._props, "input"))

    def _on_screen(self, action: Callable[[], object]) -> None:
        try:
            action()
        except FarmFault as fault:
            if self._options.needs_screen or isinstance(fault, PhoneLost):
                raise
            raise Unsupported(
                f"{fault.message} (only the ui driver needs this)", fault.fix
            ) from None

    def _read_log(self) -> str:
        self._phone.run(["log", "-p", "v", "-t", TAG, "rehearsal: from the shell"], check=False)
        log = self._log.since(0)
        fix = "Turn logging on in Developer options, and make its buffers larger."
        if "rehearsal: " not in log:
            raise Unsupported("no VERBOSE line arrived, so a run will lack some evidence", fix)
        if gaps := log_gaps.dropped(log, PACKAGE):
            raise Unsupported(gaps[0], "Have the app log fewer lines.")
        return "a VERBOSE line arrived"

    def _ports(self) -> str:
        fix = "Leave `mirror` off for this phone, or run on the host that it is plugged into."
        if self._options.bridged:
            raise Unsupported("`adb reverse` ends at the bridge, so the mirror cannot work", fix)
        # A socket on this host cannot be replayed, so only the outcome is recorded.
        reply = self._transcript.exchange(["reverse"], lambda: {"arrived": _loops(self._real)})
        if not reply["arrived"]:
            raise Unsupported(
                "nothing came back through `adb reverse`, which the mirror needs", fix
            )
        return "bytes went to a port on the phone, and came back through `adb reverse`"

    def _memory(self) -> str:
        memory, storage = health.memory(self._phone), health.free_storage(self._phone)
        return f"{memory.available >> 20} MB of memory and {storage >> 20} MB of storage are free"

    def _app_memory(self) -> str:
        used = app_memory.read(self._phone, PACKAGE)
        if used is None:
            fix = "Use `budgets.free_memory` in place of `budgets.app_memory`."
            raise Unsupported("`dumpsys meminfo` gave no figure for the app", fix)
        dma = "cannot" if used.dma is None else "can"
        limit = vendor.system_of(self._props).memory_ceiling(self._props)
        return f"PSS {used.pss >> 20} MB; DMA buffers {dma} be read" + (
            f"; this system stops an app above {limit >> 20} MB" if limit else ""
        )

    def _heat(self) -> str:
        skin, battery = health.thermal(self._phone).skin, health.battery(self._phone)
        if skin is None:
            message = "the phone reports no skin temperature, so a run cannot wait for it to cool"
            raise Unsupported(message, "Let it rest before timed runs.")
        return f"skin {skin:.1f} °C, battery {battery.level}%"

    def _cut_off(self) -> str:
        with network.cut_off(self._phone, PACKAGE):
            down = network.is_down(self._phone)
        if down:
            raise Unsupported(
                "the rule works, but the phone has no network", "Join a Wi-Fi network."
            )
        return "Android set the firewall's rule for the app, and lifted it"

    def _gallery(self) -> str:
        gallery, png = Gallery(self._phone), io.BytesIO()
        Image.new("RGB", (256, 256), "grey").save(png, "PNG")
        try:
            gallery.add("image", InputFile("rehearsal.png", png.getvalue()))
        except PhoneLost:
            raise
        except FarmFault as fault:
            message = f"{fault.message} (only input files with the ui driver need this)"
            raise Unsupported(message, fault.fix) from None
        finally:
            gallery.clear()
        return "a pushed picture was listed, and removed"

    def _video(self) -> str:
        if not self._recording.keep():
            raise Unsupported("`screenrecord` gave no video, so reports will have none")
        return "a whole MP4"

    def _uninstall(self) -> str:
        self._recording.drop()
        self._automator.close()
        self._log.stop()
        if not packages.present(self._phone, PACKAGE):
            return "the app is not on the phone"
        packages.uninstall(self._phone, PACKAGE)
        return "the app is gone"

    def _restore(self) -> str:
        try:
            self._phone.run(["rm", "-rf", *FOLDERS, *([] if self._had_jar else [JAR])])
        finally:
            settings.restore(self._phone)
        return "each changed setting is back, and the files are gone"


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
