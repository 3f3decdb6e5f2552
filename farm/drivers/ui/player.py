"""Plays a list of steps on the screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain

from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.ui.choices import Buttons, DropDown, counts_in, setting_of
from farm.drivers.ui.custom import call_step
from farm.drivers.ui.describe import spell_step
from farm.drivers.ui.field import refusal, type_into
from farm.drivers.ui.plan import Planned
from farm.drivers.ui.screen import Screen
from farm.drivers.ui.seeker import FIX, LONGEST_LIST, NOT_ON_SCREEN, NotOffered, Seeker, usable
from farm.drivers.ui.select import control_of, find, matches, wants_last
from farm.drivers.ui.slider import Slider
from farm.errors import AppFailure, InputError
from farm.matrix.ui import SWITCH_STATES, Step, Target

GRACE_SECONDS = 2
"""How long to wait for something that may never appear."""
_FIRST_SWEEP_OF_WAIT = 5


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
        self.seeker = Seeker(screen)
        self._has_value = False
        """The step that is playing holds a value of the request."""
        self.on_input: Callable[[str], None] = lambda _: None
        self.counts_to_try: Sequence[int] = ()
        """For `stops` on a text field, which lists nothing."""
        self.stops: list[int] = []
        self.text = ""
        self.pattern = ""
        self.pages: list[str] = []
        """What `collect` saw, a screen to a page."""

    def play(self, steps: Sequence[Planned]) -> None:
        for place, template, step in steps:
            label = f"{place} ({spell_step(step)[:200]})"
            self.announce(label)
            self._has_value = template != step
            try:
                getattr(self, f"_{step.verb}")(step)
            except NotOffered as error:
                is_count = bool(step.stops) or "{steps}" in (template.to, template.choose)
                cause = "missing-step-table" if is_count else NOT_ON_SCREEN
                raise AppFailure(f"{label}: {error}", cause=cause) from None
            except AppFailure as error:
                message = f"{label}: {error.message}"
                raise AppFailure(message, error.fix, cause=error.cause) from error.__cause__

    def _tap(self, step: Step) -> None:
        seeker, target = self.seeker, step.tap or step.long_press
        seconds = step.timeout or (GRACE_SECONDS if step.optional else self._patience)
        seeker.show_end(target)
        node = seeker.reach(usable(lambda n: find(target, n)), Deadline(seconds), step.optional)
        if node is None and step.optional:
            seeker.missed.append(target)
        elif node is None:
            raise seeker.absent(target, seconds)
        elif step.long_press or not node.checkable:
            seeker.press(node, long=bool(step.long_press))
        elif not node.chosen:
            seeker.press(node)
            seeker.confirm(
                lambda nodes: not (now := find(target, nodes)) or now.chosen,
                "it did not get chosen",
            )
        elif not self._has_value:  # A second tap would turn the request's chip off.
            seeker.press(node)

    _long_press = _tap

    def _type(self, step: Step) -> None:
        text = step.type or ""
        if (held := type_into(self.seeker, step.into, text, self._seconds(step))) != text:
            raise refusal(text, held)

    def _slide(self, step: Step) -> None:
        try:
            wanted = float(step.to or 0)
        except ValueError:
            raise InputError(f"a slider cannot be set to {step.to!r}", "Give a number.") from None
        Slider(self.seeker, step, step.slide, self._seconds(step)).set(wanted)

    def _choose(self, step: Step) -> None:
        control = self._setting(step, step.among) if step.among else None
        if control is None or control.checkable:
            Buttons(self.seeker, control).choose(step.choose or "", self._seconds(step))
        else:
            DropDown(self.seeker, step.among, control).choose(
                step.choose or "", self._seconds(step)
            )

    def _stops(self, step: Step) -> None:
        seeker, target, seconds = self.seeker, step.stops, self._seconds(step)
        control = None if step.slider or step.counts else self._setting(step, target)
        if control is None or _has_slider(control, self._screen.nodes):
            self.stops = [round(stop) for stop in Slider(seeker, step, target, seconds).survey()]
        elif control.checkable:
            self.stops = counts_in(Buttons(seeker, control).offered())
        elif (drop_down := DropDown(seeker, target, control)).open():
            self.stops = counts_in(drop_down.offered())
        elif control.editable:
            self.stops = [
                count
                for count in self.counts_to_try
                if type_into(seeker, target, str(count), seconds) == str(count)
            ]
            if control.text != control.hint:
                type_into(seeker, target, control.text, seconds)
        if not self.stops:
            raise AppFailure("it offers no number at all", FIX, cause=NOT_ON_SCREEN)

    def _wait(self, step: Step) -> None:
        seeker, deadline = self.seeker, Deadline(step.timeout) if step.timeout else self.deadline
        ready = usable(lambda nodes: find(step.wait, nodes))
        if ready(seeker.before_tap):
            self._wait_for_old_view(step.wait, deadline)
        # Scrolling back would make an older match the last in view.
        if not seeker.seek(ready, deadline, _FIRST_SWEEP_OF_WAIT, back=not wants_last(step.wait)):
            cause = NOT_ON_SCREEN if step.timeout else self._late_cause
            raise seeker.absent(step.wait, deadline.seconds, cause)

    def _gone(self, step: Step) -> None:
        for nodes in self._screen.looks(Deadline(GRACE_SECONDS)):
            if find(step.gone, nodes):
                break
        deadline, absences = Deadline(step.timeout) if step.timeout else self.deadline, 0
        for nodes in self._screen.looks(deadline):
            # The tree is empty for a moment between two screens.
            absent = nodes and not self.seeker.make_late_tap(nodes) and not find(step.gone, nodes)
            if (absences := absences + 1 if absent else 0) == 2:
                self.seeker.missed.clear()
                return
        raise AppFailure(f"still there after {deadline.seconds:g} s", FIX, cause=self._late_cause)

    def _read(self, step: Step) -> None:
        deadline = Deadline(step.timeout or GRACE_SECONDS)
        if node := self.seeker.seek(lambda nodes: find(step.read, nodes), deadline):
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
            for nodes in chain([screen.look()], screen.sweep(LONGEST_LIST))
        ]

    def _switch(self, step: Step) -> None:
        def switch(nodes: list[Node]) -> Node | None:
            label = find(step.switch, nodes)
            return label and control_of(label, nodes, lambda node: node.checkable)

        if (wanted := SWITCH_STATES.get((step.to or "").lower())) is None:
            raise InputError(f"a switch cannot be set to {step.to!r}", "Give true or false.")
        node = self.seeker.control(step.switch, switch, self._seconds(step), "switch")
        if node.chosen != wanted:
            self.seeker.press(node)
        self.seeker.confirm(
            lambda nodes: (now := switch(nodes)) and now.chosen == wanted, "the switch did not move"
        )

    def _if(self, step: Step) -> None:
        kind, _, name = (step.condition or "").partition(".")
        if kind == "inputs":
            self.on_input(name)

    def _back(self, step: Step) -> None:
        self._screen.look()
        self._screen.uncover(None)  # or the keyboard would take the key
        self.seeker.before_tap = self._screen.nodes
        self._screen.back()

    def _call(self, step: Step) -> None:
        call_step(self._screen, step, lambda inner: self.play([Planned("its step", inner, inner)]))

    def _seconds(self, step: Step) -> float:
        return step.timeout or self._patience

    def _setting(self, step: Step, target: Target) -> Node:
        seconds = self._seconds(step)
        return self.seeker.control(target, lambda n: setting_of(target, n), seconds, "control")

    def _wait_for_old_view(self, target: Target, deadline: Deadline) -> None:
        """A view from before the last tap may belong to the last image: wait until it is gone."""
        screen, before, grace = self._screen, self.seeker.before_tap, Deadline(GRACE_SECONDS)
        sweep = Deadline(_FIRST_SWEEP_OF_WAIT)
        for nodes in screen.looks(deadline):
            if not ((node := find(target, nodes)) and node.enabled):
                return
            waiting = screen.working or _spinners(nodes) > _spinners(before)
            if wants_last(target) and _is_pushed_up(target, before, nodes):
                waiting = True
                if sweep.expired:  # The new reply may be out of view.
                    self.seeker.show_end(target)
                    sweep = Deadline(_FIRST_SWEEP_OF_WAIT)
            if grace.expired and not waiting:
                return


def _has_slider(control: Node, nodes: Sequence[Node]) -> bool:
    """A slider may come with a number field, or with buttons for less and more."""
    return any(node.slides and node.box.shares_line(control.box) for node in nodes)


def _spinners(nodes: Sequence[Node]) -> int:
    return sum(node.is_bar and not node.words for node in nodes)


def _is_pushed_up(target: Target, before: Sequence[Node], now: Sequence[Node]) -> bool:
    """In a chat, the last match is still the old one while the new request stands under it."""

    def lines_under(nodes: Sequence[Node]) -> int:
        last = find(target, nodes)
        under = (node for node in nodes if last and node.box.top >= last.box.bottom)
        return sum(bool(node.words) and not node.editable for node in under)

    def count(nodes: Sequence[Node]) -> int:
        return sum(len(matches(each.model_copy(update={"nth": None}), nodes)) for each in target)

    return count(now) <= count(before) and lines_under(now) > lines_under(before)
