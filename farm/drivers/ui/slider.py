"""Finds a slider's values by moving it and reading its label. The tree gives no range."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from farm.android.hierarchy import Box
from farm.clock import Deadline
from farm.drivers.ui.screen import Screen

_LABEL_SECONDS = 1
# Stops that are closer than this share of the track cannot be told apart by a finger either.
_FINEST = 1 / 200


class _Point(NamedTuple):
    x: int
    value: float


class Slider:
    def __init__(self, screen: Screen, track: Box, read: Callable[[], float | None]) -> None:
        self._screen, self._track, self._read = screen, track, read
        self._value = read()
        self._finest = max(1, track.width * _FINEST)

    def move_to(self, wanted: float) -> bool:
        """False if no place on the track gives that value."""
        if self._value == wanted:
            return True
        ends = []
        for right in (True, False) if wanted > (self._value or 0) else (False, True):
            ends.append(self._drag_to_end(right))
            if self._value == wanted:
                return True
        low, high = sorted(ends, key=lambda point: point.value)
        guess = True
        while low.value < wanted < high.value and abs(high.x - low.x) > self._finest:
            # Even stops are hit at the first guess. Halving finds the uneven ones.
            share = (wanted - low.value) / (high.value - low.value) if guess else 0.5
            point, guess = self._tap(round(low.x + (high.x - low.x) * share)), False
            low, high = (point, high) if point.value < wanted else (low, point)
        return self._value == wanted

    def stops(self) -> list[float]:
        """Every value, given that none lies between two whole numbers in a row."""
        left, right = self._drag_to_end(False), self._drag_to_end(True)
        return sorted({left.value, right.value, *self._between(left, right)})

    def _between(self, left: _Point, right: _Point) -> list[float]:
        if abs(right.value - left.value) <= 1 or right.x - left.x <= self._finest:
            return []
        middle = self._tap((left.x + right.x) // 2)
        if not min(left.value, right.value) <= middle.value <= max(left.value, right.value):
            return []  # The tap fell in the padding, and moved nothing.
        return [middle.value, *self._between(left, middle), *self._between(middle, right)]

    def _drag_to_end(self, right: bool) -> _Point:
        """A tap at the very end can miss, since the bounds take in some padding."""
        track, (_, y) = self._track, self._track.centre
        edge = max(node.box.right for node in self._screen.nodes) if self._screen.nodes else 0
        self._screen.automator.swipe(track.centre, (max(edge, track.right) - 1 if right else 0, y))
        return _Point(track.right if right else track.left, self._settled())

    def _tap(self, x: int) -> _Point:
        self._screen.automator.tap(x, self._track.centre[1])
        return _Point(x, self._settled())

    def _settled(self) -> float:
        """The label lags behind the touch, and may run through other values on its way."""
        before, last = self._value, None
        for _ in self._screen.looks(Deadline(_LABEL_SECONDS)):
            value = self._read()
            if value is not None:
                self._value = value
                if value == last != before:
                    break
            last = value
        assert self._value is not None
        return self._value
