"""Plays a list of steps on the screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain

from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.ui.plan import Planned
from farm.drivers.ui.screen import Screen
from farm.drivers.ui.select import control_of, find, not_found, number_in, spell, spell_step
from farm.drivers.ui.slider import Slider
from farm.errors import AppFailure, InputError
from farm.matrix.ui import SWITCH_STATES, Step, Target

NOT_ON_SCREEN = "not-on-screen"
GRACE_SECONDS = 2
"""How long to wait for something that may never appear."""
_FIRST_SWEEP, _FIRST_SWEEP_OF_WAIT, _NEXT_SWEEP = 0.5, 5, 15
_TYPING_ATTEMPTS = 3
_LONGEST_LIST = 300  # swipes
_FIX = "Check the step with `farm ui try`, and the selector with `farm ui dump`."

Finder = Callable[[list[Node]], Node | None]


class Player:
    """`deadline` bounds the waits, and `patience` the search for each thing to touch."""

    def __init__(
        self,
        screen: Screen,
        deadline: Deadline,
        patience: float,
        late_cause: str,
        announce: Callable[[str], None],
    ) -> None:
        self._screen, self.deadline, self._patience = screen, deadline, patience
        self._late_cause, self.announce = late_cause, announce
        self._before_tap: list[Node] = []
        self._missed: list[Target] = []
        """Optional taps that still apply until the next step finds its own target."""
        self.on_input: Callable[[str], None] = lambda _: None
        self.taps = 0
        self.stops: list[int] = []
        self.text = ""
        self.pattern = ""
        self.pages: list[str] = []
        """What `collect` saw, a screen to a page."""

    def play(self, steps: Sequence[Planned]) -> None:
        for place, template, step in steps:
            label = f"{place} ({spell_step(step)[:200]})"
            self.announce(label)
            try:
                getattr(self, f"_{step.verb}")(step)
            except _NoStop as error:
                cause = "missing-step-table" if template.to == "{steps}" else NOT_ON_SCREEN
                raise AppFailure(f"{label}: {error}", cause=cause) from None
            except AppFailure as error:
                raise AppFailure(
                    f"{label}: {error.message}", error.fix, cause=error.cause
                ) from None

    def _tap(self, step: Step) -> None:
        usable = _enabled(lambda nodes: find(step.tap, nodes))
        seconds = step.timeout or (GRACE_SECONDS if step.optional else self._patience)
        if node := self._reach(usable, Deadline(seconds), keep_missed=step.optional):
            self._press(node)
        elif step.optional:
            self._missed.append(step.tap)
        else:
            raise self._absent(step.tap, seconds)

    def _type(self, step: Step) -> None:
        def field(nodes: list[Node]) -> Node | None:
            label = find(step.into, nodes)
            if label is None or label.editable:
                return label
            return control_of(label, nodes, lambda node: node.editable)

        text, screen, held = step.type or "", self._screen, None
        seconds = step.timeout or self._patience
        for _ in range(_TYPING_ATTEMPTS):
            if not (node := self._seek(_enabled(field), Deadline(seconds))):
                raise self._no_control(step.into, seconds, "text field")
            held = screen.automator.set_text(node, screen.nodes, text)
            # An empty field reads as its hint.
            if held == text or (not text and held == node.hint):
                return
            for _ in screen.looks(Deadline(0.3)):
                pass
        fix = "Check that the field takes this text: it may limit the length, lines or characters."
        raise AppFailure(f"the field holds {held!r}, not {text!r}", fix, cause=NOT_ON_SCREEN)

    def _slide(self, step: Step) -> None:
        try:
            wanted = float(step.to or 0)
        except ValueError:
            raise InputError(f"a slider cannot be set to {step.to!r}", "Give a number.") from None
        slider = self._slider(step, step.slide)
        if slider.move_to(wanted):
            return
        # A slow label can mislead one search, so search again before failing.
        stops = slider.stops()
        if wanted not in stops or not slider.move_to(wanted):
            offered = ", ".join(f"{stop:g}" for stop in stops)
            raise _NoStop(f"the slider does not stop at {wanted:g}; it offers {offered}")

    def _stops(self, step: Step) -> None:
        self.stops = [round(stop) for stop in self._slider(step, step.stops).stops()]

    def _wait(self, step: Step) -> None:
        deadline = Deadline(step.timeout) if step.timeout else self.deadline
        ready = _enabled(lambda nodes: find(step.wait, nodes))
        if ready(self._before_tap):
            self._wait_for_old_view(ready, deadline)
        if not self._seek(ready, deadline, _FIRST_SWEEP_OF_WAIT):
            cause = NOT_ON_SCREEN if step.timeout else self._late_cause
            raise self._absent(step.wait, deadline.seconds, cause)

    def _gone(self, step: Step) -> None:
        for nodes in self._screen.looks(Deadline(GRACE_SECONDS)):
            if find(step.gone, nodes):
                break
        deadline, absences = Deadline(step.timeout) if step.timeout else self.deadline, 0
        for nodes in self._screen.looks(deadline):
            # The tree is empty for a moment between two screens.
            absent = nodes and not self._make_late_tap(nodes) and not find(step.gone, nodes)
            if (absences := absences + 1 if absent else 0) == 2:
                self._missed.clear()
                return
        raise AppFailure(f"still there after {deadline.seconds:g} s", _FIX, cause=self._late_cause)

    def _read(self, step: Step) -> None:
        deadline = Deadline(step.timeout or GRACE_SECONDS)
        if node := self._seek(lambda nodes: find(step.read, nodes), deadline):
            inside = (n for n in self._screen.nodes if node.box.holds(*n.box.centre))
            self.text = node.words or " ".join(
                n.words for n in inside if n.words and n.window == node.window
            )

    def _collect(self, step: Step) -> None:
        """A row may be several views, so the pattern sees the whole screen, a view to a line."""
        screen = self._screen
        self.pattern = step.collect or ""
        self.pages = [
            "\n".join(node.words for node in nodes if node.visible and node.words)
            for nodes in chain([screen.look()], screen.sweep(_LONGEST_LIST))
        ]

    def _switch(self, step: Step) -> None:
        def switch(nodes: list[Node]) -> Node | None:
            label = find(step.switch, nodes)
            return label and control_of(label, nodes, lambda node: node.checkable)

        if (wanted := SWITCH_STATES.get((step.to or "").lower())) is None:
            raise InputError(f"a switch cannot be set to {step.to!r}", "Give true or false.")
        seconds = step.timeout or self._patience
        if not (node := self._reach(_enabled(switch), Deadline(seconds))):
            raise self._no_control(step.switch, seconds, "switch")
        if node.chosen != wanted:
            self._press(node)
        for nodes in self._screen.looks(Deadline(seconds)):
            if (node := switch(nodes)) and node.chosen == wanted:
                return
        raise AppFailure("the switch did not move", _FIX, cause=NOT_ON_SCREEN)

    def _if(self, step: Step) -> None:
        kind, _, name = (step.condition or "").partition(".")
        if kind == "inputs":
            self.on_input(name)

    def _back(self, step: Step) -> None:
        self._before_tap = self._screen.look()
        if self._screen.uncover(None):  # or the keyboard would take the key
            self._before_tap = self._screen.nodes
        self.taps += 1
        self._screen.back()

    def _slider(self, step: Step, label: Target) -> Slider:
        def value() -> float | None:
            node = find(label, self._screen.nodes)
            return number_in(node, label) if node else None

        def track(nodes: list[Node]) -> Node | None:
            if not (node := find(label, nodes)) or value() is None:
                return None
            if step.slider:
                return find(step.slider, nodes)
            return control_of(node, nodes, lambda other: other.slides)

        seconds = step.timeout or self._patience
        if node := self._reach(track, Deadline(seconds)):
            return Slider(self._screen, node.box, value)
        if found := find(label, self._screen.nodes):
            lacks = "holds no number" if value() is None else "has no slider beside or below it"
            fix = "Select the label that shows the value, and the slider itself in `slider`."
            raise AppFailure(f"{found.words!r} {lacks}", fix, cause=NOT_ON_SCREEN)
        raise self._absent(label, seconds)

    def _wait_for_old_view(self, finder: Finder, deadline: Deadline) -> None:
        """A view from before the last tap may belong to the last image: wait until it is gone."""
        grace = Deadline(GRACE_SECONDS)
        for nodes in self._screen.looks(deadline):
            if not finder(nodes) or (grace.expired and not self._screen.working):
                return

    def _reach(self, finder: Finder, deadline: Deadline, keep_missed: bool = False) -> Node | None:
        """The node, once it has stopped moving and no keyboard covers it."""
        last = None
        while node := self._seek(finder, deadline, keep_missed=keep_missed):
            still = last is not None and node.box == last.box
            if (still and not self._screen.uncover(node)) or deadline.expired:
                break
            last = node
        return node

    def _seek(
        self,
        finder: Finder,
        deadline: Deadline,
        first_sweep: float = _FIRST_SWEEP,
        keep_missed: bool = False,
    ) -> Node | None:
        screen, sweep = self._screen, Deadline(first_sweep)
        for nodes in screen.looks(deadline):
            if self._make_late_tap(nodes):
                continue
            node = finder(nodes)
            if not node and sweep.expired and not screen.working:
                node = next(filter(None, map(finder, screen.sweep())), None)
                sweep = Deadline(_NEXT_SWEEP)
            if node:
                self._missed = self._missed if keep_missed else []
                return node
        return None

    def _make_late_tap(self, nodes: list[Node]) -> bool:
        """Make an optional tap whose target has come late."""
        for target in self._missed:
            if (node := find(target, nodes)) and node.enabled:
                self._missed.remove(target)
                self._press(node)
                return True
        return False

    def _press(self, node: Node) -> None:
        self._before_tap = self._screen.nodes
        self.taps += 1
        self._screen.tap(node)

    def _no_control(self, target: Target, seconds: float, kind: str) -> AppFailure:
        if (label := find(target, self._screen.nodes)) and not label.editable:
            message = f"{spell(target)} has no enabled {kind} beside or below it"
            return AppFailure(message, _FIX, cause=NOT_ON_SCREEN)
        return self._absent(target, seconds)

    def _absent(self, target: Target, seconds: float, cause: str = NOT_ON_SCREEN) -> AppFailure:
        nodes = self._screen.nodes
        if (node := find(target, nodes)) and not node.enabled:
            return AppFailure(f"{spell(target)} stayed disabled for {seconds:g} s", cause=cause)
        message = f"{spell(target)} did not appear in {seconds:g} s. {not_found(target, nodes)}"
        return AppFailure(message, _FIX, cause=cause)


class _NoStop(Exception):
    """The slider cannot be set to the value."""


def _enabled(finder: Finder) -> Finder:
    return lambda nodes: node if (node := finder(nodes)) and node.enabled else None
