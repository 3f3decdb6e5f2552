"""Finds what a step needs on the screen, by waiting and scrolling, and presses it."""

from __future__ import annotations

from collections.abc import Callable

from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.ui.describe import not_found, spell
from farm.drivers.ui.screen import Screen
from farm.drivers.ui.select import find, wants_last
from farm.errors import AppFailure
from farm.matrix.ui import Target

NOT_ON_SCREEN = "not-on-screen"
FIX = "Check the step with `farm ui try`, and the selector with `farm ui dump`."
LONGEST_LIST = 300  # swipes
_FIRST_SWEEP, _NEXT_SWEEP = 0.5, 15
_CONFIRM_SECONDS = 3

Finder = Callable[[list[Node]], Node | None]


class NotOffered(Exception):
    """The control is there, but cannot be set to the value."""


def usable(finder: Finder) -> Finder:
    return lambda nodes: node if (node := finder(nodes)) and node.enabled else None


class Seeker:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.before_tap: list[Node] = []
        self.waited_until = 0.0
        """When the last look began that did not find what a step needed."""
        self.missed: list[Target] = []
        """Optional taps that still apply until the next step finds its own target."""

    def reach(self, finder: Finder, deadline: Deadline, keep_missed: bool = False) -> Node | None:
        """The node, once it has stopped moving and neither the keyboard nor a window covers it."""
        screen, last = self.screen, None
        while node := self.seek(finder, deadline, keep_missed=keep_missed):
            if not screen.free_point(node):
                self._free(finder)
                last = None
            elif screen.uncover(node) and not deadline.expired:
                last = None
            elif last and (node.box == last.box or deadline.expired):
                break
            else:
                last = node
        return node

    def seek(
        self,
        finder: Finder,
        deadline: Deadline,
        first_sweep: float = _FIRST_SWEEP,
        keep_missed: bool = False,
        back: bool = True,
    ) -> Node | None:
        screen, sweep = self.screen, Deadline(first_sweep)
        for nodes in screen.looks(deadline):
            if self.make_late_tap(nodes):
                continue
            node = finder(nodes)
            if not node and sweep.expired and not screen.working:
                node = next(filter(None, map(finder, screen.sweep(back=back))), None)
                sweep = Deadline(_NEXT_SWEEP)
            if node:
                self.missed = self.missed if keep_missed else []
                return node
            self.waited_until = screen.looked_at[-1]
        return None

    def control(self, target: Target, finder: Finder, seconds: float, kind: str) -> Node:
        """The control of this `kind` that `finder` takes from the target, ready to be touched."""
        self.show_end(target)
        if node := self.reach(usable(finder), Deadline(seconds)):
            return node
        if (label := find(target, self.screen.nodes)) and not label.editable:
            message = f"{spell(target)} has no enabled {kind} beside or below it"
            raise AppFailure(message, FIX, cause=NOT_ON_SCREEN)
        raise self.absent(target, seconds)

    def show_end(self, target: Target) -> None:
        """The last match in view is the last of all only at the list's end."""
        if wants_last(target):
            self.screen.look()
            for _ in self.screen.sweep(LONGEST_LIST, back=False):
                pass

    def make_late_tap(self, nodes: list[Node]) -> bool:
        """Make an optional tap whose target has come late."""
        for target in self.missed:
            if (node := find(target, nodes)) and node.enabled:
                self.missed.remove(target)
                self.press(node)
                return True
        return False

    def press(self, node: Node, long: bool = False) -> None:
        self.before_tap = self.screen.nodes
        self.screen.press(node, long)

    def confirm(self, done: Callable[[list[Node]], object], otherwise: str) -> None:
        if not any(map(done, filter(None, self.screen.looks(Deadline(_CONFIRM_SECONDS))))):
            raise AppFailure(otherwise, FIX, cause=NOT_ON_SCREEN)

    def absent(self, target: Target, seconds: float, cause: str = NOT_ON_SCREEN) -> AppFailure:
        nodes = self.screen.nodes
        if (node := find(target, nodes)) and not node.enabled:
            return AppFailure(f"{spell(target)} stayed disabled for {seconds:g} s", cause=cause)
        message = f"{spell(target)} did not appear in {seconds:g} s. {not_found(target, nodes)}"
        return AppFailure(message, FIX, cause=cause)

    def _free(self, finder: Finder) -> None:
        """Scroll it out from under a bar, or else wait for a banner to go."""
        screen = self.screen
        if any((node := finder(nodes)) and screen.free_point(node) for nodes in screen.sweep()):
            return
        if node := finder(screen.nodes) or next(filter(None, map(finder, screen.sweep())), None):
            screen.wait_until_free(node.box.centre, node.window)
