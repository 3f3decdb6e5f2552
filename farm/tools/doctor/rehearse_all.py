"""A rehearsal on each of the lab's phones at once, under its booking and its lease."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from farm.android import settings
from farm.android.phone import Phone
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import FarmFault, InputError
from farm.lab import Lab
from farm.language import Phrase, _, later, phrase
from farm.matrix.chips import chip_id
from farm.matrix.phones import Installs
from farm.matrix.schema import Matrix
from farm.pool import consent, leases
from farm.pool.discovery import SeenPhone, Unit
from farm.tools.doctor import saved, standard_run
from farm.tools.doctor.rehearsal import Rehearsal, RehearsalOptions
from farm.tools.doctor.steps import RehearsalStep, not_tried
from farm.tools.doctor.transcript import TranscribedPhone

RESULTS = Path("farm-results-rehearsal")
WAIT_SECONDS = 10
"""For a phone that someone else holds."""


@dataclass(frozen=True)
class Rehearsed:
    id: str
    steps: list[RehearsalStep]
    record: saved.SavedPhone | None = None
    results: Path | None = None
    """The standard run's folder."""

    @property
    def ready(self) -> bool:
        return all(step.result != "failed" for step in self.steps)


def rehearse_all(matrix: Matrix | None, lab: Lab, only: str | None) -> list[Rehearsed]:
    """`only` is a phone's id or serial, or a chip."""
    phones, stop = _choose(lab, only), threading.Event()
    with ThreadPoolExecutor(len(phones)) as pool:
        try:
            return list(pool.map(lambda phone: _rehearse_one(matrix, lab, phone, stop), phones))
        finally:
            stop.set()


def _choose(lab: Lab, only: str | None) -> list[Unit | SeenPhone]:
    roster = lab.discover()
    phones: list[Unit | SeenPhone] = [*roster.units]
    if only or not phones:  # An emulator, or any other phone that no chip selects, will do.
        phones += [seen for seen in roster.others if seen.identity]
    if not phones:
        message = " ".join([_("There is no phone to rehearse on."), *roster.hints])
        raise FarmFault(message, _("Run `farm doctor` to see why."), cause="no-phone")
    if only is None:
        return phones
    chosen = [
        each
        for each in phones
        if only in (each.id, each.serial)
        or (isinstance(each, Unit) and each.chip.id == chip_id(only))
    ]
    if not chosen:
        ids = ", ".join(each.id for each in phones)
        raise InputError(f"no phone is called {only!r}", f"Give one of these: {ids}.")
    return chosen


def _rehearse_one(
    matrix: Matrix | None, lab: Lab, seen: Unit | SeenPhone, stop: threading.Event
) -> Rehearsed:
    try:
        with ExitStack() as stack:
            if isinstance(seen, Unit) and (booking := lab.book(seen, Deadline(WAIT_SECONDS))):
                stack.callback(booking.release)
                seen = booking.unit
            return _rehearse_booked(matrix, seen, stop)
    except FarmFault as fault:
        step = RehearsalStep(later("lease"), "failed", Phrase(fault.message), Phrase(fault.fix))
        return Rehearsed(seen.id, [step])


def _rehearse_booked(
    matrix: Matrix | None, seen: Unit | SeenPhone, stop: threading.Event
) -> Rehearsed:
    server, installs = AdbServer.parse(seen.server), matrix.installs if matrix else Installs()
    phone, recorded = server.phone(seen.serial, WAIT_SECONDS), TranscribedPhone(server, seen.serial)
    with _leased(phone):
        settings.restore(phone)  # What a killed run left is no part of the record.
        options = RehearsalOptions(
            consent.prompt_policy(phone, seen.id, installs),
            needs_screen=matrix is None or matrix.app.driver == "ui",
            bridged=isinstance(seen, Unit) and seen.bridged,
        )
        props, rehearsal = phone.props(), Rehearsal(recorded, options)
        try:
            steps = rehearsal.try_parts(stop)
        finally:
            tidied = rehearsal.tidy()

    worked = {step.name for step in steps if step.result == "worked"}
    results = None
    if missing := next((name for name in ("tap", "ports") if name not in worked), None):
        steps.append(not_tried(standard_run.NAME, missing))
    else:
        results = RESULTS.absolute() / seen.id
        try:
            steps += standard_run.standard_run(
                seen, installs, results, stop, needs_screen=options.needs_screen
            )
        finally:
            tidied = _tidy_again(phone, rehearsal)

    steps += tidied
    secrets = (seen.serial, seen.server, seen.id)
    record = saved.describe(steps, recorded.transcript, options, props, secrets)
    return Rehearsed(seen.id, steps, record, results)


def _tidy_again(phone: Phone, rehearsal: Rehearsal) -> list[RehearsalStep]:
    try:
        with _leased(phone):
            return rehearsal.tidy()
    except FarmFault as fault:
        fix = phrase("Uninstall Farm Rehearsal by hand, or rehearse again.")
        return [RehearsalStep("uninstall", "limited", Phrase(fault.message), fix)]


@contextmanager
def _leased(phone: Phone) -> Iterator[None]:
    lease = leases.acquire(phone, "a rehearsal", "person", Deadline(WAIT_SECONDS))
    assert lease is not None
    with lease:
        yield
