"""From a list of steps and a request's values to the steps that are played. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from farm.drivers.template import Values, as_text
from farm.matrix.placeholders import placeholders
from farm.matrix.ui import Step


class Planned(NamedTuple):
    label: str
    """Its place in the matrix, such as `generate step 2.1`."""
    template: Step
    step: Step
    """With the values filled in."""


def plan(name: str, steps: Sequence[Step], values: Values) -> list[Planned]:
    """An `if` that holds stays in the list, before its own steps."""
    texts = {key: as_text(value) for key, value in values.items()}
    return [
        Planned(f"{name} step {number}", step, step.filled(texts))
        for number, step in _chosen(steps, values, "")
    ]


def used_values(steps: Sequence[Step], values: Values) -> set[str]:
    """An `if` alone passes an input, or an option that is on or off, but no other value."""
    used: set[str] = set()
    for step in steps:
        used |= placeholders(step.texts)
        if name := step.condition:
            if name.startswith("inputs.") or isinstance(values.get(name), bool):
                used.add(name)
            used |= used_values(_branch(step, values), values)
    return used


def _chosen(steps: Sequence[Step], values: Values, prefix: str) -> Iterator[tuple[str, Step]]:
    for number, step in enumerate(steps, 1):
        if not step.condition or _holds(step, values):
            yield f"{prefix}{number}", step
        yield from _chosen(_branch(step, values), values, f"{prefix}{number}.")


def _holds(step: Step, values: Values) -> bool:
    return values.get(step.condition or "", False) is not False


def _branch(step: Step, values: Values) -> Sequence[Step]:
    return step.then if _holds(step, values) else step.otherwise or ()
