"""An adb server, local or remote. The farm never stops one that it did not start."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from farm.android.binary import find_adb
from farm.android.link import Link, Refused
from farm.android.phone import Phone
from farm.clock import Deadline
from farm.errors import FarmFault, InputError, PhoneLost

HANDSHAKE_SECONDS = 3
LOOPBACK = "127.0.0.1"
ADDRESS = re.compile(r"(?:([\w.-]+):)?([0-9]{1,5})")
LONG_ROW = re.compile(r"^(\S+) +(\S.*?) (usb:\S+|[0-9]+-[0-9.]+) ", re.MULTILINE)
NETWORK_SERIAL = re.compile(r".+:[0-9]+")


@dataclass(frozen=True)
class Attached:
    serial: str
    state: str  # "device" when usable; else "offline", "unauthorized", "no permissions", ...


@dataclass(frozen=True)
class AdbServer:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> AdbServer:
        found = ADDRESS.fullmatch(text.strip().removeprefix("tcp:"))
        if not found or not 0 < int(found[2]) < 65536:
            raise InputError(
                f"{text!r} is not an adb server's address",
                "Write host:port, such as 127.0.0.1:5037.",
            )
        return cls(found[1] or LOOPBACK, int(found[2]))

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def phone(self, serial: str, timeout: float = 30) -> Phone:
        return Phone(self, serial, timeout)

    def attached(self, timeout: float = 10) -> list[Attached]:
        """Every phone that the server lists, usable or not."""
        phones = parse_devices(self._ask("host:devices", timeout))
        if len({phone.serial for phone in phones}) == len(phones):
            return phones
        try:
            return by_usb_port(phones, self._ask("host:devices-l", timeout))
        except PhoneLost:
            return by_usb_port(phones, "")

    def _ask(self, request: str, timeout: float) -> str:
        with self._link(timeout) as link:
            link.request(request)
            return link.read_text()

    def connect(self, address: str, timeout: float = 15) -> str:
        """Attach a phone that listens on the network, and return its state."""
        state = "offline"
        self._dial(address, timeout)
        for _ in Deadline(min(timeout, HANDSHAKE_SECONDS)).polls(0.05):
            states = {phone.serial: phone.state for phone in self.attached(timeout)}
            state = states.get(address, "offline")
            if state == "device":
                break
            if address not in states:  # Just after a disconnect, adb may say "already connected".
                self._dial(address, timeout)
        return state

    def _dial(self, address: str, timeout: float) -> None:
        reply = self._ask(f"host:connect:{address}", timeout)
        # adb says that it failed as soon as it has sent its key, although a bridge may accept that.
        if not reply.startswith(("connected to", "already connected", "failed to authenticate")):
            raise PhoneLost(
                f"{address}: adb says: {reply}",
                "Check that the phone is on, reachable, and allows debugging from this computer.",
            )

    def disconnect(self, address: str, timeout: float = 15) -> None:
        with self._link(timeout) as link, contextlib.suppress(Refused):  # It was not connected.
            link.request(f"host:disconnect:{address}")

    def reconnect(self, serial: str, timeout: float = 15) -> None:
        """Drop one phone's link and make it again. Its streams and reverses end."""
        if NETWORK_SERIAL.fullmatch(serial):
            # `connect` alone does nothing while the server lists the phone as offline.
            self.disconnect(serial, timeout)
            self.connect(serial, timeout)
            return
        with self._link(timeout) as link:
            link.request(f"host-serial:{serial}:reconnect")

    @contextlib.contextmanager
    def _link(self, timeout: float) -> Iterator[Link]:
        label, seconds = f"adb server {self.address}", max(timeout, 0.1)
        try:
            with Link(
                self.host, self.port, label, Deadline(seconds), seconds, lambda: True
            ) as link:
                yield link
        except PhoneLost as error:
            fix = "Start it with `adb start-server`, or check the address and the tunnel to it."
            raise PhoneLost(error.message, fix) from error.__cause__


def parse_devices(text: str) -> list[Attached]:
    rows = (line.partition("\t") for line in text.splitlines())
    # Linux follows "no permissions" with a paragraph of advice.
    return [Attached(serial, re.split(r" \(|;", state)[0]) for serial, _, state in rows if state]


def by_usb_port(phones: list[Attached], long_listing: str) -> list[Attached]:
    """Some makers give every phone one serial. adb also takes a USB port in a serial's place.

    Unlike a transport's id, the port stays the same after a reboot.
    """
    rows, named = LONG_ROW.findall(long_listing), []
    for serial, count in Counter(phone.serial for phone in phones).items():
        alike = [phone for phone in phones if phone.serial == serial]
        ports = [f"{port}\t{state}" for name, state, port in rows if name == serial]
        if count == 1:
            named += alike
        elif len(ports) == count:
            named += parse_devices("\n".join(ports))
        else:
            named += [Attached(serial, "shared serial")] * count
    return named


def default_server() -> AdbServer:
    """The user's own server, where adb would look for it. A local one is started if need be."""
    host = os.environ.get("ANDROID_ADB_SERVER_ADDRESS") or LOOPBACK
    port = os.environ.get("ANDROID_ADB_SERVER_PORT") or "5037"
    server = AdbServer.parse(os.environ.get("ADB_SERVER_SOCKET") or f"{host}:{port}")
    try:
        server.attached()
    except PhoneLost as error:
        # `adb start-server` replaces a running server of another version, so be sure of absence.
        absent = isinstance(error.__cause__, ConnectionRefusedError)
        if not absent or server.host not in (LOOPBACK, "localhost"):
            raise
        _start(server)
    return server


def _start(server: AdbServer) -> None:
    command = [str(find_adb()), "-L", f"tcp:localhost:{server.port}", "start-server"]
    # GitHub's runner ends every process with its job's mark, and other jobs may use this server.
    env = {name: value for name, value in os.environ.items() if name != "RUNNER_TRACKING_ID"}
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=30, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise FarmFault(
            f"could not start an adb server at {server.address}: {error}",
            "Run `adb start-server` to see why.",
        ) from error
