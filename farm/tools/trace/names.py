"""What a tensor's name says, and which tensors of two traces belong together."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from farm.tools.trace.tensor import Role, Tensor

_NUMBERING = re.compile(r"^\d+[\W_]+(?=.)")
_STEP = re.compile(r"(?<![^\W_])(?:step|iter|s)[\W_]?(\d{1,9})(?!\d)", re.IGNORECASE)
_ROLES: dict[str, Role] = {"in": "input", "input": "input", "out": "output", "output": "output"}


def name_order(name: str) -> list[str | int]:
    """Sorts `step2` before `step10`."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split("([0-9]{1,30})", name))]


def described_by_name(tensor: Tensor) -> Tensor:
    """From a name such as `007_step0_dit0_in_position`. Every part of that is optional."""
    step, words = _STEP.search(tensor.name), _words(tensor.name)
    at = next((n for n, word in enumerate(words) if word in _ROLES), None)
    return replace(
        tensor,
        step=int(step[1]) if step else None,
        graph=words[at - 1] if at else "",
        role="" if at is None else _ROLES[words[at]],
        by_file_name=True,
    )


def series(tensor: Tensor) -> Hashable:
    """The same for one tensor at every step."""
    words = _words(tensor.name if tensor.by_file_name else f"{tensor.graph} {tensor.name}")
    return tensor.role, tuple(sorted(word for word in words if word not in _ROLES))


def pair_up(
    reference: Sequence[Tensor], actual: Sequence[Tensor]
) -> tuple[list[Tensor | None], list[Tensor]]:
    """The actual tensor for each of the reference's, and those that are left over."""
    keys: list[Callable[[Tensor], Hashable]] = [
        lambda tensor: (tensor.name, tensor.step, tensor.graph, tensor.role),
        lambda tensor: tensor.name if tensor.name.isdecimal() else (tensor.step, series(tensor)),
    ]
    partners: list[Tensor | None] = [None] * len(reference)
    left = dict(enumerate(actual))
    for key in keys:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, tensor in left.items():
            waiting[key(tensor)].append(number)
        for number, tensor in enumerate(reference):
            if partners[number] is None and (same := waiting[key(tensor)]):
                partners[number] = left.pop(same.popleft())
    return partners, list(left.values())


def in_words(tensor: Tensor) -> str:
    """Such as "`position`, an input of dit0 at step 0"."""
    what = f"an {tensor.role}" if tensor.role else "a tensor"
    text = f"`{tensor.name}`"
    if tensor.graph:
        text += f", {what} of {tensor.graph}"
    elif tensor.role:
        text += f", {what}"
    return text if tensor.step is None else f"{text} at step {tensor.step}"


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", _STEP.sub("", _NUMBERING.sub("", name)).lower())
