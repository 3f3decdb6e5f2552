"""What `farm doctor` finds out. It takes no lease, and changes nothing on a phone."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from farm.android import health, npu, packages, screen
from farm.android.apk import Build, read_build
from farm.android.phone import Phone
from farm.android.props import Identity
from farm.android.server import AdbServer
from farm.app.arrival import held_before
from farm.app.shared_storage import find_model_files
from farm.drivers import registry
from farm.drivers.gaps import Gap, check_gaps
from farm.errors import FarmError, FarmFault, InputError
from farm.facts import Finding
from farm.lab import Lab
from farm.language import _
from farm.matrix.chips import contradiction, describe
from farm.matrix.schema import Health, Matrix
from farm.model.binaries import alignment_fault, runs_unaligned
from farm.model.lock import Lock, read_lock
from farm.pool import consent, gate, leases
from farm.pool.discovery import Roster, SeenPhone, Unit, discover
from farm.pool.quarantine import Quarantine
from farm.pool.vitals import Vitals, judge_vitals, read_vitals, will_pass
from farm.run.forecast import Forecast
from farm.tools.doctor.fit import judge_fit
from farm.tools.doctor.system import SystemReport, read_system

NOT_BOOKED = "not booked"


@dataclass
class PhoneReport:
    """`problems` would stop a run on the phone, and `notes` would not. None means unknown."""

    id: str | None
    serial: str
    server: str
    state: str
    chip: str | None = None
    """The matrix's entry."""
    model: str | None = None
    soc: str | None = None
    android: str | None = None
    virtual: bool = False
    system: SystemReport | None = None
    npu: npu.NpuStack | None = None
    vitals: Vitals = field(default_factory=Vitals)
    lease: str | None = None
    quarantine: str | None = None
    enrolled: bool | None = None
    may_wipe: bool | None = None
    problems: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Checkup:
    """`problems` would stop a run as a whole: there is none if each required chip can be tested."""

    phones: list[PhoneReport]
    problems: list[Finding]
    notes: list[Finding]
    unchecked: list[Gap] = field(default_factory=list)
    """The checks that cannot run with this matrix."""
    unproved: list[str] = field(default_factory=list)
    """Why claims of the `build` profile cannot be proved, or may not be."""
    can_prove: bool = True
    """False if a run is sure to end with a claim that is neither proved nor waived."""

    @property
    def ready(self) -> bool:
        return self.can_prove and not self.problems


def check_up(matrix: Matrix | None, lab: Lab) -> Checkup:
    return _Checker(matrix).run(lab)


def _finding(error: FarmError) -> Finding:
    return Finding(error.cause, error.message, error.fix)


