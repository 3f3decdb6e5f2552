"""STF as a source of phones. Its units are slots, each booked when its chip has work."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from dataclasses import replace

from farm.android.props import Identity
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.matrix.chips import family, match_chip
from farm.matrix.schema import Chip, Matrix
from farm.pool.discovery import Roster, SeenPhone, Unit, examine, id_suffix, unit_of
from farm.pool.source import Booking, BookingTerms, PhoneSource
from farm.tools.stf.api import Stf, StfError, StfPhone
from farm.tools.stf.loan import TRIES, Loan

POLL = 5.0


class StfSource(PhoneSource):
    def __init__(self, matrix: Matrix, chips: Collection[str] | None, server: AdbServer) -> None:
        assert matrix.stf
        self._matrix, self.stf, self._server = matrix, Stf(matrix.stf), server
        self._needed = matrix.chips if chips is None else chips
        self._loans: list[Loan] = []
        self._closed = False
        self._chips: dict[str, str] = {}
        """The entry that each phone was found to belong to, by serial. Empty for none."""
        self._faults: dict[str, list[FarmFault]] = {}

    def discover(self, roster: Roster) -> None:
        """Adds slots for the needed chips that have no phone yet."""
        try:
            phones = self.stf.phones()
        except FarmFault as fault:
            roster.hints.append(f"{fault.message}. {fault.fix}")
            return
        # Another run on this host may have connected one, and may release it while we use it.
        lent = {phone.serial for phone in phones}
        roster.units[:] = [
            unit
            for unit in roster.units
            if unit.bridged or ":" not in unit.serial or unit.identity.serialno not in lent
        ]
        attached = {unit.chip.id for unit in roster.units}
        for chip in self._matrix.chips.values():
            if chip.id in self._needed and chip.id not in attached:
                roster.units.extend(self._slots(chip, phones))
        if not {unit.chip.id for unit in roster.units}.issuperset(self._needed):
            platforms = ", ".join(sorted({phone.platform or "unknown" for phone in phones}))
            roster.hints.append(f"STF has only these platforms: {platforms or 'none'}.")

    def offers(self, unit: Unit) -> bool:
        return unit.slot

    def _slots(self, chip: Chip, phones: Collection[StfPhone]) -> list[Unit]:
        count = min(self.stf.settings.phones, len(self._candidates(chip, phones)))
        names = (f"stf-{chip.id}-{number + 1}" for number in range(count))
        identity, server = Identity(platform=chip.platform), self._server.address
        return [Unit(name, chip, identity, server, name, bridged=True, slot=True) for name in names]

    def _candidates(self, chip: Chip, phones: Collection[StfPhone]) -> list[StfPhone]:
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

    def book(self, unit: Unit, terms: BookingTerms) -> Booking | None:
        slot, deadline = unit, terms.deadline
        silences, told, pause = 0, False, Deadline(0)
        for _ in deadline.polls(0.25):
            if self._closed or not terms.keep_waiting():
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
                    if phone.free and (booking := self._try(slot, phone, terms.avoid)):
                        return booking
                self._usable(slot.chip, phones)
            if not told:
                told = True
                terms.on_wait(f"waiting for STF to have a free phone of chip {slot.chip.id}")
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
        loan = Loan(self.stf, self._server, serial)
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
        faults = {
            each: self._faults.get(each.serial, []) for each in self._candidates(chip, phones)
        }
        if usable := [phone for phone, found in faults.items() if len(found) < TRIES]:
            return usable
        if faults:
            raise next(iter(faults.values()))[-1]
        fix = "Check the entry's `models`, `bins` and `serials`, or mark it `status: optional`."
        raise FarmFault(f"none of STF's phones has chip {chip.id}", fix, cause="no-phone")

    def _try(self, slot: Unit, phone: StfPhone, avoid: Callable[[str], bool]) -> Booking | None:
        loan, booking = Loan(self.stf, self._server, phone.serial), None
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
