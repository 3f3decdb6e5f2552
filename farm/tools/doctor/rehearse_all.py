"""A rehearsal on each of the lab's phones at once, under its booking and its lease."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from farm.android import settings
from farm.android.server import AdbServer
from farm.android.transcript import Writer
from farm.clock import Deadline
from farm.errors import FarmFault, InputError
from farm.lab import Lab
from farm.matrix.chips import chip_id
from farm.matrix.schema import Matrix
from farm.pool import consent, leases
from farm.pool.discovery import SeenPhone, Unit
from farm.tools.doctor import saved
from farm.tools.doctor.rehearsal import RehearsalOptions, RehearsalStep, rehearse

WAIT_SECONDS = 10
"""For a phone that someone else holds."""


@dataclass(frozen=True)
class Rehearsed:
    id: str
    steps: list[RehearsalStep]
    record: saved.SavedPhone | None = None

    @property
    def ready(self) -> bool:
        return all(step.result != "failed" for step in self.steps)


def rehearse_all(matrix: Matrix | None, lab: Lab, only: str | None) -> list[Rehearsed]:
    """`only` is a phone's id or serial, or a chip."""
    phones, stop = _choose(matrix, lab, only), threading.Event()
    with ThreadPoolExecutor(len(phones)) as pool:
        try:
            return list(pool.map(lambda phone: _rehearse_one(matrix, lab, phone, stop), phones))
        finally:
            stop.set()


def _choose(matrix: Matrix | None, lab: Lab, only: str | None) -> list[Unit | SeenPhone]:
    roster = lab.discover()
    answering = [seen for seen in roster.others if seen.identity]
    phones: list[Unit | SeenPhone] = [*roster.units, *(answering if only or not matrix else ())]
    if not phones:
        message = " ".join(["There is no phone to rehearse on.", *roster.hints])
        raise FarmFault(message, "Run `farm doctor` to see why.", cause="no-phone")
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
            phone = AdbServer.parse(seen.server).phone(seen.serial, WAIT_SECONDS)
            if lease := leases.acquire(phone, "a rehearsal", "person", Deadline(WAIT_SECONDS)):
                stack.enter_context(lease)
            settings.restore(phone)  # What a killed run left is no part of the record.
            options = RehearsalOptions(
                consent.prompt_policy(phone, seen.id, matrix.installs if matrix else None),
                needs_screen=matrix is None or matrix.app.driver == "ui",
                bridged=isinstance(seen, Unit) and seen.bridged,
            )
            props, writer = phone.props(), Writer()
            steps = rehearse(phone, writer, options, stop)
    except FarmFault as fault:
        return Rehearsed(seen.id, [RehearsalStep("lease", "failed", fault.message, fault.fix)])
    secrets = (seen.serial, seen.server, seen.id)
    return Rehearsed(seen.id, steps, saved.describe(steps, writer, options, props, secrets))
