"""What else is on the screen: the keyboard, banners, the shade, dialogs and other apps."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from farm.android import activity, screen, settings
from farm.android.automator import Automator
from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.base import DriverContext
from farm.errors import AppFailure, FarmFault
from farm.facts import Remark

SYSTEM_BARS = "com.android.systemui"
_POLL = 0.1
# A screen that is changing may look wrong for a moment.
_GRACE_SECONDS, _BLANK_SECONDS = 0.7, 2
_REMEDIES = 4
_OK = ("ok", "确定", "確定", "好", "知道了")
# Android titles these windows in English, whatever the phone's language.
_ERROR_WINDOW = re.compile(r"Application (Error|Not Responding): ([\w.]+)")
_ERROR_BUTTONS = ("android:id/aerr_wait", "android:id/aerr_close", "android:id/aerr_restart")


class TouchLost(Exception):
    """Another window may have taken a touch that was meant for the app."""


def covered(message: str) -> FarmFault:
    fix = "Look at the screenshot, and turn off what covered the app."
    return FarmFault(message, fix, cause="backgrounded")


class Windows:
    """Other apps' words never leave this class: they may be someone's messages."""

    def __init__(self, context: DriverContext, automator: Automator) -> None:
        self._context, self._automator = context, automator
        self._all: list[Node] = []
        self._usable: set[str] = set()
        self._packages: set[str] = set()
        self._front: activity.Front | None = None
        self._front_is_fresh = Deadline(0)
        self.keyboard: list[Node] = []
        self.disturbance = ""
        """What was last put right. Whoever touches the screen clears it."""
        self.intruder = ""
        """The other app that was last in front, likewise."""

    def read(self, check_app: Callable[[bool], None]) -> list[Node]:
        """The nodes of the app, then of what it opened. Whatever hides them is put right first.

        `check_app` is called before each look, and is told whether the last one missed the app.
        """
        remedies, grace = 0, None
        while True:
            check_app(grace is not None)
            nodes = self._look()
            if not (remedy := self._trouble(nodes)):
                return nodes
            grace = grace or Deadline(_GRACE_SECONDS if self._all else _BLANK_SECONDS)
            if grace.expired:
                check_app(True)
                remedies += 1
                remedy(remedies)
                self._packages, grace = set(), Deadline(grace.seconds)
            self._context.cancelled.wait(_POLL)

    def cover_at(self, x: int, y: int, window: int | None = None) -> Node | None:
        """What would take a touch here. With `window`, the app's own smaller windows count too.

        The tree has no order of windows. One that fills the screen is mostly clear, so only its
        controls count.
        """
        roots = {node.window: node for node in self._all if len(node.path) == 1}
        whole = max((root.box.area for root in roots.values()), default=0)
        for node in self._all:
            if node.window == window or not (node.visible and node.box.holds(x, y)):
                continue
            area = roots[node.window].box.area
            if node.package in self._usable:
                if window in roots and area < roots[window].box.area:
                    return node
            elif node.package != self._keyboard_package and (
                area < whole * 0.8 or node.clickable or node.words
            ):
                return node
        return None

    def _look(self) -> list[Node]:
        package, self._all = self._context.package, self._automator.nodes()
        self.keyboard = [node for node in self._all if node.package == self._keyboard_package]
        packages = {node.package for node in self._all} - {SYSTEM_BARS, self._keyboard_package}
        if packages == {package}:
            self._front = None
        elif packages != self._packages or self._front_is_fresh.expired:
            self._front = activity.front_of(self._context.phone, package)
            self._front_is_fresh = Deadline(10 if package in packages else _POLL * 3)
        self._packages, self._usable = packages, {package}
        if self._front and self._front.opened_by_app:
            self._usable.add(self._front.package)
        nodes = [node for node in self._all if node.package in self._usable]
        return sorted(nodes, key=lambda node: node.package != package)

    def _trouble(self, usable: Sequence[Node]) -> Callable[[int], None] | None:
        """The remedy for what hides the app. It takes the number of the attempt."""
        if any(node.id in _ERROR_BUTTONS for node in self._all):
            return self._close_error_dialog
        if self._front and not self._front.opened_by_app:
            self.intruder = self._front.package
            return self._bring_back
        if not self._all:
            return self._reconnect
        return self._close_window if not usable and self._blocking() else None

    def _blocking(self) -> list[Node]:
        """The controls of a window that is larger than a bar or a floating button."""
        roots = [node for node in self._all if len(node.path) == 1]
        widest = max(root.box.width for root in roots)
        large = {r.window for r in roots if r.box.width > widest / 2 and r.box.height > widest / 4}
        return [
            node
            for node in self._all
            if node.window in large and (node.clickable or node.words)
            if node.package != self._keyboard_package
        ]

    def _close_error_dialog(self, attempt: int) -> None:
        """Fail on Android's error dialog about this app. Close one about another app."""
        button = next(node for name in _ERROR_BUTTONS for node in self._all if node.id == name)
        windows = self._context.phone.run(["dumpsys", "window", "windows"]).stdout
        for what, process in _ERROR_WINDOW.findall(windows):
            if process == self._context.package:
                words = [n.words for n in self._all if n.window == button.window and n.words]
                cause = "app-died" if what == "Error" else "anr"
                raise AppFailure(f"Android says: {' | '.join(words[:4])[:600]}", cause=cause)
        self._report("Android's dialog about another app covered the app", attempt)
        self._automator.tap(*button.box.centre)

    def _bring_back(self, attempt: int) -> None:
        context = self._context
        self._report(f"{self.intruder} came to the front", attempt)
        if not context.in_background.is_set():
            activity.start(context.phone, context.package, context.activity)

    def _reconnect(self, attempt: int) -> None:
        """A server that has lost its link to Android answers with empty trees."""
        if attempt > 2:
            message = f"{self._context.phone.serial}: UI Automator sees no window, even when new"
            raise FarmFault(message, "Stop other accessibility tools, or restart the phone.")
        self._report("UI Automator saw no window", attempt)
        self._wake()
        self._automator.restart()

    def _close_window(self, attempt: int) -> None:
        nodes = self._blocking()
        package, ok = nodes[0].package, [n for n in nodes if n.words.strip().lower() in _OK]
        if package == "android":  # Such as the warning about libraries and 16 KB pages.
            title = next((node.words for node in nodes if node.words), "")
            self._report(f"Android's dialog {title[:80]!r} covered the app", attempt)
        else:
            what = "the notification shade" if package == SYSTEM_BARS else f"a window of {package}"
            self._report(f"{what} covered the app", attempt)
        if package == SYSTEM_BARS and attempt <= 2:
            self._wake()
            self._context.phone.run(["cmd", "statusbar", "collapse"], check=False)
        elif package == "android" and ok:
            self._automator.tap(*ok[0].box.centre)
        else:
            self._automator.back()

    def _wake(self) -> None:
        if not screen.is_open(self._context.phone):
            screen.keep_awake(self._context.phone)

    def _report(self, what: str, attempt: int) -> None:
        if attempt > _REMEDIES:
            raise covered(f"{what}, and the farm could not put that right")
        self.disturbance = what
        if attempt == 1:
            self._context.emit(Remark(what))

    @cached_property
    def _keyboard_package(self) -> str:
        component = settings.get(self._context.phone, "secure", "default_input_method")
        return component.partition("/")[0] if component else "no keyboard"
