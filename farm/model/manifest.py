"""The record that `farm cache collect` leaves beside one chip's compiled graphs."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from farm.model.sources.listings import MANIFEST
from farm.model.sources.source import ModelSource, take
from farm.model.sources.web import SourceError
from farm.storage import parse_versioned, write_atomic

_LARGEST = 4 * 1024**2

ProofResult = Literal["proved", "failed", "unproved"]


class _ManifestPart(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Proof(_ManifestPart):
    """What a fresh install did with the files. Phones go by their ids, never by serial numbers."""

    result: ProofResult
    reason: str = ""
    phone: str = ""
    twin: bool = False
    """Whether that was another phone than the one that compiled them."""
    cold_pixels: str = ""
    """The SHA-256 of the cold picture's pixels."""
    pixels: str = ""
    cold_seconds: float | None = None
    seconds: float | None = None


class CollectedFile(_ManifestPart):
    path: str
    bytes: int
    sha256: str


class CollectedTier(_ManifestPart):
    tier: str
    files: tuple[CollectedFile, ...]
    model: str
    """The model's hash, as in a run's summary. It is empty without a lock."""
    adapter: str
    adapter_version: str
    build: str
    """The APK's SHA-256."""
    phone: str
    virtual: bool
    collected: str
    proof: Proof


class Manifest(_ManifestPart):
    format: Literal[1] = 1
    chip: str
    platform: str
    tiers: tuple[CollectedTier, ...]

    def save(self, folder: Path) -> Path:
        path = folder / MANIFEST.format(chip=self.chip)
        write_atomic(path, self.model_dump_json(indent=1) + "\n")
        return path


def parse_manifest(data: bytes, where: str) -> Manifest:
    fix = "Publish the file that `farm cache collect` wrote, or remove it."
    return parse_versioned(data, Manifest, where, what="a manifest of compiled graphs", fix=fix)


def read_manifest(source: ModelSource, chip: str) -> Manifest | None:
    """None if the source has none for this chip."""
    name = MANIFEST.format(chip=chip)
    try:
        with source.fetch(name) as transfer:
            data = take(transfer.chunks, _LARGEST)
    except SourceError as error:
        if error.absent:
            return None
        raise
    return parse_manifest(data, f"{name} of {source.label}")
