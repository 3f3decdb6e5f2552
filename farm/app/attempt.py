"""One attempt at one cell. It owns all that must not outlive the attempt."""

from __future__ import annotations

from dataclasses import dataclass, field

from farm.android.apk import Build
from farm.android.logcat import LogCapture
from farm.android.phone import Phone
from farm.app.config import WorkerConfig
from farm.app.installed import InstalledApp
from farm.app.observations import Observations
from farm.app.picture import Picture
from farm.app.recorder import Recorder
from farm.facts import Finding, Graph
from farm.matrix.cells import ImageRequest


@dataclass
class Attempt:
    config: WorkerConfig
    phone: Phone
    log: LogCapture
    installed: InstalledApp
    recorder: Recorder
    seen_before: Observations = field(init=False)
    """What to go back to if the farm spoils this attempt."""
    graphs: list[Graph] = field(default_factory=list)
    """Those that the installed build loaded."""
    request: ImageRequest | None = None
    """The last one."""
    loading: bool = False
    """Work on the NPU began, and did not come to its end."""
    new_work: bool = False
    """The app may have compiled something."""
    start_available: int | None = None
    """The most free memory that a load began with."""
    app_failed: bool = False
    """The test was told that a call failed."""
    failed_download: Build | None = None
    upgraded: bool = False
    unjudged: list[Picture] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Found beside the test. They fail the cell when it ends, so that the test can go on."""
    log_gaps: tuple[str, ...] = ()
    log_from: int = 0
    earlier_log: str = ""
    """With the lines after `log_from`, this is the log that may count against the build."""

    def __post_init__(self) -> None:
        self.seen_before = self.installed.seen.copy()

    @property
    def on_build_under_test(self) -> bool:
        return self.installed.build == self.config.subject.build

    def own_log(self) -> str:
        return self.earlier_log + self.log.since(self.log_from)

    def forget_model(self) -> None:
        """The files on the phone are changing."""
        self.installed.seen, self.seen_before = Observations(), Observations()
        self.installed.assets = None
        self.new_work = self.loading = False
