"""The matrix as typed, frozen settings."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from farm.causes import Claim
from farm.language import Language
from farm.matrix.app import AppSettings
from farm.matrix.model import ModelSettings
from farm.matrix.phones import Installs, PhoneAddress, StfSettings
from farm.matrix.support import SupportSettings
from farm.matrix.tracing import ProbeSettings, TraceSettings
from farm.matrix.values import (
    Address,
    Bytes,
    Date,
    HostPath,
    Keyword,
    Seconds,
    Section,
    Text,
    Words,
)

Check = Literal[
    "preflight", "fresh", "assets", "steps", "request", "images", "npu", "variation", "notice",
    "self-check", "cache", "cold", "upgrade", "interruption", "fallback", "offline", "timing",
    "cancel", "trace",
]  # fmt: skip
Capability = Literal[
    "list_assets",
    "list_steps",
    "self_check",
    "read_notice",
    "set_sources",
    "clear_cache",
    "cancel",
    "trace",
]
_EVERY_BUILD: tuple[Check, ...] = (
    "preflight", "fresh", "assets", "steps", "request", "images", "npu",
)  # fmt: skip
Count = Annotated[int, Field(ge=1, le=10_000)]
Celsius = Annotated[float, Field(gt=0, le=150)]


class Budgets(Section):
    """What the app may take, on the host's clock. Going over is the app's failure."""

    image: Seconds | None = None
    """The median warm image."""
    first_image: Seconds | None = None
    """The first image after a download, with the published compiled graphs."""
    cold_compile: Seconds | None = None
    """An image with no compiled graphs."""
    cpu_image: Seconds | None = None
    """A warm image that takes longer than this did not run on the NPU."""
    slowdown: Annotated[float, Field(ge=1)] | None = None
    """The median of the last three timed images over that of the first three."""
    free_memory: Bytes | None = None
    """The lowest `MemAvailable` that a cold compile may leave."""
    app_memory: Bytes | None = None
    """The most memory that the app may use in any test: its PSS."""
    noise: Seconds = 0.5
    """Two times that differ by less are the same."""


class Times(Section):
    """How long things usually take, for `farm plan` and the scheduler. They fail no test."""

    install: Seconds | None = None
    download: Seconds | None = None
    image: Seconds | None = None
    """A warm image at the default step count."""
    cold_compile: Seconds | None = None
    """Compiling one tier's graphs on the phone."""


class Deadlines(Section):
    """When the farm stops waiting."""

    install: Seconds = 300
    launch: Seconds = 60
    download: Seconds = 3600
    stall: Seconds = 180
    """How long a download may make no progress. Once it has arrived, the app has `generate`."""
    generate: Seconds = 1800
    """One image, with any compile that comes first."""
    command: Seconds = 30
    """One short adb command."""
    lease: Seconds = 3600
    """How long to wait for a phone that someone else holds."""
    health: Seconds = 900
    """How long to wait for a phone to cool, charge or free its memory."""
    reconnect: Seconds = 300
    """How long to wait for a lost or rebooting phone."""
    test: Seconds = 14400
    """One whole test. Past it, the worker is taken for hung."""


class Health(Section):
    battery: Annotated[int, Field(ge=0, le=100)] = 20
    """The lowest charge, in per cent."""
    skin: Celsius = 42
    """The highest skin temperature at which a test starts, in °C."""
    cool_skin: Celsius = 35
    """The same for timed runs."""
    free_memory: Bytes = 2 * 1024**3
    """The least with which a test starts."""
    reboot: bool = False
    """Whether the farm may reboot a phone to recover it."""
    retries: Annotated[int, Field(ge=0, le=100)] = 2
    """More attempts for a test that the farm's own fault cut short."""
    quarantine_after: Count = 4
    """Faults in a row that put a phone in quarantine."""
    quarantine: Seconds = 6 * 3600


class KnownFailure(Section):
    cause: Keyword
    expires: Date
    tier: Text | None = None
    note: Text = ""


