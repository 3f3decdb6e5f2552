"""One leased phone outside pytest, for commands such as `farm probe` and `farm cache collect`."""

from __future__ import annotations

import getpass
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farm import clock
from farm.app.app import App
from farm.app.config import BuildUnderTest, WorkerConfig
from farm.app.expect import Expect
from farm.app.recorder import Recorder
from farm.errors import FarmError, FarmFault, InputError
from farm.lab import Lab
from farm.language import Phrase
from farm.matrix.chips import chip_id
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix
from farm.matrix.section import suggest
from farm.model.mirror.fetched import FetchedModel
from farm.pool.discovery import Unit
from farm.pool.jobs import DOWNLOADED
from farm.pool.quarantine import Quarantine
from farm.results.claims import ClaimRecord
from farm.results.journal import record_of
from farm.results.ledger import why_not_kept
from farm.results.settle import settle
from farm.results.summary import BuildRecord, CellRecord, PlannedCell, Summary
from farm.run import blame
from farm.run.attempt_runner import AttemptRunner
from farm.run.leased_phone import LeasedPhone
from farm.run.phone_hold import PhoneHold


def chip_of(matrix: Matrix, given: str | None) -> str:
    """The matrix's id for `--chip`. By default, the reference chip."""
    chip = chip_id(given.removeprefix("chip_")) if given else matrix.reference_chip
    if chip not in matrix.chips:
        raise InputError(f"the matrix has no chip {given!r}", suggest(str(given), matrix.chips))
    return chip


class OnePhone:
    last: AttemptRunner
    """The attempt that is running, or else the last one."""

    def __init__(self, phone: LeasedPhone, status: Callable[[str], None]) -> None:
        self._phone, self._status = phone, status
        self.config, self.unit = phone.config, phone.config.unit
        self._cells: list[CellRecord] = []

    @contextmanager
    def attempt(self, state: str = DOWNLOADED) -> Iterator[tuple[App, Expect]]:
        """Like one test. An error leaves it with the cause that a run would have named."""
        cell = PlannedCell(test=state, chip=self.unit.chip.id, row=state, check="images")
        recorder = Recorder(cell, self._phone.config.results, self._status)
        self.last = runner = self._phone.begin(recorder)
        failure = None
        try:
            app = runner.app(state)
            yield app, runner.expect(app)
        except FarmError as error:
            failure = error
            runner.examine(error, blame.problem_of(error))
        finally:
            verdict = runner.end(spoils=False)
            self._cells.append(record_of(cell, recorder.entries)[0])
        if verdict.outcome in ("failed", "not-tested") and not isinstance(failure, InputError):
            raise blame.error_of(verdict) from failure
        if failure:
            raise failure

    def why_not_trusted(self, tier: Tier) -> Phrase | None:
        """What the ledger says against keeping a trace or a compiled graph of these attempts."""
        config, chip = self.config, self.unit.chip
        summary = Summary(
            run_id="",
            started=0,
            virtual=self.unit.identity.virtual,
            build=BuildRecord(),
            cells=[cell for cell in self._cells if cell.outcome != "skipped"],
            waivers={chip.id: config.matrix.waivers(chip, config.profile)},
            ledger=[
                ClaimRecord(claim="fresh", chip=chip.id, left_out="reuse" if config.reuse else ""),
                ClaimRecord(claim="images", chip=chip.id, tier=tier.name),
                ClaimRecord(claim="npu", chip=chip.id, tier=tier.name),
            ],
        )
        return why_not_kept(settle(summary), chip.id, tier.name)


@contextmanager
def one_phone(
    lab: Lab,
    subject: BuildUnderTest,
    chip: str,
    status: Callable[[str], None],
    *,
    rather_not: Collection[str] = (),
    mirror: FetchedModel | None = None,
    reuse: bool = False,
) -> Iterator[OnePhone]:
    """Lease a phone of the chip. One in `rather_not`, by id, is taken only if it has no twin."""
    matrix, unit = lab.matrix, _choose(lab, chip, rather_not)
    deadline = clock.Deadline(matrix.deadlines.lease)
    clock.watch_for_pauses()
    with ExitStack() as stack:
        results = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="farm-")))
        booking = lab.book(unit, deadline, status)
        assert booking is not None
        hold, unit = PhoneHold(booking, matrix, status), booking.unit
        stack.callback(hold.release)
        if unit.bridged and mirror:
            raise FarmFault(
                f"this command needs the mirror, which cannot reach {unit.id} through its bridge",
                "Run it on the host that the phone is plugged into.",
                cause="mirror-failed",
            )
        lease = hold.acquire(f"{getpass.getuser()} (farm)", "person")
        assert lease is not None
        config = WorkerConfig(
            matrix,
            matrix.profiles["build"].model_copy(update={"require": ()}),
            subject,
            next(iter(matrix.model.tiers.values())),
            unit,
            lease.token,
            results,
            reuse,
            mirror,
        )
        leased = LeasedPhone(config)
        stack.callback(leased.close)
        yield OnePhone(leased, status)


def _choose(lab: Lab, chip: str, rather_not: Collection[str]) -> Unit:
    roster = lab.discover()
    quarantine = Quarantine(lab.matrix.state, lab.matrix.health)
    units = [unit for unit in roster.units if unit.chip.id == chip]
    if not units:
        raise FarmFault(roster.why_missing(chip), cause="no-phone")
    return min(units, key=lambda unit: (bool(quarantine.status(unit.id)), unit.id in rather_not))
