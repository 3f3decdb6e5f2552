"""One golden: the request that it is for, where it came from, and its checked bytes."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, model_validator

from farm.errors import InputError
from farm.images.decode import BadImage, Pixels, decode
from farm.language import later
from farm.matrix.cells import ImageRequest, variant_of
from farm.printable import printable
from farm.results.summary import ImageRecord, TraceRecord
from farm.storage import is_lfs_pointer

RESTORE = later("Restore it from version control, or delete its .json file and approve again.")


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

    def __str__(self) -> str:
        prompt = printable(self.prompt)
        prompt = prompt if len(prompt) <= 40 else f"{prompt[:39]}…"
        variant = f"  variant {self.variant}" if self.variant else ""
        return f'{self.tier}  {self.steps:2} steps  seed {self.seed}  "{prompt}"{variant}'


def key_of(request: ImageRequest | ImageRecord | TraceRecord) -> Key:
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
    pixels: str = ""
    """A hash of the decoded pixels, which a file's metadata does not change."""
    trace: str = ""
    """The SHA-256 of the reference trace that was approved with the image."""
    for_chip: str | None = None
    """The only chip that this golden is for. None for a shared golden."""
    pin: bool = False
    """It holds only for the firmware, the adapter's version and the model that made it."""
    custom: bool = False
    """A test of the user's own asked for this image: no profile of the matrix did."""
    virtual: bool
    chip: str
    phone: str = ""
    phone_id: str = ""
    firmware: str = ""
    adapter: str = ""
    runtime_version: str = ""
    version_code: int = 0
    build_sha256: str = ""
    model: str = ""
    run_id: str = ""
    run_started: float = 0
    """Unix time. It keeps an earlier run from replacing this golden."""
    approved: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_null_options(cls, stored: Any) -> Any:
        """An option of None is one that is left out, so it is no part of the request."""
        options = stored.get("options") if isinstance(stored, dict) else None
        if not isinstance(options, dict) or None not in options.values():
            return stored
        given = {name: value for name, value in options.items() if value is not None}
        return stored | {"options": given, "variant": variant_of(given, stored.get("inputs", {}))}

    @property
    def key(self) -> Key:
        return Key(self.prompt, self.seed, self.tier, self.steps, self.variant)


@dataclass(frozen=True, eq=False)
class Golden:
    path: Path
    """The image."""
    provenance: Provenance
    provenance_file: Path | None = None
    """None for an image that is not approved yet."""
    trace: Path | None = None

    @cached_property
    def data(self) -> bytes:
        """The file is read once, so what is compared, saved and shown is the same bytes."""
        return _checked(self.path, self.provenance.sha256)

    def read(self) -> tuple[bytes, Pixels]:
        return self.data, self._pixels

    def forget_pixels(self) -> None:
        """An approval holds hundreds of goldens, and needs the pixels of one request at a time."""
        vars(self).pop("_pixels", None)

    @cached_property
    def _pixels(self) -> Pixels:
        try:
            return decode(self.data)
        except BadImage as error:
            message = f"the golden {self.path}: {error.message}"
            raise BadGolden(message, error.fix or RESTORE) from error

    def read_trace(self) -> bytes | None:
        return _checked(self.trace, self.provenance.trace) if self.trace else None

    @cached_property
    def problem(self) -> BadGolden | None:
        """Why the image cannot be used."""
        try:
            self.read()
        except BadGolden as error:
            return error
        return None


def read_file(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadGolden(f"the golden {path}: {error.strerror}", RESTORE) from error
    if is_lfs_pointer(data):
        raise BadGolden(f"the golden {path} is a Git LFS pointer", later("Run `git lfs pull`."))
    return data


def _checked(path: Path, sha256: str) -> bytes:
    data = read_file(path)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise BadGolden(f"the golden {path} has changed since it was approved", RESTORE)
    return data
