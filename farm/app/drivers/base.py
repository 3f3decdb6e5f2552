"""The contract between the farm and a driver."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from farm.android.phone import Phone
    from farm.judge.facts import Event
    from farm.matrix.cells import ImageRequest
    from farm.matrix.schema import Matrix


@dataclass(frozen=True)
class DriverContext:
    """What a driver is built from: `Class(context)`."""

    phone: Phone
    matrix: Matrix
    package: str
    """Empty for a native program."""
    activity: str
    """The launcher activity's class name, or empty."""
    emit: Callable[[Event], None]
    """Reports a fact. Safe from any thread."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set when the farm has stopped waiting. A loop that waits should then return or raise."""


class Driver(Protocol):
    """Makes one app work on one phone.

    The farm calls one method at a time, from a thread that it watches and holds to the matrix's
    deadlines. It builds a new driver after every install and whenever the app has been stopped.
    Raise `AppFailure` for the app's fault and `FarmFault` for the farm's.

    These methods are optional. A test that needs a missing one is skipped, as it is when the
    method raises `Unsupported`:

        list_assets() -> list[Asset]
        list_steps(tier) -> list[int]         the step counts that the app offers
        self_check(tier) -> dict[str, bool]   each graph that the app checked, and if it passed
        read_notice() -> str                  the support notice, or "" when there is none
        set_sources(urls) -> None             where the next download comes from, primary first
        clear_cache() -> None                 delete every compiled graph, published ones too
        close() -> None                       may be called while another method is waiting
    """

    def download(self) -> None:
        """Have the app fetch whatever it lacks, as a user would, and wait for the end."""

    def generate(self, request: ImageRequest) -> bytes:
        """One new image, as the bytes of an image file."""
