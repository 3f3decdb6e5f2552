"""A phone's network: its traffic, an app's servers, and cutting one app off while adb stays."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from farm.android import packages, settings
from farm.android.phone import Output, Phone
from farm.errors import Unsupported

CONNECTIVITY = ["cmd", "connectivity"]
CHAIN = "network-chain"
_INTERFACE = re.compile(r"^ *([\w.-]+): *([0-9]{1,20}) ", re.MULTILINE)
# A row of /proc/net/tcp in the state LISTEN: its port in hex, and its uid.
_LISTENER = re.compile(r"^ *\d+: \w+:([0-9A-F]{4}) \S+ 0A \S+ \S+ \S+ +(\d+) ", re.MULTILINE)


def is_down(phone: Phone) -> bool:
    """True only if Android itself says that it has neither Wi-Fi nor mobile data."""
    dump = phone.run(["dumpsys", "connectivity"], check=False).stdout
    return "Active default network: none" in dump


def received_bytes(phone: Phone) -> int | None:
    """Since the phone started, or None if it does not say. Loopback carries our own traffic."""
    rows = _INTERFACE.findall(phone.run(["cat", "/proc/net/dev"], check=False).stdout)
    return sum(int(count) for name, count in rows if name != "lo") if rows else None


def own_ports(phone: Phone, package: str) -> list[int]:
    """The TCP ports on which the app or its child processes listen. `cut_off` would block them."""
    app = packages.info(phone, package)
    tables = phone.run(["cat", "/proc/net/tcp", "/proc/net/tcp6"], check=False).stdout
    rows = _LISTENER.findall(tables)
    return sorted({int(port, 16) for port, uid in rows if app and int(uid) == app.uid})


@contextlib.contextmanager
def cut_off(phone: Phone, package: str) -> Iterator[None]:
    """Deny the app's uid in Android's firewall chain for tests.

    The shell's commands for it came in September 2023, in a module that updates apart from
    Android. The rule covers the app's loopback traffic too.
    """
    rule = _rule(package)
    with settings.undoing(phone, rule, CHAIN):
        if "chain:enabled" not in _ask(phone, "get-chain3-enabled"):
            chain = [*CONNECTIVITY, "set-chain3-enabled"]
            _require(phone, settings.change(phone, CHAIN, [*chain, "true"], [[*chain, "false"]]))
        deny, allow = (
            [*CONNECTIVITY, "set-package-networking-enabled", word, package]
            for word in ("false", "true")
        )
        # The rule cannot be lifted by name once the app is uninstalled.
        _require(phone, settings.change(phone, rule, deny, [allow], may_lapse=True))
        if f"{package}:allow" in _ask(phone, "get-package-networking-enabled", package):
            raise _unsupported(phone, "its firewall still allows the app")
        yield


def lift(phone: Phone, package: str) -> None:
    """End a cut-off that a killed run left behind. It outlives an update of the app."""
    settings.undo(phone, _rule(package))


def _rule(package: str) -> str:
    return f"network-{package}"


def _ask(phone: Phone, *arguments: str) -> str:
    """Some releases can set a rule but not show it."""
    return phone.run([*CONNECTIVITY, *arguments], check=False).stdout


def _require(phone: Phone, output: Output) -> None:
    if output.code or "No shell command implementation" in output.text:
        raise _unsupported(phone, output.brief)


def _unsupported(phone: Phone, why: str) -> Unsupported:
    return Unsupported(
        f"{phone.serial}: cannot cut one app off from the network: {why}",
        "Android 13 and early builds of 14 get this only with a Google Play system update from "
        "after September 2023. Install that or the vendor's newest system, or use Android 15.",
    )
