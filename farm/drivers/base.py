"""The contract between the farm and a driver."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from farm.errors import InputError, Unsupported
from farm.matrix.inputs import MODEL_FILE_FIX, read_inputs

if TYPE_CHECKING:
    from farm.android.phone import Phone
    from farm.facts import Asset, Event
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
    in_background: threading.Event = field(default_factory=threading.Event)
    """Set while a test has sent the app to the background. The driver must leave it there."""


class Cancelled(Exception):
    """Raised by `generate` when the app has stopped, with no image, because of `cancel`."""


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
        trace(request) -> tuple[bytes, str]   the image, and its trace's folder on the phone
        count_ops(tier, graph) -> int         how many ops the graph has
        compile_ops(tier, graph, first, last) -> int    the runtime's result code
        read_asset(path, target) -> None      copy a file of the model to the host
        close() -> None                       may be called while another method is waiting
        check_request(request) -> None        raise `Unsupported` unless `generate` passes every
                                              option and input; without this method, it passes none
        cancel() -> None                      see below
        why_not(method) -> str                why an optional method cannot work here, or ""

    `cancel` is called from another thread while `generate` waits. It asks the app to stop, as a
    user would, and returns at once. `generate` goes on waiting. It raises `Cancelled` once the app
    has stopped, or returns the image if the app made one after all. The driver stays usable.
    """

    def download(self) -> None:
        """Have the app fetch whatever it lacks, as a user would, and wait for the end."""

    def generate(self, request: ImageRequest) -> bytes:
        """One new image, as the bytes of an image file."""


def why_not(driver: Driver, method: str) -> str:
    """Why the driver cannot do an optional method, or "". This does not touch the app."""
    if not hasattr(driver, method):
        return f"the driver has no {method}"
    return str(driver.why_not(method)) if hasattr(driver, "why_not") else ""


def check_request(driver: Driver, request: ImageRequest, model: Iterable[Asset] = ()) -> None:
    """Call before `generate`: Unsupported if the driver would drop a part of the request.

    InputError if an input is a model file by its name, by its content, or by being in `model`.
    """
    paths = {asset.sha256: asset.path for asset in model}
    for name, file in read_inputs(request.inputs).items():
        if path := paths.get(file.sha256):
            message = f"the input {name} is the model's {path}: the farm pushes no model file"
            raise InputError(message, MODEL_FILE_FIX)
    if hasattr(driver, "check_request"):
        driver.check_request(request)
    elif names := [*request.options, *request.inputs]:
        raise Unsupported(f"the driver cannot pass {', '.join(names)}: it has no check_request")
