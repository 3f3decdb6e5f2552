"""An attempt's journal: entries that are only ever added, and the cell's record made from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TypeVar

from farm.causes import cause_of
from farm.results.claims import ProofRecord
from farm.results.decide import (
    Completed,
    Diagnosis,
    EvidenceLost,
    Problem,
    Verdict,
    decide,
)
from farm.results.summary import (
    CellRecord,
    FindingRecord,
    ImageRecord,
    PlannedCell,
    RuntimeRecord,
    Sample,
    StepKind,
    StepRecord,
    TimingRecord,
    TraceRecord,
)

T = TypeVar("T")


@dataclass(frozen=True)
class Began:
    time: float
    """Unix time."""
    phone: str | None = None
    reused: bool = False


@dataclass(frozen=True)
class Took:
    seconds: float
    install: bool = False
    """The time to reach the install state, and not the whole cell's."""


@dataclass(frozen=True)
class StepBegan:
    name: str
    time: float
    kind: StepKind = ""


@dataclass(frozen=True)
class StepEnded:
    seconds: float
    ok: bool


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Fact:
    name: str
    text: str


@dataclass(frozen=True)
class File:
    name: str
    path: str
    """Relative to the results folder."""


@dataclass(frozen=True)
class Label:
    name: str
    value: str


Entry = (
    Began | Took | StepBegan | StepEnded | Note | Fact | File | Label
    | Sample | ImageRecord | TimingRecord | TraceRecord | RuntimeRecord | ProofRecord
    | Problem | Diagnosis | EvidenceLost | Completed | Verdict
)  # fmt: skip


def record_of(cell: PlannedCell, entries: Sequence[Entry]) -> tuple[CellRecord, Verdict]:
    """The entries may stop anywhere, as those of a dead worker do. They are then decided here."""
    verdict = next((each for each in entries if isinstance(each, Verdict)), None) or decide(entries)
    found = verdict.findings
    findings = [
        FindingRecord(**asdict(each) | {"fix": each.fix or cause_of(each.cause).fix})
        for each in (found if verdict.outcome != "skipped" else ())
    ]
    record = CellRecord(
        **cell.model_dump(),
        outcome=verdict.outcome,
        causes=list(dict.fromkeys(each.cause for each in findings)),
        message="; ".join(each.message for each in found),
        fix=findings[0].fix if findings else "",
        findings=findings,
        during_load=verdict.during_load,
    )
    _add_facts(record, entries)
    if verdict.outcome == "failed":
        record.notes += [f"the farm failed too: {each.message}" for each in verdict.farm_faults]
    return record, verdict


def _add_facts(record: CellRecord, entries: Sequence[Entry]) -> None:
    def all_of(kind: type[T]) -> list[T]:
        return [entry for entry in entries if isinstance(entry, kind)]

    for began in all_of(Began):
        record.start, record.phone, record.reused = began.time, began.phone, began.reused
    for took in all_of(Took):
        setattr(record, "install_seconds" if took.install else "seconds", round(took.seconds, 3))
    record.steps = _steps(entries)
    notes = [note.text for note in all_of(Note)]
    notes += [f"some evidence is missing: {lost.fault.message}" for lost in all_of(EvidenceLost)]
    record.notes = list(dict.fromkeys(notes))
    record.facts = {fact.name: fact.text for fact in all_of(Fact)}
    record.files = {file.name: file.path for file in all_of(File)}
    record.labels = [(label.name, label.value) for label in all_of(Label)]
    record.images, record.traces = all_of(ImageRecord), all_of(TraceRecord)
    record.proofs = all_of(ProofRecord)
    record.timing = next(reversed(all_of(TimingRecord)), None)
    record.runtime = next(reversed(all_of(RuntimeRecord)), None)
    _add_samples(record, all_of(Sample))


def _steps(entries: Iterable[Entry]) -> list[StepRecord]:
    steps: list[StepRecord] = []
    open_steps: list[StepRecord] = []
    for entry in entries:
        if isinstance(entry, StepBegan):
            step = StepRecord(name=entry.name, start=entry.time, ok=False, kind=entry.kind)
            (open_steps[-1].steps if open_steps else steps).append(step)
            open_steps.append(step)
        elif isinstance(entry, StepEnded):
            step = open_steps.pop()
            step.seconds, step.ok = round(entry.seconds, 3), entry.ok
    return steps


def _add_samples(record: CellRecord, samples: list[Sample]) -> None:
    record.samples = samples
    record.peak_pss_mb = max(filter(None, (each.pss_mb for each in samples)), default=None)
    record.peak_dma_mb = max(filter(None, (each.dma_mb for each in samples)), default=None)
    if lows := [each.available_mb for each in samples if each.available_mb is not None]:
        record.facts["lowest MemAvailable"] = f"{min(lows)} MB"
