"""What the mirror holds for a run. Workers get it pickled, so it is plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class HeldFile:
    """A file on this computer, as it was when the mirror took it in."""

    place: Path
    size: int
    modified: int
    etag: str

    @classmethod
    def at(cls, place: Path, etag: str = "") -> Self:
        status = place.stat()
        return cls(place, status.st_size, status.st_mtime_ns, etag or f"{status.st_mtime_ns:x}")

    @property
    def intact(self) -> bool:
        try:
            return self == self.at(self.place, self.etag)
        except OSError:
            return False


@dataclass(frozen=True)
class FetchedModel:
    sources: tuple[str, ...]
    """The sources that answered."""
    folder: Path
    listed: Mapping[str, int]
    """The size of each file that the source lists."""
    files: Mapping[str, HeldFile]
    """By path in the model. A file that no phone needs may have failed to come."""
    zip_name: str = ""
    """The file's name, if the source is one zip file."""

    def with_files(self, extra: Mapping[str, Path]) -> Self:
        """With files of this computer in place of the sources' own."""
        added = {path: HeldFile.at(place) for path, place in extra.items()}
        return replace(self, files={**self.files, **added})
