"""The record of a run: `summary.json`, format 1. Every report is rendered from it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel

from farm.causes import Outcome
from farm.errors import EXIT_FAILED, EXIT_NOT_TESTED
from farm.language import Language
from farm.results.claims import ClaimRecord, ProofRecord, Waivers

StepKind = Literal["install", "download", "launch", "generate", "check", "wait", "evidence", ""]


class BuildRecord(BaseModel):
    package: str = ""
    version_code: int = 0
    version_name: str = ""
    sha256: str = ""

    @property
    def label(self) -> str:
        """Version names repeat, and so can codes: the hash tells builds apart."""
        return f"{self.version_code} ({self.sha256[:8]})" if self.sha256 else str(self.version_code)


class PhoneRecord(BaseModel):
    id: str
    """A short, stable name that does not give the unit's serial number away."""
    chip: str
    model: str = ""
    platform: str = ""
    soc_model: str = ""
    android: str = ""
    firmware: str = ""
    virtual: bool = False
    other_chip: str = ""
    """What the catalogue says that the phone has, where that is not the matrix's chip."""


class RuntimeRecord(BaseModel):
    adapter: str = ""
    version: str = ""
    devices: list[str] | None = None


class StepRecord(BaseModel):
    name: str
    start: float
    """Unix time."""
    seconds: float = 0
    ok: bool = True
    kind: StepKind = ""
    steps: list[StepRecord] = []


class Sample(BaseModel):
    time: float
    """Unix time."""
    available_mb: int | None = None
    skin_c: float | None = None
    npu_c: float | None = None
    pss_mb: int | None = None
    dma_mb: int | None = None


class ImageRecord(BaseModel):
    """An image that was judged. Paths are relative to the results folder."""

    prompt: str
    seed: int
    tier: str
    steps: int
    actual: str
    """The app's bytes, unchanged: the candidate for approval."""
    sha256: str
    passed: bool
    verdict: str
    """`match`, `drift`, `different`, `broken` or `no-golden`."""
    cause: str | None = None
    suspicion: bool = False
    """Only a network calls it damaged, so a person may accept it."""
    metrics: dict[str, float] = {}
    limits: dict[str, float] = {}
    """The limit that each of `metrics` had, where it had one."""
    golden: str | None = None
    heatmap: str | None = None
    options: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    """The SHA-256 of each input file, by its name in the request."""
    variant: str = ""
    """A short hash of the options and inputs. Empty if there are none."""
    pixels: str = ""
    """A hash of the decoded pixels, which a file's metadata does not change."""
    golden_sha256: str = ""
    """The golden that the image was compared with, whether or not it passed."""
    golden_copy: str | None = None
    """That golden's bytes. `golden` and `heatmap` are set only for an image that failed."""
    strength: Literal["exact", "loose", "alone", ""] = ""
    """`exact` against the chip's own golden, `loose` against one that allows drift, and `alone`
    with no golden. Empty in older results."""
    why_loose: str = ""
    """Why no pin was used, where the chip has one or the matrix asks for one."""
    pin_command: str = ""
    """Stored results may hold one. No report shows it."""


class TracePoint(BaseModel):
    name: str
    step: int | None = None
    graph: str = ""
    role: str = ""
    """`input`, `output` or empty."""
    error: float | None = None
    """The relative RMS error. None if it is not finite, or the tensors cannot be compared."""
    limit: float | None = None
    """The error that it was allowed."""


class TraceFault(BaseModel):
    name: str
    kind: str
    step: int | None = None
    graph: str = ""
    message: str = ""


class TraceRecord(BaseModel):
    """A request's tensors, compared with a reference trace."""

    prompt: str
    seed: int
    tier: str
    steps: int
    variant: str = ""
    actual: str
    """The small trace, relative to the results folder: the candidate for approval."""
    sha256: str
    reference: str = ""
    """What it was compared with. Empty if there was nothing."""
    first: TraceFault | None = None
    sound: bool = True
    """False for NaN or constant output, which is never approved."""
    points: list[TracePoint] = []


