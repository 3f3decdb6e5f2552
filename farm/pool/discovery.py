"""Finds the phones on every adb server, and the chip of the matrix that each one stands for."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from farm.android.phone import Phone
from farm.android.props import Identity, identify
from farm.android.server import AdbServer
from farm.errors import FarmFault, PhoneLost
from farm.matrix.chips import describe, family, match_chip, platform_of
from farm.matrix.schema import Chip, Matrix

PROBE = 10.0
"""Seconds for a phone to answer. adb lists a frozen phone as a healthy one."""

_THREADS = 64
_STOCK_SERIALS = ("", "unknown", "0123456789abcdef")
_FIXES = {
    "offline": "Replug its cable, or run `adb reconnect offline`.",
    "unauthorized": "Unlock it, and accept the USB debugging prompt with 'Always allow'.",
    "authorizing": "Wait a moment, then accept the USB debugging prompt on it.",
    "connecting": "Wait a moment, and check that it is on the network.",
    "no permissions": "Add a udev rule for it, join the plugdev group, then replug it.",
    "shared serial": "They have one serial number, and adb shows no USB port to tell them apart. "
    "Attach one of them to another adb server, or with `adb connect`.",
    "frozen": "Replug its cable, or restart it by hand.",
}


@dataclass(frozen=True)
class Unit:
    """A phone that answers, and that stands for a chip of the matrix."""

    id: str
    chip: Chip
    identity: Identity
    server: str
    serial: str
    bridged: bool = False
    """It is reached through someone else's adb bridge, where `adb reverse` ends."""
    slot: bool = False
    """It only stands for a phone that is yet to be booked."""

    def open(self, timeout: float = 30) -> Phone:
        """A handle that sends nothing until it is used, and works again after a reconnect."""
        return AdbServer.parse(self.server).phone(self.serial, timeout)


@dataclass(frozen=True)
class SeenPhone:
    """A phone on a server. `state` is adb's, or `frozen`. One that answered has an identity."""

    server: str
    serial: str
    state: str
    identity: Identity | None = None
    boot: str = ""
    id: str = ""

    @property
    def fix(self) -> str:
        if self.identity:
            return ""
        return _FIXES.get(self.state, "Start it into Android, with USB debugging on.")


@dataclass(frozen=True)
class Roster:
    units: list[Unit]
    others: list[SeenPhone]
    """Phones that did not answer, or that no chip of the matrix selects."""
    errors: dict[str, FarmFault]
    """The servers that could not be asked, by address."""
    hints: list[str] = field(default_factory=list)
    """Why other phones are out of reach: those of STF, and addresses that did not connect."""

    @property
    def mirror_notice(self) -> str:
        """What to tell a person before a run with the mirror, or ""."""
        chips = ", ".join(dict.fromkeys(unit.chip.id for unit in self.units if unit.bridged))
        return chips and (
            f"The mirror cannot work through STF or `adb connect`, so those phones ({chips}) "
            "download from the sources themselves."
        )

    def why_missing(self, chip: Chip | str) -> str:
        """Why the chip has no phone, and what to do. It goes into reports, so names no serial."""
        reasons = [f"No phone for chip {chip if isinstance(chip, str) else chip.id} was found."]
        for address, error in self.errors.items():
            reasons.append(f"The adb server {address} did not answer. {error.fix}".strip())
        reasons += self.hints
        silent = Counter((s.server, s.state, s.fix) for s in self.others if not s.identity)
        for (server, state, fix), count in silent.items():
            phones = "1 phone is" if count == 1 else f"{count} phones are"
            reasons.append(f"On {server}, {phones} '{state}'. {fix}")
        for identity in (s.identity for s in self.others if s.identity):
            if isinstance(chip, str) or platform_of(identity) == family(chip.platform):
                reasons.append(
                    f"{identity.model}, {describe(identity)}, is attached but no entry selects "
                    "it. If it has this chip, add it to the entry's `models`."
                )
        if len(reasons) == 1:
            required = isinstance(chip, str) or chip.status == "required"
            other_way = ", or mark the chip `status: optional` in the matrix" if required else ""
            reasons.append(f"Attach one{other_way}.")
        return " ".join(reasons)


def discover(matrix: Matrix | None, servers: Sequence[AdbServer]) -> Roster:
    """Without a matrix, every phone is among `others`."""
    seen_phones, errors = _look(servers)
    roster = Roster([], [], errors)
    for seen in seen_phones:
        if unit := unit_of(matrix, seen):
            roster.units.append(unit)
        else:
            roster.others.append(seen)
    return roster


def examine(server: AdbServer, serial: str) -> SeenPhone:
    """One phone that has just been connected."""
    (seen,) = _distinct([_probe(server, serial, "device")])
    if seen.identity is None:
        raise PhoneLost(f"{serial} is connected, but runs no command", "Check that phone.")
    return seen


def unit_of(matrix: Matrix | None, seen: SeenPhone) -> Unit | None:
    if matrix and seen.identity and (chip := match_chip(matrix, seen.identity, seen.serial)):
        bridged = seen.serial in matrix.adb_connect
        return Unit(seen.id, chip, seen.identity, seen.server, seen.serial, bridged)
    return None


def _look(servers: Sequence[AdbServer]) -> tuple[list[SeenPhone], dict[str, FarmFault]]:
    with ThreadPoolExecutor(_THREADS) as pool:
        asked = {server.address: pool.submit(_probe_all, server) for server in servers}
    seen_phones, errors = [], {}
    for address, answer in asked.items():
        try:
            seen_phones += answer.result()
        except FarmFault as error:
            errors[address] = error
    return _distinct(seen_phones), errors


def _probe_all(server: AdbServer) -> list[SeenPhone]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(lambda a: _probe(server, a.serial, a.state), server.attached()))


def _probe(server: AdbServer, serial: str, state: str) -> SeenPhone:
    if state != "device":
        known = next((name for name in _FIXES if state.startswith(name)), state)
        return SeenPhone(server.address, serial, known)
    phone = server.phone(serial, PROBE)
    try:
        return SeenPhone(server.address, serial, state, identify(phone.props()), phone.boot_id())
    except FarmFault:
        return SeenPhone(server.address, serial, "frozen")


def _distinct(seen_phones: list[SeenPhone]) -> list[SeenPhone]:
    """One entry for each phone, by cable where there is a choice, each with its id."""
    phones: dict[tuple[str, str], tuple[SeenPhone, Identity]] = {}
    for seen in sorted(seen_phones, key=lambda s: ":" in s.serial or "._tcp" in s.serial):
        if seen.identity:
            # Two phones can share a serial number, but not a boot id as well.
            phones.setdefault((seen.identity.serialno, seen.boot), (seen, seen.identity))
    serials = Counter(serialno for serialno, _ in phones)
    named = []
    for seen, identity in phones.values():
        unique = serials[identity.serialno] == 1 and identity.serialno.lower() not in _STOCK_SERIALS
        key = identity.serialno if unique else f"{seen.server} {seen.serial}"
        named.append(replace(seen, id=_unit_id(identity.model, key)))
    silent = [s for s in seen_phones if not s.identity and s.serial not in serials]
    return sorted(named, key=lambda s: s.id) + silent


def _unit_id(model: str, key: str) -> str:
    name = "-".join(re.findall(r"[A-Za-z0-9]+", model))[:20].rstrip("-") or "phone"
    return f"{name}-{id_suffix(key)}"


def id_suffix(serial: str) -> str:
    return hashlib.sha256(serial.encode()).hexdigest()[:6]
