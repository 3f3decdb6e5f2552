"""The state of one virtual phone."""

from __future__ import annotations

import itertools
import re
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from farm.android.hierarchy import Box
from farm.demo.phones.apps import Adapter, Apk, Process, VirtualApp
from farm.demo.phones.disk import PRIVATE, SHARED, TMP, Disk, Volume, shell_may

GIB = 1 << 30
SYSTEM_PID = 1500
LEVELS = "VDIWEFS"
HOME = "com.android.launcher3/.Launcher"
SYSTEM_UI, KEYBOARD_PACKAGE = "com.android.systemui", "com.android.inputmethod.latin"
REBOOT_SECONDS = 1.0
BOOTING_SECONDS = 0.2  # adbd answers before Android's services do


@dataclass
class Package:
    apk: Apk
    uid: int
    users: set[int]
    paths: list[str] = field(default_factory=list)
    size: int = 0  # of its APKs
    installed: datetime = field(default_factory=datetime.now)
    updated: datetime = field(default_factory=datetime.now)
    launched: bool = False
    granted: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class ExitRecord:
    at: datetime
    pid: int
    uid: int
    reason: str
    status: int
    description: str


@dataclass(frozen=True)
class InstallPrompt:
    """How the vendor's installer asks."""

    seconds: float = 15  # until it denies by itself
    english: bool = False
    password: bool = False
    label: str = ""  # in place of the app's own
    button: str = ""  # in place of the vendor's


@dataclass(frozen=True)
class Overlay:
    """A window of the system over the app, which stays the resumed activity."""

    package: str
    title: str
    box: Box
    buttons: Mapping[str, str]  # words: id. The first is its heading
    modal: bool = True
    opens: str = ""  # the activity that a tap on it starts
    stuck: bool = False


@dataclass
class Trigger:
    pattern: re.Pattern[str]
    skip: int
    fire: Callable[[], None]


class Running(Process, Protocol):
    """An app's process, as the phone sees it."""

    held: int
    libraries: list[str]

    @property
    def pss(self) -> int: ...
    def end(self) -> None: ...
    def stop(self, why: str) -> None: ...
    def obey_firewall(self) -> None: ...
    def show_activity(self, name: str, extras: Mapping[str, str]) -> None: ...


class Cable(Protocol):
    """One adb server's connection to the phone."""

    def dial(self, target: str) -> socket.socket: ...
    def close(self) -> None: ...


class Port(Protocol):
    """Something on the phone that adb can connect to."""

    @property
    def process(self) -> Running | None: ...
    def dial(self) -> socket.socket: ...
    def close(self) -> None: ...


class Log:
    """logcat's ring buffer. `written` counts every line, so that a reader can follow."""

    def __init__(self, props: Mapping[str, str]) -> None:
        self._props = props
        self.lines: deque[str] = deque(maxlen=20_000)
        self.written = 0
        self.changed = threading.Condition()

    def write(
        self, level: str, tag: str, message: str, pid: int = SYSTEM_PID, uid: int | str = 1000
    ) -> None:
        lowest = self._props.get(f"log.tag.{tag}") or self._props.get("log.tag") or "V"
        if LEVELS.find(level.upper()) < LEVELS.find(lowest[0]):
            return
        with self.changed:
            stamp = datetime.now().strftime("%m-%d %H:%M:%S.%f")[:-3]
            head = f"{stamp} {uid:>5} {pid:5} {pid:5} {level.upper()} {tag:8}"
            for line in message.rstrip("\n").split("\n"):
                self.lines.append(f"{head}: {line}\n")
                self.written += 1
            self.changed.notify_all()

    def since(self, written: int) -> tuple[list[str], int]:
        with self.changed:
            newest = list(itertools.islice(reversed(self.lines), self.written - written))
            return newest[::-1], self.written


