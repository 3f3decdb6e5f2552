"""The way from the core to `tools` and `demo`, which it knows only by name and can do without."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from farm.errors import InputError


def is_installed(target: str) -> bool:
    """Whether the package of a target such as `farm.tools.stf.source:StfSource` is there."""
    parts = target.partition(":")[0].split(".")
    # Asking for a module imports its parents, so each is asked for in turn.
    return all(find_spec(".".join(parts[:count])) for count in range(2, len(parts) + 1))


def load(target: str) -> Any:
    module, _, name = target.partition(":")
    if not is_installed(target):
        raise InputError(f"this installation has no {module}", "Install dimensity-farm again.")
    return getattr(import_module(module), name)
