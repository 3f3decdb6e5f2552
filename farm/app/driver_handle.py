"""The life of a driver: built when first needed, and again after the app has been stopped."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from farm.android import activity
from farm.android.replies import ALLOW_SHELL
from farm.app.attempt import Attempt
from farm.app.boundary import code_of
from farm.app.call_monitor import Call, CallMonitor, Observer
from farm.app.installed import RunningApp
from farm.app.log_feed import LogFeed
from farm.causes import cause_of
from farm.drivers.base import Cancelled, DriverContext, check_request, why_not
from farm.drivers.registry import build_driver
from farm.errors import AppFailure, FarmError, FarmFault, PhoneLost, Unsupported
from farm.facts import Graph, Library
from farm.matrix.cells import ImageRequest

# Android's and Google's, and Xiaomi's.
_PERMISSION_DIALOG = re.compile(r".*\.permissioncontroller|com\.lbe\.security\.miui")


class DriverHandle:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._installed = attempt, attempt.installed
        self._config, self._phone, self._log = attempt.config, attempt.phone, attempt.log
        self._timed = False

    @property
    def succeeded(self) -> bool:
        """The running app's last call returned its result."""
        running = self._installed.running
        return running is not None and not running.last_call_failed

    @property
    def loaded_tier(self) -> str:
        """The tier of the running app's last image."""
        running = self._installed.running
        return running.loaded_tier if running and self.succeeded else ""

    def driver_has(self, flag: str) -> bool:
        return bool(getattr(self.started().driver, flag, False))

    def method(self, name: str) -> Callable[..., Any]:
        """The driver's method, or Unsupported."""
        driver = self.started().driver
        if not hasattr(driver, name):
            raise self._lacking(name, f"the {self._config.matrix.app.driver} driver has no {name}")
        if reason := why_not(driver, name):
            raise self._lacking(name, reason)
        return partial(self._in_driver, getattr(driver, name))

    def check(self, request: ImageRequest) -> None:
        """Unsupported if the driver would drop a part of the request."""
        lock = self._config.subject.lock
        self._in_driver(check_request, self.started().driver, request, lock.assets if lock else ())

    def ask(self, name: str, *args: object, limit: str = "launch", **kwargs: Any) -> Any:
        """Call a method of the driver, within the deadline that the matrix has under `limit`."""
        if limit == "generate" and self._installed.running:
            self._installed.running.loaded_tier = ""  # such a call may load another model
        return self.call(name, *args, limit=limit, **kwargs).value

    def generate(self, request: ImageRequest, observer: Observer) -> Call:
        call = self.call("generate", request, limit="generate", observer=observer)
        if not isinstance(call.value, bytes | bytearray | memoryview):
            message = f"the driver's generate returned {type(call.value).__name__}"
            raise AppFailure(message, "Return the bytes of an image file.", cause="test-error")
        call.value, self.started().loaded_tier = bytes(call.value), request.tier.name
        return call

    def call(
        self, name: str, *args: object, limit: str, observer: Observer | None = None, **kwargs: Any
    ) -> Call:
        deadlines = self._config.matrix.deadlines
        seconds = getattr(deadlines, limit) + (0 if self._installed.running else deadlines.launch)
        action = partial(self.method(name), *args, **kwargs)
        running, breaks = self.started(), self._log.breaks
        stage = partial(getattr, running.driver, "present_step", "")
        call = Call(name, action, seconds, limit, observer, self._timed, stage)
        running.last_call_failed = True
        try:
            running.monitor.run(call, self._attempt.recorder)
            running.last_call_failed = False
        except Cancelled:
            running.last_call_failed = False
            raise
        except Unsupported as error:
            running.last_call_failed = False
            raise self._lacking(name, error.message) from error
        except AppFailure as error:
            if fault := self._farms_fault(error, call, breaks):
                raise fault from error
            self._attempt.app_failed = True
            raise
        finally:
            call.logged += running.feed.rest()
            self._learn(call, running)
        return call

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Inside, the app is off the screen, and nothing brings it back."""
        running = self._installed.running or self.started()  # a call may be under way
        running.monitor.in_background.set()
        try:
            self._phone.run(["input", "keyevent", "KEYCODE_HOME"])
            yield
        finally:
            running.monitor.in_background.clear()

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
        if not self.succeeded:
            self.stop()

    def stop(self) -> None:
        """Kill the app at once, as the system would, then let the driver go."""
        running, self._installed.running = self._installed.running, None
        if running is None:
            return
        try:
            if package := self._installed.build.package:
                activity.force_stop(self._phone, package)
        finally:
            running.context.cancelled.set()
            with suppress(FarmError, OSError):
                getattr(running.driver, "close", lambda: None)()

    def started(self) -> RunningApp:
        self.tidy()
        if self._installed.running is None:
            matrix, build, place = self._config.matrix, self._installed.build, self._log.mark()
            feed = LogFeed(self._phone, self._log, matrix.app, build.package)
            launcher = build.activity or ""
            command = matrix.app.command if matrix.app.driver == "command" else None
            program = command.program.name if command else ""
            monitor = CallMonitor(self._phone, build.package, launcher, feed.arrived, program)
            context = DriverContext(
                self._phone,
                matrix,
                build.package,
                launcher,
                monitor.emit,
                in_background=monitor.in_background,
            )
            driver = self._in_driver(build_driver, context, self._config.subject.helper)
            self._installed.running = RunningApp(driver, context, monitor, feed, place)
        return self._installed.running

    def _in_driver(self, function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
        """A user's driver answers for its own bugs. The farm's errors already name a cause."""
        try:
            return function(*args, **kwargs)
        except FarmError:
            raise
        except BaseException:
            with code_of("user" if ":" in self._config.matrix.app.driver else "farm"):
                raise

    def _learn(self, call: Call, running: RunningApp) -> None:
        self._attempt.graphs += call.events(Graph)
        running.new_graphs += call.events(Graph)
        for library in call.events(Library)[-1:]:
            # A log line says less than the driver did of the same library.
            known = self._installed.library and self._installed.library.devices is not None
            if library in call.reported or library.devices is not None or not known:
                self._installed.library = library

    def _farms_fault(self, error: AppFailure, call: Call, breaks: int) -> FarmFault | None:
        """A driver sees only that the app did not answer. The reason may lie with the farm."""
        unit, cause = self._config.unit.id, cause_of(error.cause, error.outcome)
        self._log.mark()
        if self._log.breaks != breaks:
            message = f"{unit} lost its connection during {call.name}"
            return PhoneLost(message, "check the cable and the hub")
        if call.paused and (cause.waited or cause.download):
            message = f"the host was paused during {call.name}: {error.message}"
            return FarmFault(message, cause="host-paused")
        if "No space left on device" in error.message:
            message = f"{unit} ran out of storage: {error.message}"
            return FarmFault(message, "free some storage on the phone", cause="storage")
        if (
            not self._installed.all_granted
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