class TimingRecord(BaseModel):
    tier: str
    steps: int
    kind: Literal["warm", "cold", "first"]
    host: list[float]
    """Seconds for each run, on the host's clock."""
    app: list[float | None] = []
    """The app's own figure for each run."""
    phases: dict[str, list[float]] = {}
    skin_c: list[float | None] = []


class EarlierAttempt(BaseModel):
    """An earlier try that the farm's own fault cut short."""

    phone: str | None
    cause: str
    message: str
    start: float = 0
    seconds: float = 0


class FindingRecord(BaseModel):
    cause: str
    message: str
    fix: str = ""
    lines: list[str] = []
    """The log lines that decided it."""
    tiers: list[str] = []
    steps: list[int] = []
    files: list[str] = []
    chips: list[str] = []
    """The tiers, step counts, model files and chips that it is about, where that is known."""


class CellRecord(BaseModel):
    test: str
    """The pytest node id."""
    chip: str | None = None
    phone: str | None = None
    outcome: Outcome
    causes: list[str] = []
    message: str = ""
    seconds: float = 0
    fix: str = ""
    findings: list[FindingRecord] = []
    """`causes` and `message` one by one."""
    during_load: bool = False
    """It failed while the app was loading or running the model."""
    proofs: list[ProofRecord] = []
    row: str = ""
    """The test's name and parameters without the chip: the same for each chip."""
    check: str | None = None
    tier: str | None = None
    start: float = 0
    """Unix time."""
    install_seconds: float = 0
    """The part of `seconds` that went into reaching the install state."""
    reused: bool = False
    """The app's download was kept from an earlier run."""
    excused: str | None = None
    """Why the matrix lets this failed or not-tested cell not gate the run."""
    notes: list[str] = []
    attempts: list[EarlierAttempt] = []
    runtime: RuntimeRecord | None = None
    steps: list[StepRecord] = []
    samples: list[Sample] = []
    images: list[ImageRecord] = []
    traces: list[TraceRecord] = []
    timing: TimingRecord | None = None
    peak_pss_mb: int | None = None
    """The app's own highest memory use, where it could be read."""
    peak_dma_mb: int | None = None
    facts: dict[str, str] = {}
    """Short evidence, by name: boot id, lowest free memory, exit reason."""
    files: dict[str, str] = {}
    """Evidence files, by name (`logcat`, `screenshot`, `exit-info`), relative to the results."""
    labels: list[tuple[str, str]] = []
    """Allure labels that the test carries."""

    @property
    def cause(self) -> str:
        """The most decisive cause."""
        return self.causes[0] if self.causes else "unknown"

    @property
    def state(self) -> str:
        """The outcome, or `excused` for one that does not gate the run."""
        gates = self.outcome in ("failed", "not-tested")
        return "excused" if gates and self.excused else self.outcome

    @property
    def paths(self) -> list[str]:
        """Every evidence file that the cell names."""
        images = [path for i in self.images for path in (i.actual, i.golden, i.heatmap) if path]
        copies = [image.golden_copy for image in self.images if image.golden_copy]
        traces = [trace.actual for trace in self.traces]
        return list(dict.fromkeys([*images, *self.files.values(), *traces, *copies]))


class PlannedCell(BaseModel):
    test: str
    chip: str | None
    row: str
    check: str | None = None
    tier: str | None = None
    stand_in: bool = False
    """It stands for tests that the run never collected."""


class Since(BaseModel):
    """Where history puts the start of a cell's present failure."""

    first_bad: BuildRecord
    last_good: BuildRecord | None = None
    """None when the cell never passed."""
    other_causes: list[str] = []
    """What the cell failed with between those two builds."""


class Change(BaseModel):
    what: Literal["build", "model", "compiled caches", "firmware", "adapter"]
    chip: str | None = None
    before: str
    after: str


