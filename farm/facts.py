"""What an app reports while it works: facts, never diagnoses (docs/protocol.md)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from farm.causes import CAUSES

DECLARATIONS_SDK = 31
"""From this target SDK, an app can open only the vendor libraries that it declares."""


@dataclass(frozen=True)
class Progress:
    """Bytes of a download, or steps of an image. `total` is 0 when unknown."""

    done: int
    total: int = 0


@dataclass(frozen=True)
class Library:
    """The runtime library that loaded. `devices` is None when the app did not ask it."""

    name: str
    version: str = ""
    devices: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Graph:
    """One graph was `compiled` or `restored`, with the runtime's result code (0 is success).

    From a log line, `name` and `action` are empty if the line does not give them.
    """

    name: str
    action: str
    code: int = 0
    file: str = ""
    device: str = ""


@dataclass(frozen=True)
class Phase:
    """A part of a generation, on the app's clock. The name `total` is the app's own figure."""

    name: str
    seconds: float


@dataclass(frozen=True)
class Waited:
    """How long a driver waited for an image, without its own taps. This is the image's time."""

    seconds: float


@dataclass(frozen=True)
class Remark:
    """Something that a driver put right on its way. It becomes a note of the cell."""

    text: str


@dataclass(frozen=True)
class Ran:
    """The request that the app's model really got. None for a part that the app does not say."""

    prompt: str | None = None
    seed: int | None = None
    steps: int | None = None
    precision: str | None = None


Event = Progress | Library | Graph | Phase | Ran | Waited | Remark


@dataclass(frozen=True)
class Asset:
    """A file of the model, by its path relative to the model's root."""

    path: str
    bytes: int
    sha256: str


@dataclass(frozen=True)
class Finding:
    """A named cause, the evidence for it in one sentence, and what to try."""

    cause: str
    message: str
    fix: str = ""
    lines: tuple[str, ...] = field(default=(), compare=False)
    """The log lines that decided it, whole, so that a report can mark them."""
    tiers: tuple[str, ...] = field(default=(), compare=False)
    steps: tuple[int, ...] = field(default=(), compare=False)
    files: tuple[str, ...] = field(default=(), compare=False)
    chips: tuple[str, ...] = field(default=(), compare=False)
    """The tiers, step counts, model files and chips that it is about, where that is known."""


def finding(cause: str, message: str, lines: Iterable[str] = ()) -> Finding:
    """A finding with the cause's usual fix."""
    return Finding(cause, message, CAUSES[cause].fix, tuple(lines))
