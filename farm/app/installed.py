"""What is known of the app on one phone. It outlives tests, so that they can share a download."""

from __future__ import annotations

from dataclasses import dataclass, field

from farm.android.apk import Build
from farm.app.arrival import Arrival
from farm.app.call_monitor import CallMonitor
from farm.app.log_feed import LogFeed
from farm.app.observations import Observations
from farm.diagnosis.npu import Placement
from farm.drivers.base import Driver, DriverContext
from farm.facts import Asset, Finding, Graph, Library
from farm.pool.jobs import INSTALLED, OPENED
from farm.results.claims import ProofRecord


@dataclass
class RunningApp:
    """One start of the app, with its driver."""

    driver: Driver
    context: DriverContext
    monitor: CallMonitor
    feed: LogFeed
    log_from: int
    """The place in the log after which no load has been judged."""
    first_work: int = 0
    """The place in the log at which the first work on the NPU was asked for."""
    new_graphs: list[Graph] = field(default_factory=list)
    """Those that no picture has answered for yet."""
    graph_names: set[str] = field(default_factory=set)
    """Those that were loaded for earlier pictures."""
    placement: Placement | None = None
    """Of the picture that loaded the present tier."""
    working_tier: str = ""
    """The tier of the last work on the NPU."""
    loaded_tier: str = ""
    """The tier of the last image, unless other work has come since."""
    last_call_failed: bool = False


@dataclass(eq=False)
class InstalledApp:
    build: Build
    """The one on the phone, which is an older one before an upgrade."""
    state: str = ""
    uid: int | None = None
    all_granted: bool = True
    library: Library | None = None
    running: RunningApp | None = None
    seen: Observations = field(default_factory=Observations)
    assets: list[Asset] | None = None
    arrival: Arrival | None = None
    """Follows a fresh install until its model is seen to arrive."""
    mirrored: set[str] = field(default_factory=set)
    """The paths that the last download asked the mirror for."""
    updated_model: bool = False
    """After the upgrade, the app downloaded more than a few small files."""
    proofs: list[ProofRecord] = field(default_factory=list)
    """Evidence about the install, kept until an attempt that ends well has reported it."""
    failed_downloads: dict[str, tuple[str, Finding]] = field(default_factory=dict)
    """By build: the test in which it failed, and why."""
    adapters: tuple[str, ...] | None = None
    """The phone's Neuron adapters, once they have been read."""

    def touch(self) -> None:
        """The app is about to run, so its first launch is spent."""
        if self.state == INSTALLED:
            self.state = OPENED