class PixelChange(BaseModel):
    """An image whose pixels differ from an earlier build's, with the same model and firmware."""

    test: str
    chip: str
    sha256: str
    """The `ImageRecord.sha256` of the image in this run."""
    since: BuildRecord
    """The latest earlier build that made this image."""


class BuildPoint(BaseModel):
    build: BuildRecord
    started: float
    seconds: float | None = None
    """The median warm image, or else the median of the steps that generated one."""
    first_seconds: float | None = None
    cold_seconds: float | None = None
    peak_pss_mb: int | None = None
    peak_dma_mb: int | None = None


class BuildSeries(BaseModel):
    """One chip and tier over recent builds, oldest first, up to this run's."""

    chip: str
    tier: str
    steps: int | None = None
    """The step count that `seconds` is for."""
    points: list[BuildPoint]


class Trend(BaseModel):
    """What history knew when the run ended."""

    since: dict[str, Since] = {}
    """By node id, for each failed cell."""
    flaky: list[str] = []
    green: BuildRecord | None = None
    """The build of the last green run."""
    green_started: float = 0
    changes: list[Change] = []
    pixels: list[PixelChange] = []
    series: list[BuildSeries] = []
    problem: str = ""
    """Why history could not be read."""


class Summary(BaseModel):
    format: Literal[1] = 1
    run_id: str
    started: float
    seconds: float = 0
    virtual: bool
    reused: bool = False
    interrupted: bool = False
    profile: str = "build"
    build: BuildRecord
    model: str = ""
    """The hash of the locked assets, without the compiled graphs. Empty without a lock."""
    caches: str = ""
    """The hash of the locked compiled graphs."""
    lock: str = ""
    """The hash of every locked file. Unlike `model`, no setting of the matrix changes it."""
    requests: str = ""
    """A hash of the images that the profile asks for."""
    pin_goldens: bool = False
    expected: dict[str, list[str]] = {}
    """For each chip, which of `adapter` and `notice` the matrix sets."""
    chips: dict[str, str] = {}
    """Every chip of the matrix, in order, with its status."""
    tiers: list[str] = []
    reference_chip: str = ""
    options: list[str] = []
    """The options that a rerun of one cell needs: `--matrix=...`, `--profile=...`, `--apk=...`."""
    root: str = ""
    """What leads from the folder that the run began in to the node ids: `../` or `my-farm/`."""
    phones: list[PhoneRecord] = []
    cells: list[CellRecord] = []
    unselected: list[PlannedCell] = []
    """The profile's cells that this run left out, through `--chip`, `-k` and the like."""
    other_shards: list[PlannedCell] = []
    """The cells that only `--chip` left out: a merge shows those that it lacks as not-tested."""
    shards: list[str] = []
    """The ids of the runs that were merged into this one."""
    trend: Trend | None = None
    language: Language | None = None
    """The matrix's. None leaves it to the reader's locale."""
    waivers: Waivers = {}
    ledger: list[ClaimRecord] = []
    """Every claim of the matrix, and how it ended."""
    request_shown: list[str] = []
    """The tiers for which an earlier run showed that the driver's settings send each part."""

    @property
    def exit_code(self) -> int:
        states = {cell.state for cell in self.cells}
        states |= {row.state for row in self.ledger if row.gates}
        if "failed" in states:
            return EXIT_FAILED
        if states & {"not-tested", "unproved"}:
            return EXIT_NOT_TESTED
        # A known failure was expected, so a run of that alone does not stop a pipeline.
        expected = any(c.outcome == "failed" and self._can_gate(c) for c in self.cells)
        return 0 if self.something_passed or expected else EXIT_NOT_TESTED

    @property
    def something_passed(self) -> bool:
        """Beside a failure, what passed on a chip in bring-up does not count."""
        cells = [cell for cell in self.cells if cell.chip] or self.cells
        if any(cell.state == "excused" for cell in cells):
            cells = list(filter(self._can_gate, cells))
        return any(cell.outcome == "passed" for cell in cells)

    def _can_gate(self, cell: CellRecord) -> bool:
        return self.chips.get(cell.chip or "") != "bring-up"
