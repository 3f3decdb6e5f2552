"""Decides whether one tensor is wrong, and in what way."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from farm.tools.trace import mistakes
from farm.tools.trace.limits import Limits
from farm.tools.trace.measure import SAMPLE, Measure, is_additive_mask, measure, scan
from farm.tools.trace.mistakes import Kind, TensorMistake
from farm.tools.trace.names import in_words, series
from farm.tools.trace.tensor import FloatArray, Tensor

_LEAST_ERROR = 0.003
"""No mistake is looked for below this. Two rows of a long schedule can be nearly as close."""
_NOTICEABLE = 0.01
_CLEAR, _VERY_CLEAR = 2.5, 3
"""How many times smaller undoing a mistake must make the error: over its limit, and under it."""
_NEIGHBOURS = 24
_OUTLIER = 10
"""A value that is this many times the tensor's RMS."""
_IN_REFERENCE = " in the reference"

_Found = tuple[Kind, str]


@dataclass(frozen=True)
class TensorFault:
    tensor: Tensor
    kind: Kind
    why: str
    blame: str = ""
    """`fed` or `computed`: what its graph did wrong, where the trace shows that."""

    @property
    def message(self) -> str:
        graph = self.tensor.graph or "Its graph"
        blames = {
            "fed": f" {graph} was fed wrongly.",
            "computed": f" {graph} computed wrongly: the inputs before it were right.",
        }
        return f"First wrong: {in_words(self.tensor)}. {self.why}.{blames.get(self.blame, '')}"


class Judge:
    """Ask it about each tensor of the reference in turn, by its number."""

    def __init__(
        self, reference: Sequence[Tensor], actual: Sequence[Tensor | None], new_graph: float
    ) -> None:
        self._reference, self._actual = reference, actual
        self._pairs = list(map(_measured, reference, actual))
        self.errors = [pair.error if pair and not pair.non_finite else None for pair in self._pairs]
        self._limits = Limits(reference, self._pairs, new_graph)
        groups: dict[object, list[int]] = {}
        self._places = []
        for number, tensor in enumerate(reference):
            key = (series(tensor), tensor.size) if tensor.step is not None else tensor.shape
            group = groups.setdefault(key, [])
            self._places.append((group, len(group)))
            group.append(number)

    def judge(self, number: int) -> tuple[float, TensorFault | None]:
        """The tensor's limit, and its fault if it has one."""
        wanted, actual, pair = self._reference[number], self._actual[number], self._pairs[number]
        limit = self._limits.limit(number)
        if not actual:
            return limit, TensorFault(wanted, "error", "It is missing from the actual trace")
        if actual.damage:
            return limit, TensorFault(wanted, "error", actual.damage)
        if not pair:
            return limit, self._blamed(number, actual, _other_size(wanted, actual, limit))
        wider = self._limits.limit(number, outliers=True)
        if _must_be_equal(wanted, actual, pair):
            limit = 0
        elif limit < pair.error <= wider and scan(actual, 0).peak > _OUTLIER * pair.rms:
            limit = wider
        found = self._wrong_values(number, actual, pair, limit)
        if _squeezed(wanted) != _squeezed(actual):
            how = f". {found[1]}" if found and found[0] == "layout" else ""
            found = "layout", _shapes(wanted, actual) + how
        self._limits.passed(number)
        return limit, found and self._blamed(number, actual, found)

    def _blamed(self, number: int, actual: Tensor, found: _Found) -> TensorFault:
        wanted = self._reference[number]
        described = wanted if wanted.role or not actual.role else actual
        inputs_seen = any(
            pair
            and (each.role, each.graph, each.step) == ("input", described.graph, described.step)
            for each, pair in zip(self._reference[:number], self._pairs, strict=False)
        )
        blames = {"input": "fed", "output": "computed" if inputs_seen else ""}
        blame = "" if found[1].endswith(_IN_REFERENCE) else blames.get(described.role, "")
        return TensorFault(described, *found, blame)

    def _wrong_values(
        self, number: int, actual: Tensor, pair: Measure, limit: float
    ) -> _Found | None:
        wanted = self._reference[number]
        if pair.non_finite and (found := _not_finite_in_reference(wanted, actual)):
            return found
        failed = bool(pair.non_finite) or pair.error > limit
        if not failed and (pair.error < _LEAST_ERROR or self._limits.is_usual(number, pair.error)):
            return None
        if _is_constant(actual, pair):
            return "constant", f"All its values are {pair.actual[0]:.4g}"
        if failed and not pair.non_finite and is_additive_mask(pair.reference):
            words = mistakes.mask_layout(wanted, actual)
            return ("layout", words) if words else ("error", "It is not the reference's mask")
        if mistake := self._mistake(number, actual, pair, limit, failed):
            return mistake.kind, mistake.words
        if pair.non_finite:
            return "non-finite", not_finite(pair.non_finite, actual)
        off = f"It is off by {_percent(pair.error)}"
        if not failed:
            local = pair.error > self._limits.sudden(number) and _is_local(pair)
            why = f"{off}, all in a small part of it: rounding would touch every value"
            return ("error", why) if local else None
        if pair.actual.std(dtype=float) < pair.reference.std(dtype=float) / 100:
            return "constant", f"Nearly all its values are {np.median(pair.actual):.4g}"
        if mistakes.is_reordered(wanted, actual):
            return "layout", "It holds the reference's values in another order"
        if not limit:
            return "error", f"{off}, and whole numbers such as these must be equal"
        return "error", f"{off}, and rounding explains at most {_percent(limit)} here"

    def _mistake(
        self, number: int, actual: Tensor, pair: Measure, limit: float, failed: bool
    ) -> TensorMistake | None:
        wanted = self._reference[number]
        tried = list(mistakes.other_steps(pair, self._neighbours(number)))
        inherited = self._limits.inherited(number)
        if failed or pair.error > 2 * inherited:
            tried += mistakes.misplaced(wanted, actual, pair)
        # Healthy drift is often a slow change of brightness, which looks like a wrong scale.
        if failed or pair.error > 2 * max(inherited, _NOTICEABLE):
            tried += mistakes.rescaled(wanted, actual, pair, strict=not failed)
            tried += mistakes.misread(actual, pair)
        if failed and not pair.non_finite:
            tried += mistakes.rescaled_channels(wanted, pair)
        if not limit and pair.error < 0.5:  # Tokens that were misread are far off.
            tried = [each for each in tried if each.kind != "dtype"]
        return mistakes.best(tried, max(limit, 0.1), _CLEAR if failed else _VERY_CLEAR)

    def _neighbours(self, number: int) -> Iterator[tuple[Tensor, FloatArray]]:
        group, at = self._places[number]
        for other in group[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]:
            tensor, pair = self._reference[other], self._pairs[other]
            if other != number:
                yield tensor, pair.reference if pair else scan(tensor, SAMPLE).sample


