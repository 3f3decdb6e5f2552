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
from farm.matrix.chips import chip_id
from farm.matrix.schema import Matrix
from farm.matrix.section import suggest
from farm.pool.discovery import Unit
from farm.pool.jobs import DOWNLOADED
from farm.pool.quarantine import Quarantine
from farm.results.decide import Completed, decide
from farm.results.summary import PlannedCell
from farm.run import blame
from farm.run.leased_phone import LeasedPhone
from farm.run.phone_hold import PhoneHold


def chip_of(matrix: Matrix, given: str | None) -> str:
    """The matrix's id for `--chip`. By default, the reference chip."""
    chip = chip_id(given.removeprefix("chip_")) if given else matrix.reference_chip
    if chip not in matrix.chips:
        raise InputError(f"the matrix has no chip {given!r}", suggest(str(given), matrix.chips))
    return chip


class OnePhone:
    """`install` has the driver (`install.session`), the `phone` and the `config`."""

    def __init__(self, phone: LeasedPhone, status: Callable[[str], None]) -> None:
        self._phone, self._status = phone, status
        self.install, self.unit = phone.install, phone.config.unit

    @contextmanager
    def attempt(self, state: str = DOWNLOADED) -> Iterator[tuple[App, Expect]]:
        """Like one test. An error leaves it with the cause that a run would have named."""
        cell = PlannedCell(test=state, chip=self.unit.chip.id, row=state)
        recorder = Recorder(cell, self._phone.config.results, self._status)
        self._phone.begin(recorder)
        failure = None
        try:
            app = self._phone.app(state)
            yield app, self._phone.expect(app)
        except FarmError as error:
            failure = error
            self._phone.examine(error, blame.problem_of(error))
        finally:
            self._phone.end(spoils=False)
        verdict = decide([*recorder.entries, Completed()])
        if verdict.outcome in ("failed", "not-tested") and not isinstance(failure, InputError):
            raise blame.error_of(verdict) from failure
        if failure:
            raise failure


@contextmanager
def one_phone(
    lab: Lab,
    subject: BuildUnderTest,
    chip: str,
    status: Callable[[str], None],
    *,
    rather_not: Collection[str] = (),
    mirror_port: int | None = None,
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
        if unit.bridged and mirror_port:
            raise FarmFault(
                f"this command needs the mirror, which cannot reach {unit.id} through its bridge",
                "Run it on the host that the phone is plugged into.",
                cause="mirror-failed",
            )
        lease = hold.acquire(f"{getpass.getuser()} (farm)", "person")
        assert lease is not None
        config = WorkerConfig(
            matrix,
            matrix.profiles["build"].model_copy(update={"origin_once": False, "require": ()}),
            subject,
            next(iter(matrix.model.tiers.values())),
            unit,
            lease.token,
            results,
            reuse,
            mirror_port,
            with_reference=False,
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
