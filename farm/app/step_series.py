"""Which of one request's pictures at several step counts is unlike the others. Pure.

Some samplers redraw the scene at each count. So each rule first needs counts that agree.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from farm.app.picture import Picture
from farm.images.across import unlike_neighbour, unrelated
from farm.matrix.thresholds import Thresholds

_STEADY = 3
"""A sampler that keeps its picture over this many counts does not drop it at the next."""


class StepSeries:
    def __init__(self, pictures: Mapping[int, Picture], trusted: int) -> None:
        """`trusted` is the count that has a golden."""
        self._pictures, self._counts, self._trusted = pictures, sorted(pictures), trusted
        self._compared: dict[tuple[int, int], bool] = {}

    def why_odd(self, count: int) -> str:
        return self._between_two_alike(count) or self._at_a_break(count) or self._noisier(count)

    def _between_two_alike(self, count: int) -> str:
        """The nearest count below with another picture, if a count above has that picture too."""
        lower = [n for n in reversed(self._counts) if n < count]
        below = next((n for n in lower if not self._alike(n, count)), None)
        for above in (n for n in self._counts if n > count):
            if below and self._alike(below, above) and not self._alike(count, above):
                return f"{below} and {above} steps give one picture, and {count} steps another"
        return ""

    def _at_a_break(self, count: int) -> str:
        """Of the two counts at a break, one that is unlike the trusted count is blamed."""
        at = self._counts.index(count)
        for after in range(max(at, _STEADY), min(at + 2, len(self._counts))):
            *steady, last = self._counts[after - _STEADY : after + 1]
            is_steady = all(self._alike(*pair) for pair in pairwise(steady))
            if is_steady and self._unrelated(steady[-1], last) and self._is_suspect(count):
                return f"{steady[0]} to {steady[-1]} steps give one picture, and {last} another"
        return ""

    def _is_suspect(self, count: int) -> bool:
        return self._trusted not in self._pictures or self._unrelated(self._trusted, count)

    def _unrelated(self, one: int, other: int) -> bool:
        return unrelated(self._pictures[one].data, self._pictures[other].data)

    def _noisier(self, count: int) -> str:
        """A network decides, so it must say the same beside both of the nearest counts."""
        picture = self._pictures[count]
        nearest = sorted(self._pictures.keys() - {count}, key=lambda n: abs(n - count))[:2]
        limits = Thresholds(**picture.request.tier.thresholds)
        unlike = (unlike_neighbour(picture.data, self._pictures[n].data, limits) for n in nearest)
        if len(nearest) < 2 or not all(unlike):
            return ""
        return f"{count} steps seem to leave damage that {nearest[0]} and {nearest[1]} steps do not"

    def _alike(self, lower: int, higher: int) -> bool:
        if (lower, higher) not in self._compared:
            self._compared[lower, higher] = self._pictures[lower].looks_like(self._pictures[higher])
        return self._compared[lower, higher]
