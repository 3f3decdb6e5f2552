"""Finds the first tensor of a trace that rounding cannot explain."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from farm.errors import InputError
from farm.trace import mistakes
from farm.trace.formats import open_trace
from farm.trace.limits import NEW_GRAPH, Limits
from farm.trace.measure import SAMPLE, Measure, measure, scan
from farm.trace.mistakes import Kind
from farm.trace.names import in_words, pair_up, series
from farm.trace.tensor import Floats, Tensor
from farm.words import some

_LEAST_ERROR = 0.003
"""No mistake is looked for below this. Two rows of a long schedule can be nearly as close."""
_NOTICEABLE = 0.01
_CLEAR, _VERY_CLEAR = 2.5, 3
"""How many times smaller undoing a mistake must make the error: over its limit, and under it."""
_NEIGHBOURS = 24
_IN_REFERENCE = " in the reference"


@dataclass(frozen=True)
class Point:
    """One tensor of the reference. `error` is None if it is not finite or cannot be compared."""

    tensor: Tensor
    error: float | None
    limit: float | None

    def as_json(self) -> dict[str, Any]:
        return {**_place(self.tensor), "error": self.error, "limit": self.limit}


@dataclass(frozen=True)
class Fault:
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


@dataclass(frozen=True)
class Comparison:
    first: Fault | None
    points: list[Point]
    missing: list[Tensor]
    extra: list[Tensor]

    def as_json(self) -> dict[str, Any]:
        first = self.first and {
            **_place(self.first.tensor),
            "kind": self.first.kind,
            "blame": self.first.blame or None,
            "message": self.first.message,
        }
        return {
            "format": 1,
            "first": first,
            "missing": [_place(tensor) for tensor in self.missing],
            "extra": [_place(tensor) for tensor in self.extra],
            "tensors": [point.as_json() for point in self.points],
        }


def _place(tensor: Tensor) -> dict[str, Any]:
    return {"name": tensor.name, "step": tensor.step, "graph": tensor.graph, "role": tensor.role}


def compare_files(
    reference: Path, actual: Path, *, limit: float = NEW_GRAPH, common: bool = False
) -> Comparison:
    with open_trace(reference) as wanted, open_trace(actual) as got:
        if damaged := next((tensor for tensor in wanted if tensor.damage), None):
            message = f"The reference {reference} is damaged at `{damaged.name}`. {damaged.damage}."
            raise InputError(message, "Copy or record it again.")
        return compare(wanted, got, limit=limit, common=common)


@np.errstate(all="ignore")
def compare(
    reference: Sequence[Tensor],
    actual: Sequence[Tensor],
    *,
    limit: float = NEW_GRAPH,
    common: bool = False,
) -> Comparison:
    """With `common`, a tensor that only one trace has is no fault."""
    partners, extra = pair_up(reference, actual)
    if not any(partners):
        names = [some((tensor.name for tensor in each), 3) for each in (reference, actual)]
        message = f"No tensor is in both traces. One has {names[0]}; the other has {names[1]}."
        raise InputError(message, "Give them the same names: see docs/traces.md.")
    pairs = [_measured(wanted, got) for wanted, got in zip(reference, partners, strict=True)]
    judge, points = _Judge(reference, pairs, limit), []
    first: Fault | None = None
    for number, (wanted, got, pair) in enumerate(zip(reference, partners, pairs, strict=True)):
        allowed = None if first else judge.limits.limit(number)
        if not first and (got or not common):
            first = judge.fault(number, got)
        error = pair.error if pair and not pair.non_finite else None
        points.append(Point(wanted, error, allowed))
        if error is not None:
            judge.limits.add(number, error)
    if extra and not first and not common:
        first = Fault(extra[0], "error", "It is extra: the reference has no such tensor")
    missing = [wanted for wanted, got in zip(reference, partners, strict=True) if not got]
    return Comparison(first, points, missing, extra)


@np.errstate(all="ignore")
def check_alone(tensors: Sequence[Tensor]) -> Fault | None:
    """What needs no reference: NaN, and an output that is infinite or constant."""
    for tensor in tensors:
        if tensor.damage:
            return Fault(tensor, "error", tensor.damage)
        seen, is_output = scan(tensor, 0), tensor.role == "output"
        if count := seen.nans + seen.infinities * is_output:
            return Fault(tensor, "non-finite", _not_finite(count, tensor))
        if seen.constant and is_output and tensor.size > 1:
            return Fault(tensor, "constant", "All its values are the same")
    return None


def _measured(reference: Tensor, actual: Tensor | None) -> Measure | None:
    if not actual or actual.damage or actual.size != reference.size:
        return None
    return measure(reference, actual)


class _Judge:
    def __init__(
        self, reference: Sequence[Tensor], pairs: Sequence[Measure | None], limit: float
    ) -> None:
        self._reference, self._pairs = reference, pairs
        self.limits = Limits(reference, limit)
        self._alike: dict[object, list[int]] = {}
        self._places = []
        for number, tensor in enumerate(reference):
            key = (series(tensor), tensor.size) if tensor.step is not None else tensor.shape
            alike = self._alike.setdefault(key, [])
            self._places.append((alike, len(alike)))
            alike.append(number)

    def fault(self, number: int, actual: Tensor | None) -> Fault | None:
        wanted, pair = self._reference[number], self._pairs[number]
        if not actual:
            return Fault(wanted, "error", "It is missing from the actual trace")
        if actual.damage:
            return Fault(wanted, "error", actual.damage)
        if not pair:
            return Fault(wanted, "layout", _shapes(wanted, actual))
        found = self._wrong_values(number, actual, pair)
        if _squeezed(wanted) != _squeezed(actual):
            how = f". {found[1]}" if found and found[0] == "layout" else ""
            found = "layout", _shapes(wanted, actual) + how
        if not found:
            return None
        told = wanted if wanted.role or not actual.role else actual
        earlier = (
            each for each, seen in zip(self._reference[:number], self._pairs, strict=False) if seen
        )
        fed = any(
            (each.role, each.graph, each.step) == ("input", told.graph, told.step)
            for each in earlier
        )
        blame = {"input": "fed", "output": "computed" if fed else ""}.get(told.role, "")
        return Fault(told, *found, "" if found[1].endswith(_IN_REFERENCE) else blame)

    def _wrong_values(self, number: int, actual: Tensor, pair: Measure) -> tuple[Kind, str] | None:
        wanted, limit = self._reference[number], self.limits.limit(number)
        if not pair.non_finite and (_is_count(wanted) or _is_count(actual)) and _is_whole(pair):
            limit = 0
        if pair.non_finite and (found := _not_finite_in_reference(wanted, actual)):
            return found
        failed = bool(pair.non_finite) or pair.error > limit
        if not failed and (pair.error < _LEAST_ERROR or self.limits.is_usual(number, pair.error)):
            return None
        if _is_constant(actual, pair):
            return "constant", f"All its values are {pair.actual[0]:.4g}"
        tried = list(mistakes.other_steps(pair, self._neighbours(number)))
        # Healthy drift is often a slow change of brightness, which looks like a wrong scale.
        if failed or pair.error > 2 * max(self.limits.inherited(number), _NOTICEABLE):
            tried += mistakes.rescaled(wanted, actual, pair, strict=not failed)
            tried += mistakes.misread(wanted, actual, pair)
        if not limit and pair.error < 0.5:  # Tokens that were misread are far off.
            tried = [each for each in tried if each.kind != "dtype"]
        factor = _CLEAR if failed else _VERY_CLEAR
        mistake = mistakes.best(tried, max(limit, 0.1), factor)
        if mistake:
            return mistake.kind, mistake.words
        if pair.non_finite:
            return "non-finite", _not_finite(pair.non_finite, actual)
        off = f"It is off by {_percent(pair.error)}"
        if failed and pair.actual.std() < pair.reference.std() / 100:
            return "constant", f"Nearly all its values are {np.median(pair.actual):.4g}"
        if failed:
            return "error", f"{off}, and rounding explains at most {_percent(limit)} here"
        if pair.error > self.limits.sudden(number) and _is_local(pair):
            return "error", f"{off}, all in a small part of it: rounding would touch every value"
        return None

    def _neighbours(self, number: int) -> Iterator[tuple[Tensor, Floats]]:
        alike, at = self._places[number]
        for other in alike[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]:
            tensor, pair = self._reference[other], self._pairs[other]
            if other != number:
                yield tensor, pair.reference if pair else scan(tensor, SAMPLE).sample


def _is_constant(actual: Tensor, pair: Measure) -> bool:
    if pair.non_finite or np.ptp(pair.actual):
        return False
    varies = pair.reference.std() > _NOTICEABLE * np.abs(pair.reference).mean()
    return bool(varies or (pair.error > 0.5 and actual.size > SAMPLE)) and scan(actual, 0).constant


def _is_local(pair: Measure) -> bool:
    """Values at the ends of the range do not count: clipping makes them exact in any run."""
    wanted = pair.reference
    free = (wanted != 0) & (wanted > wanted.min()) & (wanted < wanted.max())
    if free.sum() < 32:
        return False
    shares = np.abs(pair.actual[free] / wanted[free] - 1)
    return bool(np.quantile(shares, 0.7) < pair.error / 30)


def _is_count(tensor: Tensor) -> bool:
    """Token numbers and timesteps, which nothing rounds."""
    return tensor.scale is None and tensor.dtype in ("int32", "int64", "uint32", "uint64")


def _is_whole(pair: Measure) -> bool:
    """A host often saves its tokens as floats."""
    return all(np.array_equal(each, np.rint(each)) for each in (pair.reference, pair.actual))


def _not_finite_in_reference(wanted: Tensor, actual: Tensor) -> tuple[Kind, str] | None:
    """A mask holds infinities on purpose, and the other mistakes are tried on finite values."""
    right, got = scan(wanted, 0), scan(actual, 0)
    if not (right.nans or right.infinities) or got.nans > right.nans:
        return None
    if not (got.nans or got.infinities):
        return "non-finite", _not_finite(right.nans + right.infinities, wanted) + _IN_REFERENCE
    if words := mistakes.exact_layout(wanted, actual):
        return "layout", words
    return "non-finite", "It is NaN or infinite in other places than the reference"


def _squeezed(tensor: Tensor) -> list[int]:
    return [size for size in tensor.shape if size != 1]


def _shapes(reference: Tensor, actual: Tensor) -> str:
    return f"Its shape is {list(actual.shape)}, and the reference's is {list(reference.shape)}"


def _not_finite(count: int, tensor: Tensor) -> str:
    return (
        f"{count:,} of its {tensor.size:,} values {'is' if count == 1 else 'are'} NaN or infinite"
    )


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%" if share < 10 and math.isfinite(share) else f"{share:.3g} times"
