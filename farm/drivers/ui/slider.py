"""Finds a slider's values by moving it and reading its label. The tree gives no range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.ui.seeker import NOT_ON_SCREEN, NotOffered, Seeker
from farm.drivers.ui.select import NUMBER, control_of, find, number_in
from farm.errors import AppFailure
from farm.matrix.ui import Step, Target

_LABEL_SECONDS = 1
# Stops that are closer than this share of the track cannot be told apart by a finger either.
_FINEST = 1 / 200
_LONG = 20
_FIX = "Select the label that shows the value. If there is none, add its values: `range: 6-12`."


class _Point(NamedTuple):
    x: int
    value: float


def number_beside(track: Node, nodes: Sequence[Node]) -> Node | None:
    """A bare number on the slider's line. The one to its right goes first."""
    numbers = [
        node
        for node in nodes
        if node.window == track.window and node.visible and node.box.shares_line(track.box)
        if not node.slides and NUMBER.fullmatch(node.words.strip())
    ]
    return max(numbers, key=lambda node: node.box.left, default=None)


class Slider:
    """Its own text is a position or a percentage. Only the step's `range` makes that a value."""

    def __init__(self, seeker: Seeker, step: Step, label: Target, seconds: float) -> None:
        self._screen, self._step, self._label = seeker.screen, step, label
        self._node = seeker.control(label, self._find, seconds, "slider")
        self._ends: dict[bool, _Point] = {}
        self._positions: set[str] = set()
        self._span: tuple[float, float] | None = None
        if (value := self._read()) is None:
            raise AppFailure("the slider has no number to read", _FIX, cause=NOT_ON_SCREEN)
        self.value = value
        if step.counts:
            self._span = self._end(False).value, self._end(True).value
            if self._span[0] == self._span[1]:
                raise NotOffered("the slider does not move")
            self._ends = {
                right: _Point(end.x, self._count_at(end.value)) for right, end in self._ends.items()
            }
            self.value = self._ends[True].value

    def set(self, wanted: float) -> None:
        if self._move_to(wanted):
            return
        # A slow label can mislead one search, so search again before failing.
        stops = self.stops()
        if wanted not in stops or not self._move_to(wanted):
            listed = ", ".join(f"{stop:g}" for stop in stops)
            offered = listed if len(stops) <= _LONG else f"{stops[0]:g} to {stops[-1]:g}"
            raise NotOffered(f"the slider does not stop at {wanted:g}; it offers {offered}")

    def survey(self) -> list[float]:
        """Its stops. It is then put back, since the `generate` steps may never set it."""
        before, stops = self.value, self.stops()
        self._move_to(before)
        return stops

    def stops(self) -> list[float]:
        """Every value, given that none lies between two whole numbers in a row.

        A long slider that has the three numbers at its middle is taken to have them all.
        """
        self._ends.clear()
        left, right = self._end(False), self._end(True)
        if left.value == right.value and len(self._positions) > 1:
            message = f"the slider moves, but its label stays at {left.value:g}"
            raise AppFailure(message, _FIX, cause=NOT_ON_SCREEN)
        low, high = sorted((round(left.value), round(right.value)))
        middle = (low + high) // 2
        if high - low > _LONG and all(self._move_to(middle + n) for n in (-1, 0, 1)):
            return list(range(low, high + 1))
        found = {left.value, right.value, *self._between(left, right)}
        return sorted(found.intersection(self._step.counts) if self._span else found)

    def _move_to(self, wanted: float) -> bool:
        """False if no place on the track gives that value."""
        for right in (True, False) if wanted > self.value else (False, True):
            if self.value == wanted:
                return True
            self._end(right)
        low, high = sorted(self._ends.values(), key=lambda point: point.value)
        if self.value != wanted and wanted in (low.value, high.value):
            self._drag_to_end(self._ends[True].value == wanted)
        guesses = 2
        while self.value != wanted and low.value < wanted < high.value and abs(high.x - low.x) > 1:
            # Even stops are hit by a guess or two. Halving finds the uneven ones.
            share = (wanted - low.value) / (high.value - low.value) if guesses > 0 else 0.5
            point, guesses = self._tap(round(low.x + (high.x - low.x) * share)), guesses - 1
            low, high = (point, high) if point.value < wanted else (low, point)
        return self.value == wanted

    def _between(self, left: _Point, right: _Point) -> list[float]:
        finest = max(1, (self._ends[True].x - self._ends[False].x) * _FINEST)
        if abs(right.value - left.value) <= 1 or right.x - left.x <= finest:
            return []
        middle = self._tap((left.x + right.x) // 2)
        if not min(left.value, right.value) <= middle.value <= max(left.value, right.value):
            return []  # The tap fell in the padding, and moved nothing.
        return [middle.value, *self._between(left, middle), *self._between(middle, right)]

    def _end(self, right: bool) -> _Point:
        if right not in self._ends:
            self._ends[right] = self._drag_to_end(right)
        return self._ends[right]

    def _drag_to_end(self, right: bool) -> _Point:
        """A tap at the very end can miss. Newer Flutter gives only the thumb's place."""
        box, (x, y) = self._node.box, self._node.box.centre
        is_thumb = box.width < 1.5 * box.height
        edge = max(node.box.right for node in self._screen.nodes or [self._node])
        if is_thumb:  # A swipe from the screen's edge is Back.
            x += box.width // 4 if x < edge // 2 else -box.width // 4
        self._screen.drag((x, y), (edge - 1 if right else 0, y))
        value, box = self._settled(), self._node.box
        return _Point(box.centre[0] if is_thumb else box.right if right else box.left, value)

    def _tap(self, x: int) -> _Point:
        self._screen.tap_at((x, self._node.box.centre[1]))
        return _Point(x, self._settled())

    def _settled(self) -> float:
        """The label lags behind the touch, and may run through other values on its way."""
        before, last = self.value, None
        for nodes in self._screen.looks(Deadline(_LABEL_SECONDS)):
            self._node = self._find(nodes) or self._node
            if (value := self._read()) is not None:
                self.value = value
                if (value, self._node.box) == last and value != before:
                    break
            last = value, self._node.box
        self._positions.add(self._node.words)
        return self.value

    def _find(self, nodes: list[Node]) -> Node | None:
        if not (label := find(self._label, nodes)):
            return None
        if self._step.slider:
            return find(self._step.slider, nodes)
        return label if label.slides else control_of(label, nodes, lambda node: node.slides)

    def _read(self) -> float | None:
        nodes = self._screen.nodes
        if self._step.counts:
            position = number_in(self._node, ())
            return self._count_at(position) if self._span and position is not None else position
        label = find(self._label, nodes)
        if label and not label.slides and (value := number_in(label, self._label)) is not None:
            return value
        beside = number_beside(self._node, nodes)
        return float(beside.words) if beside else None

    def _count_at(self, position: float) -> float:
        """Between two counts, it is half more than the lower one, which nobody asks for."""
        assert self._span
        counts, (first, last) = self._step.counts, self._span
        place = min(max((position - first) / (last - first), 0), 1) * (len(counts) - 1)
        rounding = max(0.25, (len(counts) - 1) / 200)  # of a whole percent
        return (
            counts[round(place)]
            if abs(place - round(place)) <= rounding
            else counts[int(place)] + 0.5
        )
