"""The hook through which the trace tool joins a run. The core works without one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from farm.app.attempt import Attempt
from farm.app.driver_handle import DriverHandle
from farm.app.generator import Generator
from farm.app.picture import Picture
from farm.facts import Finding


class Tracer(Protocol):
    def switch_off(self) -> None:
        """A run that was killed may have left tracing on, which would slow every image."""

    def require(self) -> None:
        """Unsupported if it is already known that the app cannot trace."""

    def check(self, picture: Picture) -> Finding | None:
        """Traces the picture's request, and judges the trace."""

    def explain(self, picture: Picture) -> str:
        """For an image that failed: where it first went wrong, or "". This never raises."""


TracerClass = Callable[[Attempt, DriverHandle, Generator], Tracer]