def _measured(reference: Tensor, actual: Tensor | None) -> Measure | None:
    if not actual or actual.damage or actual.size != reference.size:
        return None
    return measure(reference, actual)


def _other_size(wanted: Tensor, actual: Tensor, limit: float) -> _Found:
    """Bytes that were read as a wider or a narrower dtype give another number of values."""
    held = actual.size * actual.stored.itemsize
    for dtype in dict.fromkeys((wanted.dtype, "float32", "float16")):
        again = replace(actual, dtype=dtype, shape=wanted.shape, column_major=False)
        if held == again.size * again.stored.itemsize and actual.sampled is None:
            pair = measure(wanted, again)
            if not pair.non_finite and pair.error <= min(limit, 0.5):
                return "dtype", f"Its bytes are right if read as {dtype}, not as {actual.dtype}"
    return "layout", _shapes(wanted, actual)


def _is_constant(actual: Tensor, pair: Measure) -> bool:
    if pair.non_finite or np.ptp(pair.actual):
        return False
    varies = pair.reference.std(dtype=float) > _NOTICEABLE * np.abs(pair.reference).mean()
    # The sample of a large tensor may miss the few values that vary.
    lost = pair.error > 0.5 and (actual.size > SAMPLE or (actual.size > 1 and not pair.actual[0]))
    return bool(varies or lost) and scan(actual, 0).constant


def _is_local(pair: Measure) -> bool:
    """Values at the ends of the range do not count: clipping makes them exact in any run."""
    wanted = pair.reference
    free = (wanted != 0) & (wanted > wanted.min()) & (wanted < wanted.max())
    if free.sum() < 32:
        return False
    shares = np.abs(pair.actual[free] / wanted[free] - 1)
    return bool(np.quantile(shares, 0.7) < pair.error / 30)


def _must_be_equal(wanted: Tensor, actual: Tensor, pair: Measure) -> bool:
    """Nothing rounds tokens, timesteps or a mask. A host often saves them as floats."""
    if pair.non_finite or not pair.error or not pair.whole:
        return False
    counts = ("bool", "int32", "int64", "uint32", "uint64")
    return pair.is_mask or any(
        each.scale is None and each.dtype in counts for each in (wanted, actual)
    )


def _not_finite_in_reference(wanted: Tensor, actual: Tensor) -> _Found | None:
    """A mask holds infinities on purpose, and the other mistakes are tried on finite values."""
    right, got = scan(wanted, 0), scan(actual, 0)
    if not (right.nans or right.infinities) or got.nans > right.nans:
        return None
    if got.constant and not right.nans:
        return "constant", "All its values are the same"
    if words := mistakes.mask_layout(wanted, actual):
        return "layout", words
    if not (got.nans or got.infinities):
        return "non-finite", not_finite(right.nans + right.infinities, wanted) + _IN_REFERENCE
    return "non-finite", "It is NaN or infinite in other places than the reference"


def _squeezed(tensor: Tensor) -> list[int]:
    return [size for size in tensor.shape if size != 1]


def _shapes(reference: Tensor, actual: Tensor) -> str:
    return f"Its shape is {list(actual.shape)}, and the reference's is {list(reference.shape)}"


def not_finite(count: int, tensor: Tensor) -> str:
    return (
        f"{count:,} of its {tensor.size:,} values {'is' if count == 1 else 'are'} NaN or infinite"
    )


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%" if share < 10 and math.isfinite(share) else f"{share:.3g} times"