class Device:
    def __init__(
        self,
        spec: Mapping[str, Any],
        apps: Callable[[], Mapping[str, VirtualApp]],
        env: Mapping[str, str],
    ) -> None:
        self.apps, self.env = apps, env
        self.lock = threading.RLock()  # for packages and processes; taken before the volume's
        self.props = _props(spec)
        self.sdk = int(self.props["ro.build.version.sdk"])
        self.adapters = {
            name: Adapter(name, version, tuple(devices))
            for name, (version, devices) in spec["adapters"].items()
        }
        self.public_libraries = ["libapuwareapusys_v2.mtk.so", "libtflite_mtk.mtk.so"]
        self.public_libraries += self.adapters
        self.total_memory, self.spare_memory = (int(gib * GIB) for gib in spec["memory"])
        self.battery, self.powered, self.skin = 86, True, 31.5
        self.secure_lock = False
        self.install_refusal = ""
        self.shell_grants = True
        self.prompt: InstallPrompt | None = InstallPrompt() if spec.get("prompts") else None
        self.missing: set[str] = set()  # commands that this phone lacks
        self.page_size = 4096
        self.all_debuggable = False
        self.programs: dict[str, tuple[str, threading.Event]] = {}  # pid: command, its signal
        self._shipped = dict(self.props)
        self.settings = {"global/stay_on_while_plugged_in": "0"}
        self.settings["system/screen_off_timeout"] = "30000"
        self.settings["secure/default_input_method"] = f"{KEYBOARD_PACKAGE}/.LatinIME"
        self.gallery: list[str] = []  # the files that MediaStore has scanned
        self.volume = Volume()
        self.root = Disk(self.volume, lambda path, writing: True)
        self.shell_disk = Disk(self.volume, shell_may)
        self.packages: dict[str, Package] = {}
        self.sessions: dict[str, tuple[set[str], list[bytes]]] = {}
        self.backups: dict[str, dict[str, bytes]] = {}
        self.exits: dict[str, deque[ExitRecord]] = {}
        self.processes: dict[str, Running] = {}
        self.ids = itertools.count(4000)  # of processes, sessions and ports
        self.uids = itertools.cycle(range(10_200, 11_000))
        self.transports: set[Cable] = set()
        self.listeners: dict[str, Port] = {}
        self.reverses: dict[str, tuple[Cable, str]] = {}
        self.journal: deque[tuple[float, str]] = deque(maxlen=200_000)
        self.triggers: list[Trigger] = []
        self.silent_until = 0.0
        self.log = Log(self.props)
        self._lay_out(spec["runtime"])
        self._boot("reboot,userrequested", time.monotonic() - 3600)
        self.keyguard = False
        if self.prompt:
            self.root.mkdir(f"{TMP}/dimensity-farm/enrolled", parents=True)

    def _lay_out(self, runtime: str) -> None:
        folders = ("Android/data", "DCIM", "Download", "Pictures")
        for folder in (TMP, PRIVATE, *(f"{SHARED}/{name}" for name in folders)):
            self.root.mkdir(folder, parents=True)
        for library in (runtime, *(f"/system_ext/lib64/{n}" for n in self.public_libraries)):
            self.root.write(library, b"\x7fELF")
        listing = "".join(f"{name}\n" for name in self.public_libraries)
        self.root.write("/system/etc/public.libraries-mtk.txt", listing.encode())
        self.volume.generated = {
            "/proc/meminfo": self._meminfo,
            "/proc/net/dev": lambda: f"    lo: 0 0 0 0\n wlan0: {self.received} 0 0 0\n",
            "/proc/net/tcp": self._listening,
            "/proc/net/tcp6": str,
            "/proc/uptime": lambda: f"{self.uptime:.2f} {self.uptime * 6:.2f}\n",
            "/proc/sys/kernel/random/boot_id": lambda: f"{self.boot_id}\n",
        }
        for path in ("/dev/apusys", *self.volume.generated):
            self.root.write(path, b"")

    def _boot(self, reason: str, at: float) -> None:
        self.boot_id, self.booted_at = uuid.uuid4(), at
        self.props.update({k: v for k, v in self._shipped.items() if k.startswith("log.")})
        self.props["sys.boot.reason"] = self.props["ro.boot.bootreason"] = reason
        history = self.props.get("persist.sys.boot.reason.history", "").splitlines()
        history = [f"{reason},{int(time.time())}", *history[:3]]
        self.props["persist.sys.boot.reason.history"] = "\n".join(history)
        self.front, self.awake, self.keyguard = HOME, True, True
        self.overlay: Overlay | None = None
        self.link_lost_at, self.lost_link_throws = 0.0, False  # for UI Automator's older servers
        self.wifi, self.received = True, 0
        self.firewall = False
        self.denied_uids: set[int] = set()
        self.sessions.clear()
        with self.log.changed:
            self.log.lines.clear()
        self.log.write("I", "SystemServer", "Entered the Android system server!")

    @property
    def uptime(self) -> float:
        return max(0.0, time.monotonic() - self.booted_at)

    @property
    def booted(self) -> bool:
        return self.uptime >= BOOTING_SECONDS

    @property
    def available_memory(self) -> int:
        return max(0, self.spare_memory - sum(p.held for p in list(self.processes.values())))

    def _meminfo(self) -> str:
        available = self.available_memory
        sizes = {"MemTotal": self.total_memory, "MemFree": available // 8}
        sizes |= {"MemAvailable": available, "Cached": available // 2, "SwapTotal": 0}
        return "".join(f"{key + ':':16}{size // 1024:8} kB\n" for key, size in sizes.items())

    def _listening(self) -> str:
        idle = "00000000:0000 0A 00000000:00000000 00:00000000 00000000"
        return "".join(
            f"   0: 0100007F:{int(address[4:]):04X} {idle} {port.process.uid:5}        0 1 1\n"
            for address, port in list(self.listeners.items())
            if address.startswith("tcp:") and port.process
        )

    def note(self, event: str) -> None:
        """Journal what the phone was asked to do, and fire the faults that wait for it."""
        self.journal.append((time.time(), event))
        with self.lock:
            matching = [trigger for trigger in self.triggers if trigger.pattern.search(event)]
            for trigger in matching:
                trigger.skip -= 1
            self.triggers = [trigger for trigger in self.triggers if trigger.skip >= 0]
            due = [trigger for trigger in matching if trigger.skip < 0]
        for trigger in due:
            trigger.fire()

    def fall_silent(self, seconds: float) -> None:
        self.silent_until = max(self.silent_until, time.monotonic() + seconds)

    def wait_out_silence(self) -> None:
        while self.silent_until > time.monotonic():
            time.sleep(0.02)

    def drop(self, seconds: float = 0) -> None:
        """Cut the cable, and answer no new connection for that long."""
        self.fall_silent(seconds)
        for transport in list(self.transports):
            transport.close()

    def reboot(self, reason: str, seconds: float = REBOOT_SECONDS) -> None:
        with self.lock:
            self.drop(seconds)
            for process in list(self.processes.values()):
                process.end()
            self._boot(reason, self.silent_until)

    def force_stop(self, package: str, why: str) -> None:
        with self.lock:
            if process := self.processes.get(package):
                process.stop(why)


def _props(spec: Mapping[str, Any]) -> dict[str, str]:
    maker, model, android = spec["manufacturer"], spec["model"], spec["android"]
    return {
        "ro.farm.virtual": "1",
        "ro.serialno": spec["serialno"],
        "ro.board.platform": spec["platform"],
        "ro.hardware": spec["platform"],
        "ro.vendor.mediatek.platform": spec["platform"].upper(),
        "ro.soc.manufacturer": "Mediatek",
        "ro.soc.model": spec["soc"],
        "ro.product.brand": maker,
        "ro.product.manufacturer": maker,
        "ro.product.model": model,
        "ro.product.cpu.abi": "arm64-v8a",
        "ro.product.cpu.abilist": "arm64-v8a",
        "ro.build.version.release": str(android),
        "ro.build.version.sdk": str(android + 20),
        "ro.build.fingerprint": f"{maker}/{model}/virtual:{android}/VIRTUAL/1:user/release-keys",
        **spec["props"],
    }
