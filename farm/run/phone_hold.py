"""A booked phone, from taking its lease to leaving it as it was found."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace

from farm.android import activity, settings
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.matrix.schema import Matrix
from farm.pool import gate, leases
from farm.pool.source import Booking
from farm.pool.tickets import Priority

_LEAVING_SECONDS = 10


class PhoneHold:
    """`on_block` is called whenever the phone cannot work for now."""

    def __init__(
        self,
        booking: Booking,
        matrix: Matrix,
        status: Callable[[str], None],
        on_block: Callable[[], None] = lambda: None,
    ) -> None:
        self._booking, self._matrix = booking, matrix
        self._status, self._on_block = status, on_block
        self.unit = booking.unit
        self.phone = booking.unit.open(matrix.deadlines.command)
        self.lease: leases.Lease | None = None
        self._releasing = threading.Lock()

    def acquire(
        self, holder: str, priority: Priority, keep_waiting: Callable[[], bool] = lambda: True
    ) -> leases.Lease | None:
        """Wait for the phone's lease. None if `keep_waiting` said no."""
        deadline = Deadline(self._matrix.deadlines.lease)
        for tries_left in range(self._matrix.health.retries, -1, -1):
            try:
                self.lease = lease = leases.acquire(
                    self.phone, holder, priority, deadline, self._on_wait, keep_waiting
                )
                return lease
            except FarmFault as fault:
                if fault.cause != "phone-lost" or not tries_left:
                    raise
                self.recover()
        return None

    def recover(self) -> None:
        """Wait for a lost phone. It is rebooted only while the lease is ours."""
        lease = self.lease

        def before_reboot() -> None:
            if lease is None:
                raise FarmFault(f"{self.unit.id} did not come back", cause="phone-lost")
            leases.check(self.phone, lease.token)

        self._on_block()
        gate.wait_until_fit(
            self.phone,
            self._matrix,
            check_memory=False,
            on_wait=self._status,
            before_reboot=before_reboot,
        )

    def release(self, stop_package: str = "") -> None:
        """Put the settings back and give the phone up. Safe from any thread, and more than once."""
        with self._releasing:
            lease, self.lease = self.lease, None
            try:
                if lease:
                    self._restore(lease, stop_package)
                    lease.release()
            finally:
                self._booking.release()

    def _restore(self, lease: leases.Lease, stop_package: str) -> None:
        phone = replace(self.phone, timeout=min(self.phone.timeout, _LEAVING_SECONDS))
        try:
            leases.check(phone, lease.token)
            if stop_package:
                activity.force_stop(phone, stop_package)
            settings.restore(phone)
        except FarmFault as fault:
            self._status(f"settings are left for the next run to restore: {fault.message}")

    def _on_wait(self, message: str) -> None:
        self._on_block()
        self._status(message)
