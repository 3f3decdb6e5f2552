"""How much error rounding can explain at each tensor, given the errors before it.

docs/traces.md gives the margins that these numbers leave on real networks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from farm.trace.names import series
from farm.trace.tensor import Tensor

NEW_GRAPH = 0.3
"""What a graph may lose when nothing is known of its precision. W8A8 must fit."""
_KNOWN_SHARE, _PRECISE_SHARE = 2 / 3, 1 / 3
"""The share of that for an input or after two rounded tensors, and if these kept 16 bits."""
_KNOWN_GRAPH = 0.04
"""The least limit of a tensor whose earlier steps show its usual error."""
_SIXTEEN_BITS = 0.003
_GROWTH, _RISE = 5, 0.4
"""Error may grow by this factor from one tensor to the next, but by no more than this much."""
_LAST_GROWTH, _LAST_RISE = 20, 0.7
"""In the last steps little noise is left, so rounding is a large part of what is predicted."""
_LAST_SHARE = 0.08


class Limits:
    """Give it each tensor's error in turn, after asking for that tensor's limit."""

    def __init__(self, tensors: Sequence[Tensor], new_graph: float = NEW_GRAPH) -> None:
        self._new_graph = new_graph
        self._latest: dict[Hashable, float] = {}
        self._seen: Counter[Hashable] = Counter()
        self._worst = 0.0
        self._rounded = 0
        self._series = [series(tensor) for tensor in tensors]
        self._tensors = tensors
        self._last = _last_steps(tensors)

    def inherited(self, number: int) -> float:
        """The error that the tensor may have taken from those before it."""
        key = self._series[number]
        own = self._latest.get(key, 0)
        # A table stays exact while the latent drifts.
        apart = self._settled(number) and own < min(1e-3, self._worst / 30)
        return own if apart else self._worst

    def is_usual(self, number: int, error: float) -> bool:
        """The same tensor had about this error one step earlier."""
        return error <= 1.25 * self._latest.get(self._series[number], 0)

    def sudden(self, number: int) -> float:
        """More error than this did not come from earlier tensors."""
        growth, rise = (_LAST_GROWTH, _LAST_RISE) if number in self._last else (_GROWTH, _RISE)
        inherited = self.inherited(number)
        return max(min(inherited * growth, inherited + rise), min(_KNOWN_GRAPH, self._new_graph))

    def limit(self, number: int) -> float:
        if self._settled(number):
            return self.sudden(number)
        known = self._rounded >= 2 or self._tensors[number].role == "input"
        share = _PRECISE_SHARE if self._worst < _SIXTEEN_BITS else _KNOWN_SHARE
        return max(self.sudden(number), self._new_graph * (share if known else 1))

    def add(self, number: int, error: float) -> None:
        tensor, key = self._tensors[number], self._series[number]
        # Without steps, tensors of one name may be different layers.
        key = key if tensor.step is not None else number
        was_worst = self._latest.get(key) == self._worst
        self._latest[key] = error
        self._worst = max(self._latest.values()) if was_worst else max(self._worst, error)
        self._seen[key] += 1
        self._rounded += error > 1e-4 and tensor.role != "input"

    def _settled(self, number: int) -> bool:
        """A latent is exact at its first step, so one step says nothing of an input."""
        tensor = self._tensors[number]
        needed = 1 if tensor.role == "output" else 2
        return tensor.step is not None and self._seen[self._series[number]] >= needed


def _last_steps(tensors: Sequence[Tensor]) -> set[int]:
    """The numbers of their tensors. Where no step is named, a shape that repeats shows a loop."""
    steps = list(dict.fromkeys(tensor.step for tensor in tensors if tensor.step is not None))
    if len(steps) > 1:
        last = set(steps[-max(1, round(len(steps) * _LAST_SHARE)) :])
        return {number for number, tensor in enumerate(tensors) if tensor.step in last}
    by_shape: dict[tuple[int, ...], list[int]] = {}
    for number, tensor in enumerate(tensors):
        by_shape.setdefault(tensor.shape, []).append(number)
    loops = (numbers for numbers in by_shape.values() if len(numbers) >= 4)
    return {n for loop in loops for n in loop[-max(3, round(len(loop) * _LAST_SHARE)) :]}
