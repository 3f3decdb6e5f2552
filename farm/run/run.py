"""A run from its first lease to its reports."""

from __future__ import annotations

import getpass
import hashlib
import json
import os
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from farm.app.config import BuildUnderTest, WorkerConfig
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.goldens.golden import key_of
from farm.history.store import History
from farm.lab import Lab
from farm.matrix.cells import image_requests
from farm.matrix.chips import contradiction
from farm.model.mirror.fetch import fetch_model
from farm.model.mirror.fetched import FetchedModel
from farm.model.preflight import Preflight
from farm.model.preflight.readings import read_step_tables
from farm.model.step_tables import Readings
from farm.pool.discovery import Unit
from farm.pool.jobs import DOWNLOADED
from farm.pool.quarantine import Quarantine
from farm.pool.scheduler import Scheduler
from farm.pool.source import Booking
from farm.pool.tickets import Priority
from farm.results.claims import CHECKS_OF
from farm.results.store import EVIDENCE
from farm.results.summary import BuildRecord, CellRecord, PhoneRecord, Summary
from farm.run import excuses, jobs, proof_memory
from farm.run.dispatch import Dispatch, Result
from farm.run.phone_thread import PhoneThread, Runner, Shared
from farm.run.selection import Cell, Selection
from farm.run.snapshot import snapshot

_LEAVING_SECONDS = 45


