"""Phones that are borrowed from STF: booked when their chip has work, kept, and given back."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from farm import clock
from farm.android.props import Identity
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.matrix.chips import family, match_chip
from farm.matrix.schema import Chip, Matrix
from farm.pool.discovery import SeenPhone, Unit, examine, id_suffix, unit_of
from farm.tools.stf.api import GONE, TAKEN, Stf, StfError, StfPhone

POLL = 5.0
TRIES = 3
"""How often a request or a connection may fail before the farm gives up on it."""


@dataclass(frozen=True)
class Booking:
    """The right to use a phone. For one that is attached, there is nothing to give back."""

    unit: Unit
    release: Callable[[], None] = lambda: None
    """Safe from any thread, and more than once. Never raises: STF takes back an idle phone."""


class _Loan:
    def __init__(self, stf: Stf, server: AdbServer, serial: str) -> None:
        self._stf, self._server, self._serial = stf, server, serial
        self._address = ""
        self._held = False
        self._released = threading.Event()
        self._lock = threading.Lock()  # A release waits for a request that is under way.

    def take(self) -> bool:
        """False if someone else was quicker."""
        with self._lock:
            if self._released.is_set():
                return False
            self._held = True  # If the reply is lost, the phone may be ours all the same.
            try:
                self._stf.book(self._serial)
            except StfError as error:
                self._held = error.may_pass
                if error.status in (TAKEN, GONE):
                    return False
                raise
        return True

    def connect(self) -> str:
        self._address = self._stf.address(self._serial)
        if self._attach():
            return self._address
        key = Path.home() / ".android/adbkey.pub"
        with suppress(OSError, StfError):
            self._stf.add_key(key.read_text().strip())
        if any(self._attach() for _ in range(TRIES - 1)):
            return self._address
        raise FarmFault(
            f"adb cannot use STF's bridge at {self._address}",
            "Check that this host can reach that port, and that the adb server's adbkey.pub is "
            "under Settings > Keys in STF.",
            cause="no-phone",
        )

    def keep(self) -> None:
        threading.Thread(target=self._keep, name="booking", daemon=True).start()

    def release(self) -> None:
        self._released.set()
        with self._lock:
            if not self._held:
                return
            if self._address:
                with suppress(FarmFault):
                    self._server.disconnect(self._address, 5)
                with suppress(StfError):
                    self._stf.close_bridge(self._serial)
            for _ in range(TRIES):
                try:
                    self._stf.release(self._serial)
                    break
                except StfError as error:
                    if not error.may_pass:
                        break
                    clock.sleep(0.5)
            self._held = False

    def _attach(self) -> bool:
        with suppress(FarmFault):
            self._server.disconnect(self._address)
            return not self._released.is_set() and self._server.connect(self._address) == "device"
        return False

    def _keep(self) -> None:
        """STF counts any adb command as use."""
        while not self._released.wait(self._stf.settings.idle / 4):
            self._server.phone(self._address).alive()


class Borrower:
    """Books phones for slots: units that stand for some phone of one chip."""

    def __init__(self, matrix: Matrix, stf: Stf, server: AdbServer) -> None:
        self._matrix, self.stf, self._server = matrix, stf, server
        self._loans: list[_Loan] = []
        self._closed = False
        self._chips: dict[str, str] = {}
        """The entry that each phone was found to belong to, by serial. Empty for none."""
        self._faults: dict[str, list[FarmFault]] = {}

    def slots(self, chip: Chip, phones: Collection[StfPhone]) -> list[Unit]:
        count = min(self.stf.settings.phones, len(self.candidates(chip, phones)))
        names = (f"stf-{chip.id}-{number + 1}" for number in range(count))
        identity, server = Identity(platform=chip.platform), self._server.address
        return [Unit(name, chip, identity, server, name, bridged=True, slot=True) for name in names]

    def candidates(self, chip: Chip, phones: Collection[StfPhone]) -> list[StfPhone]:
        """The phones that may have the chip, certain ones first. STF does not list a chip's bin."""
        certain, possible = [], []
        for phone in phones:
            known = self._chips.get(phone.serial)
            if known is None and family(phone.platform) == family(chip.platform):
                identity = Identity(platform=phone.platform, model=phone.model)
                if entry := match_chip(self._matrix, identity, phone.serial):
                    known = entry.id
                elif chip.models or chip.bins:
                    possible.append(phone)
            if known == chip.id:
                certain.append(phone)
        return certain + possible

    def book(
        self,
        slot: Unit,
        deadline: Deadline,
        on_wait: Callable[[str], None],
        keep_waiting: Callable[[], bool],
        avoid: Callable[[str], bool],
    ) -> Booking | None:
        silences, told, pause = 0, False, Deadline(0)
        for _ in deadline.polls(0.25):
            if self._closed or not keep_waiting():
                return None
            if not pause.expired:
                continue
            try:
                phones, silences = self.stf.phones(), 0
            except StfError as error:
                silences += 1
                if not error.may_pass or silences == TRIES:
                    raise
            else:
                for phone in self._usable(slot.chip, phones):
                    if phone.free and (booking := self._try(slot, phone, avoid)):
                        return booking
                self._usable(slot.chip, phones)
            if not told:
                told = True
                on_wait(f"waiting for STF to have a free phone of chip {slot.chip.id}")
            pause = Deadline(POLL)
        raise FarmFault(
            f"STF had no free phone of chip {slot.chip.id} for {deadline.seconds:g} s",
            "Run again later, or raise `deadlines.lease` in the matrix.",
            cause="phone-busy",
        )

    def borrow(self, name: str) -> SeenPhone | None:
        """The phone with this serial or id, until `close`."""
        serials = (phone.serial for phone in self.stf.phones())
        serial = next((s for s in serials if name == s or name.endswith(f"-{id_suffix(s)}")), None)
        if serial is None:
            return None
        loan = _Loan(self.stf, self._server, serial)
        self._loans.append(loan)
        if not loan.take():
            raise FarmFault(f"{serial} is in use in STF", "Try again later.", cause="phone-busy")
        return examine(self._server, loan.connect())

    def close(self) -> None:
        """Release every booking."""
        self._closed = True
        threads = [threading.Thread(target=each.release) for each in list(self._loans)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _usable(self, chip: Chip, phones: Collection[StfPhone]) -> list[StfPhone]:
        """Raises when no phone is left to wait for."""
        faults = {each: self._faults.get(each.serial, []) for each in self.candidates(chip, phones)}
        if usable := [phone for phone, found in faults.items() if len(found) < TRIES]:
            return usable
        if faults:
            raise next(iter(faults.values()))[-1]
        fix = "Check the entry's `models`, `bins` and `serials`, or mark it `status: optional`."
        raise FarmFault(f"none of STF's phones has chip {chip.id}", fix, cause="no-phone")

    def _try(self, slot: Unit, phone: StfPhone, avoid: Callable[[str], bool]) -> Booking | None:
        loan, booking = _Loan(self.stf, self._server, phone.serial), None
        self._loans.append(loan)
        try:
            if self._closed or not loan.take():
                return None
            unit = unit_of(self._matrix, examine(self._server, loan.connect()))
            self._chips[phone.serial] = unit.chip.id if unit else ""
            if unit and avoid(unit.id):
                fault = FarmFault(f"{unit.id} is in quarantine", cause="quarantined")
                self._faults[phone.serial] = [fault] * TRIES
            elif unit and unit.chip.id == slot.chip.id:
                loan.keep()
                self._faults.pop(phone.serial, None)
                booking = Booking(replace(unit, bridged=True), loan.release)
        except FarmFault as fault:
            self._faults.setdefault(phone.serial, []).append(fault)
        finally:
            if booking is None:
                loan.release()
                self._loans.remove(loan)
        return booking
