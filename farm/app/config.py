"""All that a worker is told about the run and its one phone. It is sent pickled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from farm.android.apk import Build
from farm.causes import Claim
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix, Profile
from farm.model.lock import Lock
from farm.model.mirror.fetched import FetchedModel
from farm.model.step_tables import Readings
from farm.pool.discovery import Unit

if TYPE_CHECKING:
    from farm.app.tracer import TracerClass


@dataclass(frozen=True)
class BuildUnderTest:
    """What is under test."""

    build: Build
    helper: Build | None
    """The `instrument` driver's test APK."""
    older: tuple[Build, ...]
    lock: Lock | None
    originals: Mapping[Path, Path] = field(default_factory=dict)
    """The user's file behind each copy that a run works from."""

    @property
    def model(self) -> str:
        return self.lock.model_hash if self.lock else ""


@dataclass(frozen=True)
class WorkerConfig:
    matrix: Matrix
    profile: Profile
    subject: BuildUnderTest
    tier: Tier
    """The first selected tier, for tests that name none."""
    unit: Unit
    lease: str
    results: Path
    reuse: bool = False
    mirror: FetchedModel | None = None
    own_source: bool = False
    """With a mirror, this chip's plain downloads still come from the app's own source."""
    steps: tuple[int, ...] = ()
    """Empty unless `--steps` chose them."""
    readings: Readings = field(default_factory=dict)
    """What preflight found in the published step tables."""
    request_shown: tuple[str, ...] = ()
    """The tiers for which an earlier run showed that the driver's settings send each part."""
    request_untested: tuple[str, ...] = ()
    """The tiers for which this run has no test that shows it."""
    failed_counts: tuple[tuple[str, int], ...] = ()
    """The tiers and step counts that an earlier run failed. Sound files do not excuse them."""
    usual_graphs: Mapping[tuple[str, bool], int] = field(default_factory=dict)
    """For each tier, how many graphs an earlier run saw on this chip's NPU."""
    tracer: TracerClass | None = None

    def waives(self, claim: Claim) -> bool:
        return claim in self.matrix.waivers(self.unit.chip, self.profile)

    @property
    def wants_npu(self) -> bool:
        """False for an app that is meant to run elsewhere: it has a waiver and no `npu` check."""
        return "npu" in self.profile.checks or not self.waives("npu")