class _Checker:
    def __init__(self, matrix: Matrix | None) -> None:
        self.matrix = matrix
        self.problems: list[Finding] = []
        self.notes: list[Finding] = []
        self.build: Build | None = None
        self.lock: Lock | None = None

    def run(self, lab: Lab) -> Checkup:
        self._read_project()
        try:
            roster, chosen = lab.discover(), self.matrix
        except InputError as error:
            # The phones' details are what a person needs in order to narrow the entries.
            self.problems.append(_finding(error))
            roster, chosen = discover(None, lab.servers), None
        self.notes += map(_finding, roster.errors.values())
        self.notes += [Finding("no-phone", hint) for hint in roster.hints]
        if chosen and roster.mirror_notice and any(p.mirror for p in chosen.profiles.values()):
            self.notes.append(Finding("mirror-failed", roster.mirror_notice))
        seen: list[Unit | SeenPhone] = [*roster.units, *roster.others]
        with ThreadPoolExecutor(32) as pool:
            phones = list(pool.map(self._examine, seen))
        fit = [phone for phone in phones if not phone.problems]
        if chosen:
            self._check_chips(chosen, roster, fit)
        # A run that judges nothing is never green, however optional its chips.
        if not self.problems and not any(phone.chip or not chosen for phone in fit):
            fix = "" if phones else _("Plug one in, with USB debugging on.")
            self.problems.append(Finding("no-phone", _("No phone is ready for a run."), fix))
        checkup = Checkup(phones, self.problems, self.notes)
        return self._with_gaps(checkup, self.matrix) if self.matrix else checkup

    def _with_gaps(self, checkup: Checkup, matrix: Matrix) -> Checkup:
        try:
            own = registry.driver_class(matrix) if ":" in matrix.app.driver else None
        except InputError as error:
            return replace(checkup, problems=[*checkup.problems, _finding(error)])
        forecast = Forecast(matrix, matrix.profiles["build"], self.build, self.lock)
        claims = forecast.claims()
        sure = [row for row in claims if row.foreseen and row.foreseen.state == "doubted"]
        return replace(
            checkup,
            unchecked=check_gaps(matrix, self.build, own),
            unproved=forecast.warnings(claims),
            can_prove=not forecast.warnings(sure),
        )

    def _read_project(self) -> None:
        if self.matrix is None:
            return
        try:
            self.build = read_build(self.matrix.app.apk) if self.matrix.app.apk else None
        except InputError as error:
            # A CI job often passes its build with --apk.
            self.notes.append(_finding(error))
        try:
            self.lock = read_lock(self.matrix)
            if self.matrix.app.driver == "instrument" and self.matrix.app.instrument:
                read_build([self.matrix.app.instrument.test_apk])
        except InputError as error:
            self.problems.append(_finding(error))

    def _check_chips(self, matrix: Matrix, roster: Roster, fit: list[PhoneReport]) -> None:
        for chip in matrix.chips.values():
            if any(phone.chip == chip.id for phone in fit):
                continue
            if any(unit.chip.id == chip.id for unit in roster.units):
                message = _("No phone for chip {chip} is ready for a run.").format(chip=chip.id)
            else:
                message = roster.why_missing(chip)
            stops = chip.status == "required"
            (self.problems if stops else self.notes).append(Finding("no-phone", message))

    def _examine(self, seen: Unit | SeenPhone) -> PhoneReport:
        if isinstance(seen, Unit) and seen.slot:
            return PhoneReport(seen.id, seen.serial, seen.server, NOT_BOOKED, seen.chip.id)
        state = seen.state if isinstance(seen, SeenPhone) else "device"
        report = PhoneReport(seen.id or None, seen.serial, seen.server, state)
        if isinstance(seen, SeenPhone) and seen.fix:
            message = _("its state is '{state}'").format(state=state)
            report.problems.append(Finding("phone-lost", message, seen.fix))
        elif seen.identity:
            self._name(report, seen.identity)
            try:
                self._read(report, seen)
            except (FarmFault, InputError) as error:
                report.problems.append(_finding(error))
        return report

    def _name(self, report: PhoneReport, identity: Identity) -> None:
        report.model = identity.market_name or identity.model
        report.soc = describe(identity, self.matrix)
        report.android, report.virtual = identity.release, identity.virtual

    def _read(self, report: PhoneReport, seen: Unit | SeenPhone) -> None:
        report.chip = seen.chip.id if isinstance(seen, Unit) else None
        phone = AdbServer.parse(seen.server).phone(seen.serial)
        if not gate.is_booted(phone):
            report.problems.append(gate.BOOTING)
            return
        report.npu, report.vitals = npu.survey(phone), read_vitals(phone)
        report.system, notes = read_system(phone)
        report.notes += notes
        if self.matrix and self.matrix.installs.confirm and not consent.is_enrolled(phone):
            message = _("it is not enrolled, so the farm will not confirm its install prompts")
            fix = _("Run `farm enrol {phone}`.").format(phone=seen.id)
            report.notes.append(Finding("install-refused", message, fix))
        report.lease, report.enrolled = leases.holder(phone), consent.is_enrolled(phone)
        for finding in judge_vitals(report.vitals, self.matrix.health if self.matrix else Health()):
            # A phone in use is expected to be warm and short of memory.
            passing = report.lease and will_pass(finding, report.vitals)
            (report.notes if passing else report.problems).append(finding)
        if self.matrix and isinstance(seen, Unit):
            self._check_for_matrix(report, phone, self.matrix, seen)

    def _check_for_matrix(
        self, report: PhoneReport, phone: Phone, matrix: Matrix, unit: Unit
    ) -> None:
        self._check_quarantine(report, matrix, unit)
        if other := contradiction(unit.chip, unit.identity):
            message = _("it has {other}, so it cannot verify chip {chip}")
            fix = _("Rename the matrix's entry, or narrow it with models, bins or serials.")
            report.notes.append(
                Finding("no-phone", message.format(other=other, chip=unit.chip.id), fix)
            )
        if self.build and report.npu:
            problems, notes = judge_fit(self.build, unit.chip, unit.identity, report.npu)
            report.problems += problems
            report.notes += notes
            page = health.page_size(phone) or 0
            if unaligned := alignment_fault(self.build, matrix.app.abi, page, unit.id):
                runs = runs_unaligned(self.build, unit.identity.sdk)
                (report.notes if runs else report.problems).append(unaligned)
            self._check_install(report, phone, unit, self.build)
        if matrix.app.downloads:
            self._check_shared_storage(report, phone, matrix)
        if matrix.app.driver != "command" and screen.needs_a_person(phone):
            fix = _("Unlock the phone and set its screen lock to None.")
            report.problems.append(Finding("screen-locked", _("the screen is locked"), fix))

    def _check_shared_storage(self, report: PhoneReport, phone: Phone, matrix: Matrix) -> None:
        """A run deletes the leftovers first."""
        found = find_model_files(phone, matrix, self.lock, matrix.app.leftovers)
        if paths := [file.path for file in (*found.locked, *found.possible)]:
            doubt = held_before(paths)
            fix = doubt.fix.shown() if doubt.fix else ""
            report.notes.append(Finding("not-fresh", doubt.examined.shown(), fix))

    def _check_quarantine(self, report: PhoneReport, matrix: Matrix, unit: Unit) -> None:
        if entry := Quarantine(matrix.state, matrix.health).status(unit.id):
            report.quarantine = entry.until.isoformat(timespec="seconds")
            fix = _("Fix it, then run `farm doctor --release {phone}`.").format(phone=unit.id)
            report.problems.append(Finding("quarantined", str(entry), fix))

    def _check_install(self, report: PhoneReport, phone: Phone, unit: Unit, build: Build) -> None:
        report.may_wipe = consent.may_wipe(phone, unit, build.package)
        if not report.may_wipe:
            report.problems.append(_finding(consent.refusal(unit, build.package)))
        if self.lock and not any(problem.cause == "storage" for problem in report.problems):
            needed = self.lock.download_bytes(unit.chip.platform)
            if short := judge_vitals(Vitals(storage=report.vitals.storage), Health(), needed):
                # Removing the installed copy may well free enough.
                fixable = packages.present(phone, build.package)
                (report.notes if fixable else report.problems).extend(short)
