"""An attempt's journal: entries that are only ever added, and the cell's record made from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from farm.causes import cause_of
from farm.results.decide import (
    Completed,
    Diagnosis,
    EvidenceLost,
    MirrorTrouble,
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
    | Sample | ImageRecord | TimingRecord | TraceRecord | RuntimeRecord
    | Problem | Diagnosis | EvidenceLost | MirrorTrouble | Completed
)  # fmt: skip


def record_of(cell: PlannedCell, entries: Sequence[Entry]) -> tuple[CellRecord, Verdict]:
    """The entries may stop anywhere, as those of a dead worker do."""
    verdict = decide(entries)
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
    )
    _add_facts(record, entries)
    if verdict.outcome == "failed":
        record.notes += [f"the farm failed too: {each.message}" for each in verdict.farm_faults]
    return record, verdict


def _add_facts(record: CellRecord, entries: Iterable[Entry]) -> None:
    open_steps: list[StepRecord] = []
    for entry in entries:
        match entry:
            case Began():
                record.start, record.phone, record.reused = entry.time, entry.phone, entry.reused
            case Took(seconds, install=True):
                record.install_seconds = round(seconds, 3)
            case Took(seconds):
                record.seconds = round(seconds, 3)
            case StepBegan(name, time, kind):
                step = StepRecord(name=name, start=time, ok=False, kind=kind)
                (open_steps[-1].steps if open_steps else record.steps).append(step)
                open_steps.append(step)
            case StepEnded(seconds, ok):
                step = open_steps.pop()
                step.seconds, step.ok = round(seconds, 3), ok
            case Note(text):
                record.notes.append(text)
            case EvidenceLost(fault):
                record.notes.append(f"some evidence is missing: {fault.message}")
            case Fact(name, text):
                record.facts[name] = text
            case File(name, path):
                record.files[name] = path
            case Label(name, value):
                record.labels.append((name, value))
            case Sample():
                record.samples.append(entry)
            case ImageRecord():
                record.images.append(entry)
            case TraceRecord():
                record.traces.append(entry)
            case TimingRecord():
                record.timing = entry
            case RuntimeRecord():
                record.runtime = entry
    record.notes = list(dict.fromkeys(record.notes))
    record.peak_pss_mb = max(filter(None, (each.pss_mb for each in record.samples)), default=None)
    record.peak_dma_mb = max(filter(None, (each.dma_mb for each in record.samples)), default=None)
    if lows := [each.available_mb for each in record.samples if each.available_mb is not None]:
        record.facts["lowest MemAvailable"] = f"{min(lows)} MB"
