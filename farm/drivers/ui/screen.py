"""The app's screen. Each look also checks for errors, dialogs and the app's death."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from farm import clock
from farm.android import activity, settings
from farm.android.automator import SCROLL_STEPS, Automator
from farm.android.hierarchy import Box, Node
from farm.clock import Deadline
from farm.drivers.base import DriverContext
from farm.drivers.ui.progress import ProgressReading, parse_progress
from farm.drivers.ui.select import find, not_found
from farm.errors import AppFailure, FarmFault
from farm.matrix.ui import Target, UiSettings

SYSTEM_BARS = "com.android.systemui"
_QUICKEST_POLL, _SLOWEST_POLL = 0.03, 1.0
_ALIVE_CHECK_SECONDS = 2
_REACTION_SECONDS = 1
_BACKGROUND_POLL = 0.1
_SWIPES = 12
# Android titles these windows in English, whatever the phone's language.
_ERROR_WINDOW = re.compile(r"Application (Error|Not Responding): ([\w.]+)")
_ERROR_BUTTONS = ("android:id/aerr_wait", "android:id/aerr_close", "android:id/aerr_restart")


class Screen:
    def __init__(self, context: DriverContext, ui: UiSettings) -> None:
        self._context, self._ui = context, ui
        self.automator = Automator(context.phone)
        self.nodes: list[Node] = []
        """The last look, with the app's windows first."""
        self.progress: ProgressReading | None = None
        self.on_progress: Callable[[ProgressReading], None] = lambda _: None
        self.keep_showing: Target = ()
        """Nothing is dismissed while this shows."""
        self._keyboard: list[Node] = []
        self._toast = ""
        self._after_look: Callable[[], None] = lambda: None
        self._pids: set[int] = set()
        self._next_alive_check = Deadline(0)

    @property
    def working(self) -> bool:
        return self.progress is not None and self.progress.done < self.progress.total

    def open(self) -> None:
        """Bring the app to the front, and wait until it has drawn something."""
        context = self._context
        self._wait_for_the_front()
        self.automator.take_toast()
        self._toast, self.progress = "", None
        if self._pids:
            self._check_alive()
        if not self._pids or activity.foreground(context.phone) != context.package:
            self._launch()
        for nodes in self.looks(Deadline(context.matrix.deadlines.launch)):
            if any(node.package == context.package for node in nodes):
                return
        raise AppFailure(
            f"the app did not show. {not_found((), self.nodes)}", cause="launch-failed"
        )

    def looks(self, deadline: Deadline) -> Iterator[list[Node]]:
        """Quick at first, then seldom: a look costs the phone time that the app needs."""
        began = clock.now()
        yield self.look()
        while not deadline.expired:
            pause = min(max((clock.now() - began) / 30, _QUICKEST_POLL), _SLOWEST_POLL)
            self._context.cancelled.wait(min(pause, deadline.left))
            yield self.look()

    def look(self) -> list[Node]:
        self._wait_for_the_front()
        self._refresh()
        self._check_android()
        if error := find(self._ui.errors, self.nodes):
            raise AppFailure(f"the app shows an error: {self._message(error)}")
        if self._next_alive_check.expired or all(
            n.package != self._context.package for n in self.nodes
        ):
            self._check_alive()
        self._follow_progress()
        if (popup := find(self._ui.dismiss, self.nodes)) and not find(
            self.keep_showing, self.nodes
        ):
            self.automator.tap(*popup.box.centre)
            self.nodes = []  # What it covered is read at the next look.
        self._after_look()
        return self.nodes

    @contextmanager
    def watching(self, check: Callable[[], None]) -> Iterator[None]:
        """Inside, `check` is called after each look. It may raise to end a wait."""
        before, self._after_look = self._after_look, check
        try:
            yield
        finally:
            self._after_look = before

    def tap(self, node: Node) -> None:
        self._act(lambda: self.automator.tap(*node.box.centre))

    def back(self) -> None:
        self._act(self.automator.back)

    def uncover(self, node: Node | None) -> bool:
        """Close the keyboard if it hides the node, or may hide one that was not found."""
        keys = [key for key in self._keyboard if key.clickable or key.words]
        if not keys or (node and node.box.bottom <= min(key.box.top for key in keys)):
            return False
        self.automator.back()
        for _ in self.looks(Deadline(_REACTION_SECONDS)):
            if not self._keyboard:
                break
        return True

    def sweep(self, swipes: int = _SWIPES) -> Iterator[list[Node]]:
        """Scroll each list to one end and then the other, with a look after every swipe."""
        self.uncover(None)
        boxes = {n.box for n in self.nodes if n.scrollable and n.visible and not n.editable}
        for box in sorted(boxes, key=lambda box: -box.width * box.height):
            for start, end in (_scroll_swipe(box), _scroll_swipe(box)[::-1]):
                for _ in range(swipes):
                    before = self.nodes
                    self.automator.swipe(start, end, SCROLL_STEPS)
                    yield self.look()
                    if self.nodes == before:
                        break

    def _act(self, action: Callable[[], None]) -> None:
        """Wait for the app to react, or the next step would act on the screen that is leaving."""
        before, self._toast = [node for node in self.nodes if node.window >= 0], ""
        action()
        for nodes in self.looks(Deadline(_REACTION_SECONDS)):
            if nodes != before:
                return

    def _wait_for_the_front(self) -> None:
        """While a test keeps the app in the background, the screen is another app's."""
        context = self._context
        while context.in_background.is_set() and not context.cancelled.wait(_BACKGROUND_POLL):
            if self._pids and self._next_alive_check.expired:
                self._check_alive()
        if context.cancelled.is_set():
            raise FarmFault("the farm has stopped waiting for the app", cause="interrupted")

    def _launch(self) -> None:
        phone, package = self._context.phone, self._context.package
        if not self._context.activity:
            raise AppFailure(f"{package} has no launcher activity", cause="launch-failed")
        activity.start(phone, package, self._context.activity)
        self._pids = set(activity.pids(phone, package))

    def _refresh(self) -> None:
        package, nodes = self._context.package, self.automator.nodes()
        self._keyboard = [node for node in nodes if node.package == self._keyboard_package]
        nodes = [n for n in nodes if n.package not in (SYSTEM_BARS, self._keyboard_package)]
        self.nodes = sorted(nodes, key=lambda node: node.package != package)
        self._toast = self.automator.take_toast() or self._toast
        if self._toast:
            self.nodes.append(Node(self._toast, kind="Toast", box=Box(0, 0, 1, 1), window=-1))

    @cached_property
    def _keyboard_package(self) -> str | None:
        component = settings.get(self._context.phone, "secure", "default_input_method")
        return component.partition("/")[0] if component else None

    def _check_alive(self) -> None:
        """By process id, since Android may restart a crashed app at once."""
        self._next_alive_check = Deadline(_ALIVE_CHECK_SECONDS)
        if not self._pids & set(activity.pids(self._context.phone, self._context.package)):
            raise AppFailure("the app's process ended", cause="app-died")

    def _check_android(self) -> None:
        """Fail on Android's error dialog about this app. Close one about another app."""
        buttons = [node for name in _ERROR_BUTTONS for node in self.nodes if node.id == name]
        if not buttons:
            return
        windows = self._context.phone.run(["dumpsys", "window", "windows"]).stdout
        for what, process in _ERROR_WINDOW.findall(windows):
            if process == self._context.package:
                cause = "app-died" if what == "Error" else "anr"
                raise AppFailure(f"Android says: {self._message(buttons[0])}", cause=cause)
        self.automator.tap(*buttons[0].box.centre)
        self.nodes = []

    def _message(self, node: Node) -> str:
        """A dialog's title says little without the lines after it."""
        window = [other for other in self.nodes if other.window == node.window and other.words]
        start = window.index(node) if node in window and not node.clickable else 0
        lines = [other.words for other in window[start:] if other is node or not other.clickable]
        return " | ".join(lines[:4])[:600] or node.id

    def _follow_progress(self) -> None:
        label = find(self._ui.progress, self.nodes)
        last, self.progress = self.progress, parse_progress(label.words) if label else None
        if self.progress and self.progress != last:
            self.on_progress(self.progress)


def _scroll_swipe(box: Box) -> tuple[tuple[int, int], tuple[int, int]]:
    """A swipe that scrolls forward. A vertical one stays in the margin, away from controls."""
    x, y = box.centre
    if box.width > 3 * box.height:
        return (x + box.width // 4, y), (x - box.width // 4, y)
    margin = box.left + box.width // 30
    return (margin, y + box.height // 4), (margin, y - box.height // 4)
