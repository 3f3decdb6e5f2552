"""Where a matrix's phones are. The one place that starts the virtual ones and their model host."""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Self

from farm.android.server import AdbServer, default_server
from farm.clock import Deadline
from farm.errors import FarmFault, InputError
from farm.matrix.schema import Matrix
from farm.pool.discovery import Roster, SeenPhone, Unit, discover
from farm.tools.stf.api import Stf
from farm.tools.stf.booking import Booking, Borrower

_DEMO = "demo://"


class Lab:
    """A context manager. Inside it, `matrix` has live sources and `servers` hold the phones."""

    def __init__(
        self, matrix: Matrix | None, *, phones: bool = True, chips: Collection[str] | None = None
    ) -> None:
        self._matrix = matrix
        self._chips = chips if phones else ()
        self._stack = ExitStack()
        self._unreached: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def matrix(self) -> Matrix:
        assert self._matrix is not None
        sources = tuple(
            f"{self._demo_host}/{source.removeprefix(_DEMO)}"
            if source.startswith(_DEMO)
            else source
            for source in self._matrix.model.sources
        )
        model = self._matrix.model.model_copy(update={"sources": sources})
        return self._matrix.model_copy(update={"model": model})

    @cached_property
    def servers(self) -> list[AdbServer]:
        matrix = self._matrix
        if matrix and matrix.virtual:
            if matrix.stf or matrix.adb_connect:
                raise InputError(
                    f"{matrix.path} has `virtual`, so it cannot also have `stf` or `adb_connect`",
                    "Delete `virtual` to use real phones.",
                )
            phones = matrix.virtual.phones or tuple(matrix.chips)
            return self._start_virtual(phones, matrix.virtual.prompts)
        listed = matrix.adb_servers if matrix else ()
        servers = [AdbServer.parse(address) for address in listed] or [default_server()]
        if matrix and matrix.adb_connect:
            with ThreadPoolExecutor(32) as pool:
                failures = pool.map(partial(_connect, servers[0]), matrix.adb_connect)
            self._unreached = list(filter(None, failures))
        return servers

    def discover(self) -> Roster:
        """The attached phones, and slots for STF's phones of the needed chips that have none."""
        roster = discover(self._matrix, self.servers)
        roster.hints.extend(self._unreached)
        if self._matrix and self._borrower:
            try:
                self._add_slots(roster, self._matrix, self._borrower)
            except FarmFault as fault:
                roster.hints.append(f"{fault.message}. {fault.fix}")
        return roster

    def book(
        self,
        unit: Unit,
        deadline: Deadline,
        on_wait: Callable[[str], None] = lambda _: None,
        keep_waiting: Callable[[], bool] = lambda: True,
        avoid: Callable[[str], bool] = lambda _: False,
    ) -> Booking | None:
        """Wait for the phone that a unit stands for. None if `keep_waiting` said no.

        `avoid` is asked about each of STF's phones, by its id.
        """
        if unit.slot and self._borrower:
            return self._borrower.book(unit, deadline, on_wait, keep_waiting, avoid)
        return Booking(unit)

    def borrow(self, name: str) -> SeenPhone | None:
        """STF's phone with this serial or id, if it has one, booked until the lab closes."""
        return self._borrower.borrow(name) if self._borrower else None

    def _add_slots(self, roster: Roster, matrix: Matrix, borrower: Borrower) -> None:
        phones = borrower.stf.phones()
        # Another run on this host may have connected one, and may release it while we use it.
        lent = {phone.serial for phone in phones}
        roster.units[:] = [
            unit
            for unit in roster.units
            if unit.bridged or ":" not in unit.serial or unit.identity.serialno not in lent
        ]
        attached = {unit.chip.id for unit in roster.units}
        needed = matrix.chips if self._chips is None else self._chips
        for chip in matrix.chips.values():
            if chip.id in needed and chip.id not in attached:
                roster.units.extend(borrower.slots(chip, phones))
        if {unit.chip.id for unit in roster.units}.issuperset(needed):
            return
        platforms = ", ".join(sorted({phone.platform or "unknown" for phone in phones}))
        roster.hints.append(f"STF has only these platforms: {platforms or 'none'}.")

    @cached_property
    def _borrower(self) -> Borrower | None:
        if not (self._matrix and self._matrix.stf):
            return None
        borrower = Borrower(self._matrix, Stf(self._matrix.stf), self.servers[0])
        self._stack.callback(borrower.close)
        return borrower

    @cached_property
    def _demo_host(self) -> str:
        from farm.demo.host import ModelHost

        virtual = self._matrix.virtual if self._matrix else None
        return self._stack.enter_context(ModelHost(virtual.publish if virtual else None)).url

    def _start_virtual(self, phones: tuple[str, ...], prompts: bool) -> list[AdbServer]:
        from farm.demo.phones.launch import VirtualFarm

        needed = [chip for chip in phones if self._chips is None or chip in self._chips]
        if not needed:
            return []
        env = {"DEMO_HOST": self._demo_host}
        farm = self._stack.enter_context(VirtualFarm(needed, env=env, prompts=prompts))
        return [AdbServer.parse(farm.address)]


def _connect(server: AdbServer, address: str) -> str:
    """Why it failed, or "". The connection stays afterwards, since other runs may share it."""
    try:
        if server.connect(address) == "offline":
            server.reconnect(address)
    except FarmFault as fault:
        return f"{fault.message}. {fault.fix}"
    return ""
