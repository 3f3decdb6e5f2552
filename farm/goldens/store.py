"""The goldens folder: one folder for each request, and a provenance file beside each image.

An image's name holds its hash, so a new golden never overwrites an old one, and its provenance
is written last. Whenever the process dies, each golden is whole or absent.
"""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from farm.errors import InputError
from farm.judge.images import BadImage, Pixels, decode, suffix_of
from farm.matrix.cells import ImageRequest
from farm.report.results import ImageRecord
from farm.storage import write_atomic

_FOLDER = re.compile(r".*-seed-?\d+-\d+steps-[0-9a-f]{8}")
_PROVENANCE = re.compile(r"(shared|chip-[\w-]+?)(-virtual)?-[0-9a-f]{8}\.\w+\.json")
_RESTORE = "Restore it from version control, or delete it and approve the image again."


class BadGolden(InputError):
    default_cause = "bad-golden"


class Key(NamedTuple):
    """The request that a golden is for."""

    prompt: str
    seed: int
    tier: str
    steps: int
    variant: str = ""
    """A hash of the request's options and input files, if it has any."""


def key_of(request: ImageRequest | ImageRecord) -> Key:
    tier = request.tier if isinstance(request.tier, str) else request.tier.name
    return Key(request.prompt, request.seed, tier, request.steps, request.variant)


class Provenance(BaseModel, frozen=True):
    format: Literal[1] = 1
    prompt: str
    seed: int
    tier: str
    steps: int
    options: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    variant: str = ""
    sha256: str
    for_chip: str | None = None
    """The only chip that this golden is for. None for a shared golden."""
    custom: bool = False
    """A test of the user's own asked for this image: no profile of the matrix did."""
    virtual: bool
    chip: str
    phone: str = ""
    firmware: str = ""
    adapter: str = ""
    runtime_version: str = ""
    version_code: int = 0
    build_sha256: str = ""
    model: str = ""
    run_id: str = ""
    approved: str = ""

    @property
    def key(self) -> Key:
        return Key(self.prompt, self.seed, self.tier, self.steps, self.variant)


@dataclass(frozen=True)
class Golden:
    path: Path
    provenance: Provenance

    def is_stale(self, model: str) -> bool:
        """Whether it is known to come from another version of the model."""
        return bool(model and self.provenance.model and model != self.provenance.model)

    def read(self) -> tuple[bytes, Pixels]:
        try:
            data = self.path.read_bytes()
            pixels = decode(data)
        except OSError as error:
            raise BadGolden(f"the golden {self.path}: {error.strerror}", _RESTORE) from error
        except BadImage as error:
            message = f"the golden {self.path}: {error.message}"
            raise BadGolden(message, error.fix or _RESTORE) from error
        if hashlib.sha256(data).hexdigest() != self.provenance.sha256:
            raise BadGolden(f"the golden {self.path} has changed since it was approved", _RESTORE)
        return data, pixels


@dataclass(frozen=True)
class Store:
    root: Path

    def folder(self, key: Key) -> Path:
        return self.root / slug(key[2]) / request_name(key)

    def find(self, key: Key) -> list[Golden]:
        """Every golden of one request: shared and per chip, real and virtual."""
        key = Key(*key)
        return [golden for golden in _read_folder(self.folder(key)) if golden.provenance.key == key]

    def all(self) -> list[Golden]:
        folders = (path for path in sorted(self.root.glob("*/*")) if _FOLDER.fullmatch(path.name))
        return [golden for folder in folders for golden in _read_folder(folder)]

    def add(self, data: bytes, provenance: Provenance) -> Golden:
        scope = f"chip-{slug(provenance.for_chip)}" if provenance.for_chip else "shared"
        name = f"{scope}{'-virtual' * provenance.virtual}-{provenance.sha256[:8]}{suffix_of(data)}"
        path = self.folder(provenance.key) / name
        write_atomic(path, data)
        write_atomic(_beside(path), provenance.model_dump_json(indent=2) + "\n")
        return Golden(path, provenance)

    def remove(self, golden: Golden) -> None:
        _beside(golden.path).unlink(missing_ok=True)
        golden.path.unlink(missing_ok=True)
        with suppress(OSError):  # A folder that holds anything else stays.
            golden.path.parent.rmdir()
            golden.path.parent.parent.rmdir()


def applicable(
    goldens: Sequence[Golden], chip: str | None, virtual: bool, model: str
) -> list[Golden]:
    """The goldens that judge a phone's image: its chip's own, or else the shared ones.

    A real phone never uses a virtual phone's golden. This model's goldens go before stale ones.
    """
    usable = [
        golden
        for golden in goldens
        if golden.provenance.for_chip in (None, chip) and (virtual or not golden.provenance.virtual)
    ]

    def rank(golden: Golden) -> tuple[bool, bool, bool]:
        made = golden.provenance
        return made.virtual != virtual, golden.is_stale(model), made.for_chip is None

    best = min(map(rank, usable), default=None)
    return [golden for golden in usable if rank(golden) == best]


def request_name(key: Key) -> str:
    """Readable, and distinct for requests that differ only in case or in what `slug` drops."""
    prompt, seed, _, steps, variant = Key(*key)
    digest = hashlib.sha256(json.dumps(key if variant else key[:4]).encode()).hexdigest()
    return f"{slug(prompt)}-seed{seed}-{steps}steps-{digest[:8]}"


def slug(text: str) -> str:
    """Lower-case letters and digits of any script, in a form that no file system rewrites."""
    plain = "".join(
        letter
        for letter in unicodedata.normalize("NFKD", text).casefold()
        if not unicodedata.combining(letter)
    )
    # Hangul decomposes into letters that Git on macOS composes again.
    words = re.findall(r"[^\W_\u1100-\u11ff]+", plain)
    return "-".join(words).encode()[:48].decode(errors="ignore").strip("-") or "untitled"


def _beside(image: Path) -> Path:
    return image.with_name(f"{image.name}.json")


def _read_folder(folder: Path) -> list[Golden]:
    paths = (path for path in sorted(folder.glob("*.json")) if _PROVENANCE.fullmatch(path.name))
    return [Golden(path.with_suffix(""), _read_provenance(path)) for path in paths]


def _read_provenance(path: Path) -> Provenance:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadGolden(f"{path}: {error.strerror}", _RESTORE) from error
    if data.startswith(b"version https://git-lfs"):
        raise BadGolden(f"{path} is a Git LFS pointer", "Run `git lfs pull`.")
    try:
        return Provenance.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            message = f"{path} has format {problem['input']!r}, and this version reads format 1"
            raise BadGolden(message, "Upgrade dimensity-farm.") from error
        where = "".join(f"{part}: " for part in problem["loc"])
        raise BadGolden(f"{path} is damaged: {where}{problem['msg']}", _RESTORE) from error
