"""The phones that are attached to adb servers, and those at the matrix's `adb_connect`."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from farm.android.server import AdbServer, default_server
from farm.errors import FarmFault
from farm.matrix.schema import Matrix
from farm.pool.discovery import Roster, SeenPhone, Unit, discover
from farm.pool.source import Booking, BookingTerms, PhoneSource


class AdbSource(PhoneSource):
    def __init__(self, matrix: Matrix | None) -> None:
        self._matrix = matrix
        self.servers = self._find_servers()
        addresses = matrix.adb_connect if matrix else ()
        with ThreadPoolExecutor(32) as pool:
            failures = pool.map(partial(_connect, self.servers), addresses)
        self._unreached = list(filter(None, failures))

    def _find_servers(self) -> list[AdbServer]:
        listed = self._matrix.adb_servers if self._matrix else ()
        return [AdbServer.parse(address) for address in listed] or [default_server()]

    def discover(self, roster: Roster) -> None:
        found = discover(self._matrix, self.servers)
        roster.units.extend(found.units)
        roster.others.extend(found.others)
        roster.errors.update(found.errors)
        roster.hints.extend([*found.hints, *self._unreached])

    def offers(self, unit: Unit) -> bool:
        return not unit.slot

    def book(self, unit: Unit, terms: BookingTerms) -> Booking:
        return Booking(unit)

    def borrow(self, name: str) -> SeenPhone | None:
        return None

    def close(self) -> None:
        """The servers and their connections stay, since other runs may share them."""


def _connect(servers: list[AdbServer], address: str) -> str:
    """Why it failed, or ""."""
    try:
        if servers[0].connect(address) == "offline":
            servers[0].reconnect(address)
    except FarmFault as fault:
        return f"{fault.message}. {fault.fix}"
    return ""