class Run:
    def __init__(
        self, selection: Selection, subject: BuildUnderTest, cells: Sequence[Cell], results: Path
    ) -> None:
        self.selection, self.subject, self.results = selection, subject, results
        self._reusing = selection.reusing_chips(subject.build.version_code)
        self._own_source = selection.own_source_chip(subject.build.version_code)
        self._request_shown = proof_memory.shown_tiers(selection.matrix)
        self.cells = [jobs.rule_out(cell, self._reusing, subject) for cell in cells]
        self.records: dict[str, CellRecord] = {}
        self._selected = {cell.test for cell in self.cells}
        self._added: list[CellRecord] = []
        self.history = History(selection.matrix.state)
        self._chips = {cell.chip for cell in self.cells if cell.chip and not cell.ruled_out}
        self._stack = ExitStack()
        self._units: list[Unit] = []
        self._attached: list[Unit] = []
        """Every phone that adb named, booked ones too."""
        self._booked: dict[str, Unit] = {}
        self._threads: list[PhoneThread] = []
        self._dispatch: Dispatch | None = None
        self._started, self._stopwatch = time.time(), time.monotonic()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Inside, `lab` and `subject` have the run's own copies of the builds."""
        folder = self.results / EVIDENCE / ".builds"
        with snapshot(self.selection.matrix, self.subject, folder) as (matrix, self.subject):
            self.lab = self._stack.enter_context(Lab(matrix, chips=self._chips))
            self.preflight = Preflight(self.lab.matrix, self.subject.build)
            yield

    @property
    def virtual(self) -> bool:
        units = [*self._units, *self._booked.values()]
        return bool(self.selection.matrix.virtual) or any(u.identity.virtual for u in units)

    def start(
        self,
        start_runner: Callable[[WorkerConfig], Runner],
        deliver: Callable[[Result], None],
        status: Callable[[Unit, str], None],
        at_once: int | None,
    ) -> None:
        """Find the phones and set each to work. Every device cell is then delivered once."""
        if not self._chips:
            return
        matrix = self.lab.matrix
        quarantine = Quarantine(matrix.state, matrix.health)
        missing = self._find_phones(quarantine)
        mirror = self._fetch_for_mirror(missing)
        durations = self.history.durations(self.virtual)
        work = jobs.Workload(self.selection, self.subject, self.cells, durations)
        scheduler = Scheduler(work.jobs(), work.costs)
        dispatch = Dispatch(scheduler, self.cells, self._units, matrix.health.retries, deliver)
        self._dispatch = dispatch
        for chip, fault in missing.items():
            dispatch.abandon(chip, fault)
        slots = threading.Semaphore(at_once or len(self._units))
        holder, priority = self._holder()
        shared = Shared(
            dispatch, quarantine, slots, holder, priority, start_runner, status, self._book
        )
        # A selection may have left preflight out, and its reading of the tables saves many images.
        about_steps = any(cell.check in CHECKS_OF["steps"] for cell in self.cells)
        readings = read_step_tables(self.preflight) if about_steps and self._units else {}
        self._threads = [
            PhoneThread(self._worker_config(unit, mirror, readings), shared) for unit in self._units
        ]
        for each in self._threads:
            each.thread.start()

    def accept(self, record: CellRecord) -> None:
        if record.chip:
            excuses.excuse_by_status(record, self.selection.matrix.chips[record.chip])
        self._clean_texts(record)
        if record.test in self._selected:
            self.records[record.test] = record
        else:
            # Each worker of a chip has a teardown of its own.
            twins = sum(each.row == record.row and each.chip == record.chip for each in self._added)
            if twins:
                record.test += f" {twins + 1}"
            self._added.append(record)

    def wrap_up(self) -> None:
        for each in self._threads:
            each.wrap_up()

    @property
    def has_workers(self) -> bool:
        return any(each.has_worker for each in self._threads)

    def close(self) -> None:
        """Leave every phone as it was found. A lost one is waited for only so long."""
        with self._stack:
            if self._dispatch:
                self._dispatch.stop()
            leaving = [threading.Thread(target=each.leave, daemon=True) for each in self._threads]
            for thread in leaving:
                thread.start()
            deadline = Deadline(_LEAVING_SECONDS)
            for thread in leaving:
                thread.join(deadline.left)
            # A phone that was in a queue withdraws from it.
            deadline = Deadline(2)
            for each in self._threads:
                if each.thread.is_alive():
                    each.thread.join(deadline.left)

    def summary(self, unfinished: FarmFault) -> Summary:
        """A cell that has not ended is not tested, for the reason given."""
        matrix, build, lock = self.selection.matrix, self.subject.build, self.subject.lock
        for cell in self.cells:
            if cell.test not in self.records:
                record = cell.record(
                    "not-tested", unfinished.cause, unfinished.message, unfinished.fix
                )
                record.attempts = self._dispatch.attempts(cell.test) if self._dispatch else []
                self._clean_texts(record)
                self.records[cell.test] = record
        records = [self.records[cell.test] for cell in self.cells] + self._added
        for chip in matrix.chips.values():
            excuses.note_fixed(records, chip)
        used = {r.phone for r in records} | {a.phone for r in records for a in r.attempts}
        phones = {unit.id: unit for unit in self._units} | self._booked
        return Summary(
            run_id=uuid.uuid4().hex,
            started=self._started,
            seconds=round(time.monotonic() - self._stopwatch, 3),
            virtual=self.virtual,
            reused=self.selection.reuse,
            profile=self.selection.profile.name,
            build=BuildRecord.model_validate(build, from_attributes=True),
            model=self.subject.model,
            caches=lock.caches_hash if lock else "",
            chips={id: chip.status for id, chip in matrix.chips.items()},
            tiers=list(matrix.model.tiers),
            reference_chip=matrix.reference_chip,
            pin_goldens=matrix.pin_goldens,
            language=matrix.language,
            waivers={
                id: waived
                for id, chip in matrix.chips.items()
                if (waived := matrix.waivers(chip, self.selection.profile))
            },
            request_shown=self._request_shown,
            lock=lock.files_hash if lock else "",
            requests=_requests_hash(self.selection),
            expected={
                id: [key for key in ("adapter", "notice") if getattr(chip, key)]
                for id, chip in matrix.chips.items()
            },
            phones=[_phone_record(unit) for unit in phones.values() if unit.id in used],
            cells=records,
        )

    def _find_phones(self, quarantine: Quarantine) -> dict[str, FarmFault]:
        """Returns why each chip without a phone has none."""
        try:
            roster = self.lab.discover()
        except FarmFault as fault:
            return dict.fromkeys(self._chips, fault)
        self._attached = list(roster.units)
        needed = [unit for unit in roster.units if unit.chip.id in self._chips]
        if self.selection.profile.mirror and (
            notice := replace(roster, units=needed).mirror_notice
        ):
            _say(notice)
        chips = (self.selection.matrix.chips[id] for id in self._chips)
        missing = {c.id: FarmFault(roster.why_missing(c), cause="no-phone") for c in chips}
        for unit in needed:
            if entry := quarantine.status(unit.id):
                fix = f"fix it, then run `farm doctor --release {unit.id}`"
                missing[unit.chip.id] = FarmFault(f"{unit.id} is {entry}", fix, cause="quarantined")
            else:
                self._units.append(unit)
        present = {unit.chip.id for unit in self._units}
        return {chip: fault for chip, fault in missing.items() if chip not in present}

    def _fetch_for_mirror(self, missing: dict[str, FarmFault]) -> FetchedModel | None:
        """If that fails, the chips that need the mirror join `missing`, and lease no phone."""
        reachable = {unit.chip.id for unit in self._units if not unit.bridged}
        needing = {cell.chip or "" for cell in self.cells if self._needs_mirror(cell)} & reachable
        if not (self.selection.profile.mirror and needing):
            return None
        try:
            return fetch_model(self.lab.matrix, self.subject.lock, _say)
        except FarmFault as fault:
            missing.update(dict.fromkeys(needing, fault))
            self._units = [unit for unit in self._units if unit.chip.id not in needing]
            return None

    def _needs_mirror(self, cell: Cell) -> bool:
        plain = cell.needs == DOWNLOADED or cell.check in ("fresh", "notice")
        return not cell.ruled_out and (cell.chip != self._own_source or not plain)

    def _book(self, unit: Unit, *how: Any) -> Booking | None:
        if (booking := self.lab.book(unit, *how)) and unit.slot:
            self._booked[booking.unit.id] = booking.unit
            self._attached.append(booking.unit)
        return booking

    def _clean_texts(self, record: CellRecord) -> None:
        """Errors name a phone as adb does, which over USB is its serial number.

        They also name our copy of an APK, where the reader knows the original.
        """

        def hidden(text: str) -> str:
            for unit in self._attached if text else ():
                text = re.sub(rf"(?<![\w.]){re.escape(unit.serial)}(?!\w)", unit.id, text)
            for copy, original in self.subject.originals.items():
                text = text.replace(str(copy), str(original))
            return text

        record.message, record.fix = hidden(record.message), hidden(record.fix)
        record.notes = [hidden(note) for note in record.notes]
        for one in record.findings:
            one.message, one.fix = hidden(one.message), hidden(one.fix)
        for attempt in record.attempts:
            attempt.message = hidden(attempt.message)

    def _worker_config(
        self, unit: Unit, mirror: FetchedModel | None, readings: Readings
    ) -> WorkerConfig:
        selection, matrix = self.selection, self.selection.matrix
        package, model = self.subject.build.package, self.subject.model
        covered = {cell.tier for cell in self.cells if cell.check == "request"}
        return WorkerConfig(
            self.lab.matrix,
            selection.profile,
            self.subject,
            selection.tiers[0],
            unit,
            lease="",
            results=self.results,
            reuse=unit.chip.id in self._reusing,
            mirror=None if unit.bridged else mirror,
            own_source=unit.chip.id == self._own_source,
            steps=selection.steps,
            readings=readings,
            request_shown=tuple(self._request_shown),
            request_untested=tuple(t for t in matrix.model.tiers if t not in covered),
            failed_counts=tuple(proof_memory.failed_counts(matrix, package)),
            usual_graphs=proof_memory.usual_graphs(matrix, package, model, unit.chip.id),
            tracer=self.lab.tracer,
        )

    def _holder(self) -> tuple[str, Priority]:
        user = "someone"
        with suppress(KeyError, OSError):  # a container's uid may have no name
            user = getpass.getuser()
        profile = self.selection.profile
        robot = os.environ.get("CI", "").lower() not in ("", "0", "false")
        what = f"{profile.name} run of build {self.subject.build.version_code}"
        holder = f"{user}@{socket.gethostname()} (pid {os.getpid()}, {what})"
        return holder, profile.priority if robot else "person"


def _requests_hash(selection: Selection) -> str:
    keys = sorted(map(key_of, image_requests(selection.matrix, selection.profile)))
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]


def _say(text: str) -> None:
    print(f"\n{text}", flush=True)


def _phone_record(unit: Unit) -> PhoneRecord:
    phone = unit.identity
    return PhoneRecord(
        id=unit.id,
        chip=unit.chip.id,
        model=phone.market_name or phone.model,
        platform=phone.platform,
        soc_model=phone.soc_model,
        android=phone.release,
        firmware=phone.fingerprint,
        virtual=phone.virtual,
        other_chip=contradiction(unit.chip, phone),
    )
