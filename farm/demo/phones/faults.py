"""What can be made to go wrong on a virtual phone. `VirtualFarm.inject` names these."""

from __future__ import annotations

import inspect
import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from farm.android.hierarchy import Box
from farm.demo.phones.device import (
    REBOOT_SECONDS,
    SYSTEM_UI,
    Device,
    InstallPrompt,
    Overlay,
    Trigger,
)
from farm.demo.phones.disk import resolve
from farm.demo.phones.views import HEIGHT, WIDTH

MOMENTS = {"install": "^pm install-commit", "pull": "^pull ", "download": "^download "}
REFUSALS = {
    "xiaomi": "INSTALL_FAILED_USER_RESTRICTED: Install canceled by user",
    "vivo": "INSTALL_FAILED_ABORTED: User rejected permissions",
    "coloros": "-99",
}
_DIALOG = Box(0, 300, WIDTH, 600)


def _later(seconds: float, work: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, work)
    timer.daemon = True
    timer.start()


class Faults:
    """Each public method is a fault. Where `seconds` is None, the fault stays."""

    def __init__(self, device: Device, kill_server: Callable[[], None]) -> None:
        self._device, self._kill_server = device, kill_server
        self._healthy: dict[str, object] = {}
        self._latest: dict[str, object] = {}

    def _set(self, owner: object, name: str, value: object, seconds: float | None) -> None:
        """Faults that overlap end with the last one, and in the state from before the first."""
        mine = self._latest[name] = object()
        self._healthy.setdefault(name, getattr(owner, name))
        setattr(owner, name, value)

        def recover() -> None:
            if self._latest[name] is mine:
                setattr(owner, name, self._healthy[name])

        if seconds is not None:
            _later(seconds, recover)

    def drop(self) -> None:
        self._device.drop()

    def away(self, seconds: float) -> None:
        self._device.drop(seconds)

    def freeze(self, seconds: float) -> None:
        self._device.fall_silent(seconds)

    def thaw(self) -> None:
        """End a freeze, or a time away, now."""
        self._device.silent_until = 0

    def reboot(self, reason: str = "reboot,userrequested", seconds: float = REBOOT_SECONDS) -> None:
        self._device.reboot(reason, seconds)

    def kill_server(self) -> None:
        self._kill_server()

    def storage(self, free: int, seconds: float | None = None) -> None:
        self._set(self._device.volume, "room", self._device.volume.used + free, seconds)

    def memory(self, available: int, seconds: float | None = None) -> None:
        self._set(self._device, "spare_memory", available, seconds)

    def battery(self, level: int, powered: bool = True, seconds: float | None = None) -> None:
        self._set(self._device, "battery", level, seconds)
        self._set(self._device, "powered", powered, seconds)

    def heat(self, skin: float, seconds: float | None = None) -> None:
        self._set(self._device, "skin", skin, seconds)

    def no_wifi(self, seconds: float | None = None) -> None:
        self._set(self._device, "wifi", False, seconds)

    def protect(self, path: str) -> None:
        self._device.volume.protected.add(resolve(path))

    def refuse_install(self, text: str, seconds: float | None = None) -> None:
        """`text` is a vendor in REFUSALS, the words in `Failure [...]`, or "" to accept again."""
        text = REFUSALS.get(text, text).removeprefix("Failure [").removesuffix("]")
        self._set(self._device, "install_refusal", text, seconds)

    def prompt_installs(self, how: Mapping[str, Any] | None = None, ask: bool = True) -> None:
        """Ask before each new package, as the vendor does. `how` has `InstallPrompt`'s fields."""
        self._device.prompt = InstallPrompt(**how or {}) if ask else None

    def lack(self, commands: list[str]) -> None:
        """Be without these: a program such as `screenrecord`, `firewall` or `storage-stats`."""
        self._device.missing = set(commands)

    def set_property(self, name: str, value: str) -> None:
        self._device.props[name] = value

    def debuggable(self) -> None:
        """Let `run-as` in, as if every build were debuggable."""
        self._device.all_debuggable = True

    def page_size(self, size: int) -> None:
        self._device.page_size = size

    def refuse_grants(self, seconds: float | None = None) -> None:
        """As Xiaomi and ColorOS do until a developer option is set."""
        self._set(self._device, "shell_grants", False, seconds)

    def refuse_settings(self) -> None:
        """As ColorOS does until a developer option is set."""
        self._device.missing.add("settings put")

    def spoil_log(self, how: str) -> None:
        """`off` as after "Logger buffer sizes: Off", or `empty` as Honor's phones are sold."""
        self._device.missing.add(f"log {how}")

    def other_user(self, package: str, user: int = 10, only: bool = False) -> None:
        """Copy an installed app to another user. With `only`, user 0 no longer has it."""
        self._device.packages[package].users.add(user)
        if only:
            self._device.packages[package].users.discard(0)

    def lock_screen(self, seconds: float | None = None) -> None:
        self._device.keyguard = True
        self._set(self._device, "secure_lock", True, seconds)

    def foreground(self, package: str = "com.android.dialer") -> None:
        self._device.front = f"{package}/.MainActivity"

    def error_dialog(self, package: str, frozen: bool = False) -> None:
        """Android's dialog about a crashed or frozen app."""
        what = "Not Responding" if frozen else "Error"
        heading = "The app isn't responding" if frozen else "The app keeps stopping"
        buttons = {heading: "", "Close": f"android:id/aerr_{'wait' if frozen else 'close'}"}
        self._device.overlay = Overlay(
            "android", f"Application {what}: {package}", _DIALOG, buttons
        )

    def system_dialog(self, stuck: bool = False) -> None:
        """Android 16's warning about libraries that are not aligned for 16 KB pages."""
        buttons = dict.fromkeys(["Android App Compatibility", "OK", "Don't Show Again"], "")
        self._device.overlay = Overlay("android", "android", _DIALOG, buttons, stuck=stuck)

    def shade(self, stuck: bool = False) -> None:
        buttons, box = {"Mum: call me": "", "Clear all": ""}, Box(0, 0, WIDTH, HEIGHT)
        self._device.overlay = Overlay(SYSTEM_UI, "NotificationShade", box, buttons, stuck=stuck)

    def banner(self, bottom: int = 200, seconds: float | None = 5) -> None:
        """A notification over the top of the app. A tap on it opens the app that sent it."""
        box, sender = Box(0, 0, WIDTH, bottom), "com.android.mms/.MainActivity"
        banner = Overlay(SYSTEM_UI, "HeadsUp", box, {"Mum: call me": ""}, False, sender)
        self._set(self._device, "overlay", banner, seconds)

    def lose_accessibility(self, throws: bool = False, for_good: bool = False) -> None:
        """UI Automator's server loses its link to Android. A new server has a new one."""
        self._device.link_lost_at = math.inf if for_good else time.monotonic()
        self._device.lost_link_throws = throws

    def clear_screen(self) -> None:
        """End the faults of the screen."""
        self._device.overlay, self._device.link_lost_at = None, 0

    def disarm(self) -> None:
        """Forget the faults that still wait for their moment."""
        self._device.triggers = []


def inject(
    faults: Faults, fault: str, on: str = "", skip: int = 0, delay: float = 0, **args: Any
) -> None:
    known = sorted(name.replace("_", "-") for name in vars(Faults) if not name.startswith("_"))
    if fault.replace("_", "-") not in known:
        raise ValueError(f"there is no fault {fault!r}; the faults are {', '.join(known)}")
    action, device = getattr(faults, fault.replace("-", "_")), faults._device
    inspect.signature(action).bind(**args)

    def strike() -> None:
        device.journal.append((time.time(), f"fault {fault}"))
        action(**args)

    def fire() -> None:
        _later(delay, strike) if delay else strike()

    if on:
        with device.lock:
            device.triggers.append(Trigger(re.compile(MOMENTS.get(on, on)), skip, fire))
    else:
        fire()
