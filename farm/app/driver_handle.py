"""The life of a driver: built when first needed, and again after the app has been stopped."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from farm.android import activity
from farm.android.apk import Build
from farm.android.logcat import LogCapture
from farm.android.phone import Phone
from farm.android.replies import ALLOW_SHELL
from farm.app.boundary import code_of
from farm.app.call_monitor import Call, CallMonitor, Observer
from farm.app.config import WorkerConfig
from farm.app.log_feed import LogFeed
from farm.app.recorder import Recorder
from farm.causes import cause_of
from farm.drivers.base import Cancelled, Driver, DriverContext, check_request, why_not
from farm.drivers.registry import build_driver
from farm.errors import AppFailure, FarmError, FarmFault, PhoneLost, Unsupported
from farm.facts import Graph, Library
from farm.matrix.cells import ImageRequest
from farm.results.summary import RuntimeRecord

# Android's and Google's, and Xiaomi's.
_PERMISSION_DIALOG = re.compile(r".*\.permissioncontroller|com\.lbe\.security\.miui")


@dataclass(frozen=True)
class _Running:
    driver: Driver
    context: DriverContext
    watch: CallMonitor
    feed: LogFeed


class DriverHandle:
    def __init__(self, config: WorkerConfig, phone: Phone, log: LogCapture) -> None:
        self._config, self._phone, self.log = config, phone, log
        self._build, self._ungranted = config.subject.build, False
        self._library: Library | None = None
        self._running: _Running | None = None
        self._last_call_failed = self._timed = False
        self._loaded_tier = ""

    def begin(self, recorder: Recorder) -> None:
        """An attempt starts."""
        self._recorder, self._app_failed = recorder, False
        self._graphs: list[Graph] = []

    def installed(self, build: Build, *, all_granted: bool) -> None:
        """Nothing that the last build said holds for this one."""
        self._build, self._ungranted = build, not all_granted
        self._library, self._graphs, self._app_failed = None, [], False

    @property
    def build(self) -> Build:
        """The build that is on the phone."""
        return self._build

    @property
    def library(self) -> Library | None:
        return self._library

    @property
    def graphs(self) -> tuple[Graph, ...]:
        """Those that this build loaded in this attempt."""
        return tuple(self._graphs)

    @property
    def app_failed(self) -> bool:
        """The test was told that one of this attempt's calls failed."""
        return self._app_failed

    @property
    def succeeded(self) -> bool:
        """The running app's last call returned its result."""
        return self.running and not self._last_call_failed

    @property
    def running(self) -> bool:
        return self._running is not None

    @property
    def loaded_tier(self) -> str:
        """The tier of the running app's last image."""
        return "" if self._last_call_failed else self._loaded_tier

    def driver_has(self, flag: str) -> bool:
        return bool(getattr(self._started().driver, flag, False))

    def method(self, name: str) -> Callable[..., Any]:
        """The driver's method, or Unsupported."""
        driver = self._started().driver
        if not hasattr(driver, name):
            raise self._lacking(name, f"the {self._config.matrix.app.driver} driver has no {name}")
        if reason := why_not(driver, name):
            raise self._lacking(name, reason)
        return partial(self._in_driver, getattr(driver, name))

    def check(self, request: ImageRequest) -> None:
        """Unsupported if the driver would drop a part of the request."""
        lock = self._config.subject.lock
        self._in_driver(check_request, self._started().driver, request, lock.assets if lock else ())

    def ask(self, name: str, *args: object, limit: str = "launch", **kwargs: Any) -> Any:
        """Call a method of the driver, within the deadline that the matrix has under `limit`."""
        if limit == "generate":
            self._loaded_tier = ""  # such a call may load another model
        return self.call(name, *args, limit=limit, **kwargs).value

    def generate(self, request: ImageRequest, observer: Observer) -> Call:
        call = self.call("generate", request, limit="generate", observer=observer)
        if not isinstance(call.value, bytes | bytearray | memoryview):
            message = f"the driver's generate returned {type(call.value).__name__}"
            raise AppFailure(message, "Return the bytes of an image file.", cause="test-error")
        call.value, self._loaded_tier = bytes(call.value), request.tier.name
        return call

    def call(
        self, name: str, *args: object, limit: str, observer: Observer | None = None, **kwargs: Any
    ) -> Call:
        deadlines = self._config.matrix.deadlines
        seconds = getattr(deadlines, limit) + deadlines.launch * (not self.running)
        action = partial(self.method(name), *args, **kwargs)
        call = Call(name, action, seconds, limit, observer, self._timed)
        running, breaks = self._started(), self.log.breaks
        self._last_call_failed = True
        try:
            running.watch.run(call, self._recorder)
            self._last_call_failed = False
        except Cancelled:
            self._last_call_failed = False
            raise
        except Unsupported as error:
            self._last_call_failed = False
            raise self._lacking(name, error.message) from error
        except AppFailure as error:
            if fault := self._farms_fault(error, call, breaks):
                raise fault from error
            self._app_failed = True
            raise
        finally:
            call.logged += running.feed.rest()
            self._learn(call)
        return call

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Inside, the app is off the screen, and nothing brings it back."""
        running = self._running or self._started()  # a call may be under way
        running.watch.in_background.set()
        try:
            self._phone.run(["input", "keyevent", "KEYCODE_HOME"])
            yield
        finally:
            running.watch.in_background.clear()

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Inside, the farm does as little as it can on the phone while a call runs."""
        self._timed = True
        try:
            yield
        finally:
            self._timed = False

    def tidy(self) -> None:
        """Stop an app whose last call went wrong. It was left as it was for the evidence."""
        if self._last_call_failed:
            self.stop()

    def stop(self) -> None:
        """Kill the app at once, as the system would, then let the driver go."""
        running, self._running = self._running, None
        self._last_call_failed, self._loaded_tier = False, ""
        if running is None:
            return
        try:
            if self._build.package:
                activity.force_stop(self._phone, self._build.package)
        finally:
            running.context.cancelled.set()
            with suppress(FarmError, OSError):
                getattr(running.driver, "close", lambda: None)()

    def _started(self) -> _Running:
        self.tidy()
        if self._running is None:
            matrix, package = self._config.matrix, self._build.package
            feed = LogFeed(self._phone, self.log, matrix.app, package)
            launcher = self._build.activity or ""
            command = matrix.app.command if matrix.app.driver == "command" else None
            program = command.program.name if command else ""
            watch = CallMonitor(self._phone, package, launcher, feed.arrived, program)
            context = DriverContext(
                self._phone,
                matrix,
                package,
                launcher,
                watch.emit,
                in_background=watch.in_background,
            )
            driver = self._in_driver(build_driver, context, self._config.subject.helper)
            self._running = _Running(driver, context, watch, feed)
        return self._running

    def _in_driver(self, function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
        """A user's driver answers for its own bugs. The farm's errors already name a cause."""
        try:
            return function(*args, **kwargs)
        except FarmError:
            raise
        except BaseException:
            with code_of("user" if ":" in self._config.matrix.app.driver else "farm"):
                raise

    def _learn(self, call: Call) -> None:
        self._graphs += call.events(Graph)
        for library in call.events(Library)[-1:]:
            # A log line says less than the driver did of the same library.
            known = self._library and self._library.devices is not None
            if library in call.reported or library.devices is not None or not known:
                self._library = library

    def runtime(self) -> RuntimeRecord | None:
        if not (library := self._library):
            return None
        devices = None if library.devices is None else list(library.devices)
        return RuntimeRecord(adapter=library.name, version=library.version, devices=devices)

    def _farms_fault(self, error: AppFailure, call: Call, breaks: int) -> FarmFault | None:
        """A driver sees only that the app did not answer. The reason may lie with the farm."""
        unit, cause = self._config.unit.id, cause_of(error.cause, error.outcome)
        self.log.mark()
        if self.log.breaks != breaks:
            message = f"{unit} lost its connection during {call.name}"
            return PhoneLost(message, "check the cable and the hub")
        if call.paused and (cause.waited or cause.download):
            message = f"the host was paused during {call.name}: {error.message}"
            return FarmFault(message, cause="host-paused")
        if "No space left on device" in error.message:
            message = f"{unit} ran out of storage: {error.message}"
            return FarmFault(message, "free some storage on the phone", cause="storage")
        if (
            self._ungranted
            and cause.waited
            and _PERMISSION_DIALOG.fullmatch(activity.foreground(self._phone) or "")
        ):
            message = f"{unit} asks for a permission that it did not let adb grant: {error.message}"
            return FarmFault(message, ALLOW_SHELL, cause="install-refused")
        return None

    def _lacking(self, capability: str, reason: str) -> FarmError:
        profile = self._config.profile
        if capability not in profile.require:
            return Unsupported(reason)
        return FarmFault(
            f"profile {profile.name} requires {capability}, but {reason}",
            "add it to the driver, or take it out of the profile's `require`",
            cause="missing-capability",
        )
