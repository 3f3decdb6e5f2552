"""The health gate: a test starts only on a phone that is fit for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from farm import clock
from farm.android.phone import Phone
from farm.clock import Deadline
from farm.errors import FarmFault, PhoneLost
from farm.facts import Finding
from farm.matrix.schema import Health, Matrix
from farm.pool.vitals import judge_vitals, read_vitals, will_pass

POLL = 5.0
SETTLE = 30.0
"""How long memory gets to come back by itself before a reboot, where one is allowed."""
RECOVERIES = 3
"""A phone that drops out more often than this in one wait is given up."""

BOOTING = Finding("booting", "Android has not finished starting", "Wait, or restart the phone.")


def problems(phone: Phone, health: Health, storage: int = 0) -> list[Finding]:
    """What would stop a test now. `storage` is the bytes that it needs."""
    return judge_vitals(read_vitals(phone), health, storage) if is_booted(phone) else [BOOTING]


def is_booted(phone: Phone) -> bool:
    return phone.run(["getprop", "sys.boot_completed"]).stdout.strip() == "1"


def wait_until_fit(
    phone: Phone,
    matrix: Matrix,
    *,
    storage: int = 0,
    cool: bool = False,
    check_memory: bool = True,
    on_wait: Callable[[str], None],
    before_reboot: Callable[[], None],
) -> None:
    """Wait where waiting can help, reconnect, and reboot at most once if the matrix allows it."""
    gate = _Gate(phone, matrix, on_wait, before_reboot)
    for recoveries_left in range(RECOVERIES, -1, -1):
        try:
            if is_booted(phone):
                return gate.wait(storage, cool, check_memory)
            trouble = FarmFault(f"{phone.serial}: {BOOTING.message}", BOOTING.fix, cause="booting")
        except PhoneLost as error:
            trouble = error
        if not recoveries_left:
            break
        gate.recover()
    raise trouble


@dataclass
class _Gate:
    phone: Phone
    matrix: Matrix
    on_wait: Callable[[str], None]
    before_reboot: Callable[[], None]
    rebooted: bool = False
    told: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.deadline = Deadline(self.matrix.deadlines.health)

    @property
    def may_reboot(self) -> bool:
        return self.matrix.health.reboot and not self.rebooted

    def wait(self, storage: int, cool: bool, check_memory: bool) -> None:
        settling = Deadline(min(SETTLE, self.deadline.left))
        while True:
            vitals = read_vitals(self.phone, memory=check_memory)
            found = judge_vitals(vitals, self.matrix.health, storage, cool=cool)
            if not found:
                return
            if lasting := [finding for finding in found if not will_pass(finding, vitals)]:
                raise self._fault(lasting[0], "")
            # The NPU's driver keeps memory that only a reboot gives back.
            if found[0].cause == "low-memory" and self.may_reboot and settling.expired:
                self._reboot(found[0].message)
            elif self.deadline.expired:
                raise self._fault(found[0], f", after a wait of {self.deadline.seconds:g} s")
            else:
                self._tell(found[0].cause, f"waiting, because {found[0].message}")
                clock.sleep(min(POLL, self.deadline.left))

    def recover(self) -> None:
        self._tell("away", "waiting for it to reconnect and finish starting")
        try:
            self._await_boot()
        except FarmFault:
            if not self.may_reboot:
                raise
            self._reboot("it did not come back by itself")

    def _reboot(self, reason: str) -> None:
        self.before_reboot()
        self.rebooted = True
        self.on_wait(f"rebooting, because {reason}")
        self.phone.reboot()
        self._await_boot()

    def _await_boot(self) -> None:
        self.phone.wait_until_booted(Deadline(self.matrix.deadlines.reconnect))

    def _tell(self, topic: str, message: str) -> None:
        if topic not in self.told:
            self.told.add(topic)
            self.on_wait(message)

    def _fault(self, finding: Finding, suffix: str) -> FarmFault:
        message = f"{self.phone.serial}: {finding.message}{suffix}"
        return FarmFault(message, finding.fix, cause=finding.cause)
