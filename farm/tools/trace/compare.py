"""Finds the first tensor of a trace that rounding cannot explain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from farm.errors import InputError
from farm.tools.trace.formats import open_trace
from farm.tools.trace.judge import Judge, TensorFault, not_finite
from farm.tools.trace.limits import NEW_GRAPH
from farm.tools.trace.measure import scan
from farm.tools.trace.names import pair_up
from farm.tools.trace.tensor import Tensor
from farm.words import some

__all__ = ["Comparison", "TensorFault", "check_alone", "compare", "compare_files"]


@dataclass(frozen=True)
class TensorError:
    """One tensor of the reference. `error` is None if it is not finite or cannot be compared."""

    tensor: Tensor
    error: float | None
    limit: float | None

    def as_json(self) -> dict[str, Any]:
        return {**_place(self.tensor), "error": self.error, "limit": self.limit}


@dataclass(frozen=True)
class Comparison:
    first: TensorFault | None
    points: list[TensorError]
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
    judge, points = Judge(reference, partners, limit), []
    first: TensorFault | None = None
    for number, (wanted, got) in enumerate(zip(reference, partners, strict=True)):
        allowed = None
        if not first and (got or not common):
            allowed, first = judge.judge(number)
        points.append(TensorError(wanted, judge.errors[number], allowed))
    if extra and not first and not common:
        first = TensorFault(extra[0], "error", "It is extra: the reference has no such tensor")
    missing = [wanted for wanted, got in zip(reference, partners, strict=True) if not got]
    return Comparison(first, points, missing, extra)


@np.errstate(all="ignore")
def check_alone(tensors: Sequence[Tensor]) -> TensorFault | None:
    """What needs no reference: NaN, and an output that is infinite or constant."""
    for tensor in tensors:
        if tensor.damage:
            return TensorFault(tensor, "error", tensor.damage)
        seen, is_output = scan(tensor, 0), tensor.role == "output"
        if count := seen.nans + seen.infinities * is_output:
            return TensorFault(tensor, "non-finite", not_finite(count, tensor))
        if seen.constant and is_output and tensor.size > 1:
            return TensorFault(tensor, "constant", "All its values are the same")
    return None
