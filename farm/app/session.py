"""The life of a driver: built when first needed, and again after the app has been stopped."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from farm.android import activity
from farm.android.logcat import LogCapture
from farm.android.phone import Phone
from farm.android.replies import ALLOW_SHELL
from farm.apk import Build
from farm.app.config import WorkerConfig
from farm.app.drivers.base import Driver, DriverContext
from farm.app.drivers.registry import build_driver
from farm.app.recorder import Recorder
from farm.app.watch import Call, Watch
from farm.errors import AppFailure, FarmError, FarmFault, PhoneLost, Unsupported
from farm.judge.facts import Graph, Library

T = TypeVar("T")

# Android's and Google's, and Xiaomi's.
_PERMISSION_DIALOG = re.compile(r".*\.permissioncontroller|com\.lbe\.security\.miui")
_KEPT_WAITING = ("not-on-screen", "launch-failed", "timeout", "download-stalled")


class Session:
    def __init__(self, seat: WorkerConfig, phone: Phone, log: LogCapture) -> None:
        self._seat, self._phone, self.log = seat, phone, log
        self.build: Build = seat.subject.build
        """The build that is on the phone."""
        self.ungranted: list[str] = []
        """Its permissions that the phone would not let the farm grant."""
        self.library: Library | None = None
        self.loaded_tier = ""
        self._live: tuple[Driver, DriverContext, Watch] | None = None
        self._spoilt = False

    @property
    def running(self) -> bool:
        return self._live is not None

    @property
    def needs_loopback(self) -> bool:
        return bool(getattr(self._started()[0], "needs_loopback", False))

    def _method(self, name: str) -> Callable[..., Any]:
        """The driver's method, or Unsupported."""
        found: Callable[..., Any] | None = getattr(self._started()[0], name, None)
        if found is None:
            raise self._lacking(name, f"the {self._seat.matrix.app.driver} driver has no {name}")
        return found

    def ask(self, name: str, recorder: Recorder, *args: object, limit: str = "launch") -> Any:
        """Call an optional method, within the deadline that the matrix has under `limit`."""
        return self.run(self.call(name, *args, limit=limit), recorder)

    def call(self, name: str, *args: object, limit: str) -> Call[Any]:
        deadlines = self._seat.matrix.deadlines
        seconds = getattr(deadlines, limit) + deadlines.launch * (self._live is None)
        return Call(name, partial(self._method(name), *args), seconds, limit)

    def run(self, call: Call[T], recorder: Recorder) -> T:
        watch = self._started()[2]
        breaks, self._spoilt = self.log.breaks, True
        try:
            value = watch.run(call, recorder)
        except Unsupported as error:
            self._spoilt = False
            raise self._lacking(call.name, error.message) from error
        except AppFailure as error:
            if self._link_broke_since(breaks):
                raise PhoneLost(
                    f"{self._seat.unit.id} lost its connection during {call.name}",
                    "check the cable and the hub",
                ) from error
            if fault := self._phones_fault(error):
                raise fault from error
            raise
        finally:
            recorder.graphs += [event for event in call.events if isinstance(event, Graph)]
            libraries = [event for event in call.events if isinstance(event, Library)]
            self.library = libraries[-1] if libraries else self.library
        self._spoilt = False
        return value

    def tidy(self) -> None:
        """Stop an app whose last call went wrong. It was left as it was for the evidence."""
        if self._spoilt:
            self.stop()

    def stop(self) -> None:
        """Kill the app at once, as the system would, then let the driver go."""
        live, self._live, self._spoilt, self.loaded_tier = self._live, None, False, ""
        if live is None:
            return
        driver, context, _ = live
        try:
            if self.build.package:
                activity.force_stop(self._phone, self.build.package)
        finally:
            context.cancelled.set()
            with suppress(FarmError, OSError):
                getattr(driver, "close", lambda: None)()

    def _started(self) -> tuple[Driver, DriverContext, Watch]:
        self.tidy()
        if self._live is None:
            package, launcher = self.build.package, self.build.activity or ""
            watch = Watch(self._phone, package, launcher)
            context = DriverContext(self._phone, self._seat.matrix, package, launcher, watch.emit)
            self._live = build_driver(context, self._seat.subject.helper), context, watch
        return self._live

    def _link_broke_since(self, breaks: int) -> bool:
        self.log.mark()
        return self.log.breaks != breaks

    def _phones_fault(self, error: AppFailure) -> FarmFault | None:
        unit = self._seat.unit.id
        if "No space left on device" in error.message:
            message = f"{unit} ran out of storage: {error.message}"
            return FarmFault(message, "free some storage on the phone", cause="storage")
        if (
            self.ungranted
            and error.cause in _KEPT_WAITING
            and _PERMISSION_DIALOG.fullmatch(activity.foreground(self._phone) or "")
        ):
            message = f"{unit} asks for a permission that it did not let adb grant: {error.message}"
            return FarmFault(message, ALLOW_SHELL, cause="install-refused")
        return None

    def _lacking(self, capability: str, reason: str) -> FarmError:
        profile = self._seat.profile
        if capability not in profile.require:
            return Unsupported(reason)
        return FarmFault(
            f"profile {profile.name} requires {capability}, but {reason}",
            "add it to the driver, or take it out of the profile's `require`",
            cause="missing-capability",
        )
