"""A step of the user's own: `call: module:function`."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from farm.android.hierarchy import Node
from farm.drivers.ui.screen import Screen
from farm.drivers.ui.select import find
from farm.drivers.ui.windows import TouchLost
from farm.errors import AppFailure, FarmError, InputError
from farm.matrix.schema import Matrix
from farm.matrix.ui import Selector, Step


class AppScreen:
    """What the function gets. It must check for itself that a `tap` or a `drag` worked."""

    def __init__(self, screen: Screen, play: Callable[[Step], None]) -> None:
        self._screen, self._play = screen, play
        self.phone = screen.context.phone

    def play(self, **step: Any) -> None:
        """One step, with the matrix's keys: `play(tap="Save")`. Write `from_` for `from`."""
        self._play(Step.model_validate({key.rstrip("_"): value for key, value in step.items()}))

    def find(self, selector: str | dict[str, Any]) -> Node | None:
        """What the screen shows now, with its `text`, `desc`, `enabled`, `chosen` and `box`."""
        return find((Selector.model_validate(selector),), self._screen.look())

    def tap(self, x: int, y: int) -> None:
        self._screen.tap_at((x, y))

    def drag(self, start: tuple[int, int], end: tuple[int, int]) -> None:
        self._screen.drag(start, end)


def load_step(matrix: Matrix, name: str) -> Callable[[AppScreen, str], object]:
    if str(matrix.path.parent) not in sys.path:
        sys.path.append(str(matrix.path.parent))
    try:
        function: Callable[[AppScreen, str], object] = pkgutil.resolve_name(name)
    except Exception as error:
        module, _, attribute = name.partition(":")
        fix = f"Put {module}.py beside the matrix, with `def {attribute}(screen, value)` in it."
        raise InputError(f"{matrix.path}: cannot load the step {name}: {error}", fix) from error
    return function


def call_step(screen: Screen, step: Step, play: Callable[[Step], None]) -> None:
    function = load_step(screen.context.matrix, step.call or "")
    try:
        function(AppScreen(screen, play), step.argument or "")
    except (FarmError, TouchLost):
        raise
    except Exception as error:
        said = error.errors()[0]["msg"] if isinstance(error, ValidationError) else repr(error)
        raise AppFailure(said, f"Correct {step.call}.", cause="test-error") from error
