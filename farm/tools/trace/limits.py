"""How much error rounding can explain at each tensor, given the errors before it.

docs/traces.md gives the margins that these numbers leave on real networks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations, islice

from farm.tools.trace.measure import Measure, relative_error
from farm.tools.trace.names import series
from farm.tools.trace.tensor import FloatArray, Tensor

NEW_GRAPH = 0.3
"""What a graph may lose when nothing is known of its precision. W8A8 must fit."""
_KNOWN_SHARE = 2 / 3
"""The share of that for an input, or after two rounded tensors."""
_OUTLIER_SHARE = 4 / 3
"""One scale must reach a tensor's outliers, so 8 bits leave few levels for its other values."""
_PEERS = 4
"""This many tensors of one shape show what the graphs that make that shape lose."""
_KNOWN_GRAPH = 0.04
"""The least limit of a tensor whose earlier steps show its usual error."""
_ONE_NUMBER = 0.01
"""A timestep or a guidance scale is rounded once, by 0.4% of its largest value at most."""
_SIXTEEN_BITS = 0.003
_GROWTH, _RISE = 5, 0.4
"""Error may grow by this factor from one tensor to the next, but by no more than this much."""
_LAST_GROWTH, _LAST_RISE = 20, 0.7
"""In the last steps little noise is left, so rounding is a large part of what is predicted."""
_LAST_SHARE = 0.08


class Limits:
    """Ask for each tensor's limit in turn, and then say that it `passed`."""

    def __init__(
        self, tensors: Sequence[Tensor], pairs: Sequence[Measure | None], new_graph: float
    ) -> None:
        self._tensors, self._pairs, self._new_graph = tensors, pairs, new_graph
        self._latest: dict[Hashable, float] = {}
        self._seen: Counter[Hashable] = Counter()
        self._worst = 0.0
        self._rounded = 0
        self._series = [series(tensor) for tensor in tensors]
        self._last = _last_steps(tensors)
        self._peers = _peers(tensors, pairs)
        self._largest: dict[Hashable, float] = defaultdict(float)
        for key, pair in zip(self._series, pairs, strict=True):
            self._largest[key] = max(self._largest[key], pair.rms if pair else 0)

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
        late = number in self._last and self._breaks_pattern(number)
        growth, rise = (_LAST_GROWTH, _LAST_RISE) if late else (_GROWTH, _RISE)
        inherited = self.inherited(number)
        return max(min(inherited * growth, inherited + rise), min(_KNOWN_GRAPH, self._new_graph))

    def limit(self, number: int, *, outliers: bool = False) -> float:
        tensor = self._tensors[number]
        pair, is_input = self._pairs[number], tensor.role == "input"
        if (
            tensor.size == 1
            and pair
            and (is_input or (tensor.step is not None and not tensor.role))
        ):
            return _ONE_NUMBER * self._largest[self._series[number]] / pair.rms if pair.rms else 1
        if self._settled(number):
            return self.sudden(number)
        has_peers, precise = self._peers[number] >= _PEERS, self._worst < _SIXTEEN_BITS
        known = has_peers or self._rounded >= 2 or is_input
        share = _KNOWN_SHARE / (1 + precise) / (1 + has_peers) if known else 1
        if outliers and not has_peers and not (known and precise):
            share = _OUTLIER_SHARE
        return max(self.sudden(number), self._new_graph * share)

    def passed(self, number: int) -> None:
        tensor, key = self._tensors[number], self._series[number]
        error = pair.error if (pair := self._pairs[number]) else 0
        # Without steps, tensors of one name may be different layers.
        key = key if tensor.step is not None else number
        was_worst = self._latest.get(key) == self._worst
        self._latest[key] = error
        self._worst = max(self._latest.values()) if was_worst else max(self._worst, error)
        self._seen[key] += 1
        self._rounded += error > 1e-4 and tensor.role != "input"

    def _breaks_pattern(self, number: int) -> bool:
        """The last noise prediction is unlike the steps before it, which are like each other."""
        shape, own = self._tensors[number].shape, self._pairs[number]
        earlier = (n for n in range(number - 1, -1, -1) if self._tensors[n].shape == shape)
        samples = [pair.reference for n in islice(earlier, 8) if (pair := self._pairs[n])]
        if not own or any(_alike(own.reference, sample) for sample in samples):
            return False
        return any(_alike(*two) for two in combinations(samples, 2))

    def _settled(self, number: int) -> bool:
        """A latent is exact at its first step, so one step says nothing of an input."""
        tensor = self._tensors[number]
        needed = 1 if tensor.role == "output" else 2
        return tensor.step is not None and self._seen[self._series[number]] >= needed


def _alike(one: FloatArray, other: FloatArray) -> bool:
    return len(one) == len(other) and relative_error(one, other) < 0.5


def _peers(tensors: Sequence[Tensor], pairs: Sequence[Measure | None]) -> list[int]:
    """For each tensor, how many of its shape can show its usual error.

    Those are the earlier ones. Later ones count too if they are all ten times as precise.
    """
    peers = [0] * len(tensors)
    for numbers in _by_shape(tensors):
        errors = [(number, pair.error) for number in numbers if (pair := pairs[number])]
        worst_later = 0.0
        for earlier, (number, error) in reversed(list(enumerate(errors))):
            peers[number] = len(errors) - 1 if worst_later * 10 < error else earlier
            worst_later = max(worst_later, error)
    return peers


def _by_shape(tensors: Sequence[Tensor]) -> Iterable[list[int]]:
    groups: dict[tuple[int, ...], list[int]] = {}
    for number, tensor in enumerate(tensors):
        groups.setdefault(tensor.shape, []).append(number)
    return groups.values()


def _last_steps(tensors: Sequence[Tensor]) -> set[int]:
    """The numbers of their tensors. Where no step is named, a shape that repeats shows a loop."""
    steps = list(dict.fromkeys(tensor.step for tensor in tensors if tensor.step is not None))
    if len(steps) > 1:
        last = set(steps[-max(1, round(len(steps) * _LAST_SHARE)) :])
        return {number for number, tensor in enumerate(tensors) if tensor.step in last}
    loops = (numbers for numbers in _by_shape(tensors) if len(numbers) >= 4)
    return {n for loop in loops for n in loop[-max(3, round(len(loop) * _LAST_SHARE)) :]}