class Chip(Section):
    """The loader fills `id` and `platform`, and the matrix's budgets under the chip's own."""

    id: Text = ""
    """Lower case, as in test ids: `9500`, `9400plus`."""
    platform: Keyword = ""
    """Only for a chip that the catalogue lacks."""
    status: Literal["required", "optional", "bring-up"] = "required"
    """An `optional` chip may be absent. A `bring-up` chip may also fail."""
    models: Words = ()
    """Narrows by `ro.product.model` or `ro.soc.model`."""
    bins: Words = ()
    """Narrows by `ro.vendor.soc.model.part_name`."""
    serials: Words = ()
    adapter: Text | None = None
    """The Neuron adapter library that the app must load."""
    notice: Text | None = None
    """Words that the support notice must contain, or `none` if there must be no notice."""
    compiled: Text | None = None
    """This chip's own `model.compiled`, where its path differs. It needs no {platform}."""
    page_size: Bytes = 4096
    """`16KB` if its phones have 16 KB memory pages. Preflight then fails unaligned libraries."""
    published_cache: bool = True
    """Whether compiled graphs are published for this chip, given `model.compiled`."""
    budgets: Budgets = Budgets()
    """Override the matrix's, key by key."""
    known_failures: tuple[KnownFailure, ...] = ()
    """Each excuses one cause until it expires."""
    waive: dict[Claim, Text] = Field(default_factory=dict)
    """As the matrix's `waive`, for this chip alone."""


class Profile(Section):
    """The loader fills `name`; `build` and `nightly` always exist, with the design's defaults."""

    name: Text = ""
    checks: tuple[Check, ...] = _EVERY_BUILD
    """A list of checks, or `all`."""
    steps: Literal["ends", "all"] = "ends"
    """`ends`: each tier at its default step count, and the first tier at its lowest too."""
    prompts: Literal["first", "all"] = "first"
    """Or `all`."""
    fresh: Literal["all", "rotate"] = "all"
    """With `rotate`, one required chip installs fresh, and the others update in place."""
    turn: int | None = None
    """With `rotate`, the number that picks the fresh chip. By default, the version code."""
    mirror: bool = False
    """The host fetches the model once, and serves it over adb."""
    origin_once: bool = True
    """With the mirror, one chip still uses the app's own source. Without this, waive `fresh`."""
    require: tuple[Capability, ...] = ()
    """Capabilities whose absence is an error and not a skip."""
    timed_runs: Count = 10
    priority: Literal["build", "nightly"] = "build"
    """The place in a phone's queue when run by CI. A person's run goes first."""
    waive: dict[Claim, Text] = Field(default_factory=dict)
    """As the matrix's `waive`, for runs of this profile alone."""


class Virtual(Section):
    """Virtual phones in place of real ones."""

    phones: Words = ()
    """Chip ids, one for each phone; repeat an id for twins. By default, one for each chip."""
    publish: HostPath | None = None
    """The folder that `demo://` sources serve. By default, the demo's model."""
    prompts: bool = False
    """Ask before each new install, as each vendor's system does. The phones start enrolled."""


class Matrix(Section):
    path: Path = Path("device_matrix.yaml")
    """The file, absolute. Set by the loader."""
    format: Literal[1] = 1
    app: AppSettings
    model: ModelSettings
    chips: dict[str, Chip]
    reference_chip: Text = ""
    """Shared goldens come from this chip. By default, the first."""
    adb_servers: tuple[Address, ...] = ()
    """`host:port` of each server. By default, the user's own local one."""
    adb_connect: tuple[PhoneAddress, ...] = ()
    """Phones to attach with `adb connect`, as `host:port`."""
    stf: StfSettings | None = None
    installs: Installs = Installs()
    video: bool = True
    """Keep a screen recording of failed cells, for drivers that use the screen."""
    support: SupportSettings = SupportSettings()
    trace: TraceSettings = TraceSettings()
    probe: ProbeSettings = ProbeSettings()
    virtual: Virtual | None = None
    """`true` for one virtual phone a chip, or a list of chips."""
    goldens: HostPath = Path("golden")
    pin_goldens: bool = False
    """Approving also pins each chip's own image, and only a pinned chip can be `verified`."""
    state: HostPath = Path(".farm")
    """The folder for history, quarantine, the mirror's cache and what runs remember."""
    waive: dict[Claim, Text] = Field(default_factory=dict)
    """Claims that may go unproved, each with its reason. The chips are then not `verified`."""
    language: Language | None = None
    """The language of messages and reports. By default, the locale's."""
    times: Times = Times()
    """Your own times, for `farm plan` and the scheduler."""
    budgets: Budgets = Budgets()
    """What the app may take. Going over is its failure."""
    deadlines: Deadlines = Deadlines()
    """When the farm stops waiting."""
    health: Health = Health()
    profiles: dict[str, Profile] = Field(default_factory=dict)
    """`build` and `nightly` always exist. `nightly` has all checks, step counts and prompts. Any
    other starts from your `build`."""

    def waivers(self, chip: Chip, profile: Profile) -> dict[Claim, str]:
        return {**self.waive, **profile.waive, **chip.waive}
