"""One of STF's phones: booked, connected, kept, and given back."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path

from farm import clock
from farm.android.server import AdbServer
from farm.errors import FarmFault
from farm.tools.stf.api import GONE, TAKEN, Stf, StfError

TRIES = 3
"""How often a request or a connection may fail before the farm gives up on it."""


class Loan:
    def __init__(self, stf: Stf, server: AdbServer, serial: str) -> None:
        self._stf, self._server, self._serial = stf, server, serial
        self._address = ""
        self._last_used: float | None = None
        """When STF last saw us use the phone. None unless it has said that the phone is ours."""
        self._released = threading.Event()
        self._lock = threading.Lock()  # A release waits for a request that is under way.

    def take(self) -> bool:
        """False if someone else was quicker."""
        with self._lock:
            if self._released.is_set():
                return False
            try:
                self._stf.book(self._serial)
            except StfError as error:
                if error.status in (TAKEN, GONE):
                    return False
                raise
            self._last_used = clock.wall_time()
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
        """When in doubt, the phone is left to STF's idle limit.

        Jobs often share an account, and STF would let us release the booking of another: it then
        uninstalls their app. So a failed or lapsed booking is not released, and none twice.
        """
        self._released.set()
        with self._lock:
            ours, self._last_used = self._is_ours(), None
            if ours and self._address:
                with suppress(FarmFault):
                    self._server.disconnect(self._address, 5)
                with suppress(StfError):
                    self._stf.close_bridge(self._serial)
            if ours:
                with suppress(StfError):
                    self._stf.release(self._serial)

    def _is_ours(self) -> bool:
        last = self._last_used
        return last is not None and clock.wall_time() - last < self._stf.settings.idle

    def _attach(self) -> bool:
        with suppress(FarmFault):
            self._server.disconnect(self._address)
            return not self._released.is_set() and self._server.connect(self._address) == "device"
        return False

    def _keep(self) -> None:
        """STF counts any adb command as use."""
        while not self._released.wait(self._stf.settings.idle / 4) and self._is_ours():
            answered = self._server.phone(self._address).alive()
            with self._lock:
                if answered and self._is_ours():
                    self._last_used = clock.wall_time()
