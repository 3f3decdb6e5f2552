"""All that a worker is told about the run and its one phone. It is sent pickled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from farm.android.apk import Build
from farm.matrix.model import Tier
from farm.matrix.schema import Matrix, Profile
from farm.model.lock import Lock
from farm.pool.discovery import Unit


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
    reuse: bool
    mirror_port: int | None
    with_reference: bool
    """Whether the matrix's reference chip has a phone in this run."""
