"""Allure's results folder, written from the records so that merged shards get one too."""

from __future__ import annotations

import base64
import hashlib
import json
import mimetypes
import re
import uuid
from pathlib import Path
from typing import Any

from farm.report import digest
from farm.report.claims import as_cells
from farm.report.text import legal
from farm.results.store import ALLURE, duplicate, evidence, remove
from farm.results.summary import CellRecord, EarlierAttempt, ImageRecord, StepRecord, Summary

Json = dict[str, Any]

_STATUS = {
    "passed": "passed",
    "failed": "failed",
    "not-tested": "broken",
    "skipped": "skipped",
    "excused": "skipped",
}


def write(summary: Summary, results: Path) -> None:
    out = results / ALLURE
    remove(out)
    out.mkdir()
    attachments = _Attachments(results, out)
    for cell in as_cells(summary):
        last = {**_identity(summary, cell), **_outcome(summary, cell)}
        last["attachments"] = attachments.of(cell)
        tries = [_retry(summary, cell, attempt, last["start"]) for attempt in cell.attempts]
        for index, result in enumerate([*tries, last]):
            name = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{summary.run_id}/{cell.test}/{index}"))
            (out / f"{name}-result.json").write_text(json.dumps({"uuid": name, **result}))
    categories = _categories(summary)
    (out / "categories.json").write_text(json.dumps(categories))
    # Allure 3's own report ignores that file, and takes its categories from `--config`.
    config = {"name": digest.headline(summary), "categories": {"rules": categories}}
    (out / "allurerc.json").write_text(json.dumps(config))
    lines = [f"{key}={_property(value)}\n" for key, value in digest.environment(summary).items()]
    (out / "environment.properties").write_text("".join(lines), encoding="utf-8")


def _identity(summary: Summary, cell: CellRecord) -> Json:
    """Allure follows a test by its case and parameters: the chip counts, and the phone does not."""
    file = cell.test.partition("::")[0]
    parameters: list[Json] = [{"name": "chip", "value": cell.chip}] if cell.chip else []
    if summary.virtual:
        parameters.append({"name": "phones", "value": "virtual"})
    if cell.phone:
        parameters.append({"name": "phone", "value": cell.phone, "excluded": True})
    labels = {
        "parentSuite": f"chip {cell.chip}"
        if cell.chip
        else "all chips"
        if cell.check == "ledger"
        else "preflight",
        "suite": cell.check or Path(file).stem,
        "framework": "pytest",
        "thread": cell.phone or "host",
    }
    tags = [cell.tier, *cell.causes, "reused" if cell.reused else None]
    own = {name for name, _ in cell.labels}
    pairs = [pair for pair in labels.items() if pair[0] not in own]
    pairs += [*cell.labels, *(("tag", tag) for tag in tags if tag)]
    return {
        "name": digest.row_name(cell),
        "fullName": cell.test,
        "testCaseId": _hash(f"{file}::{digest.row_name(cell)}"),
        "historyId": _hash(f"{cell.test}/{summary.virtual}"),
        "titlePath": [labels["parentSuite"], labels["suite"]],
        "parameters": parameters,
        "labels": [{"name": name, "value": value} for name, value in pairs],
        "stage": "finished",
    }


def _outcome(summary: Summary, cell: CellRecord) -> Json:
    details = {}
    if cell.outcome != "passed":
        prefix = "" if cell.outcome == "skipped" else f"[{cell.cause}] "
        advice = [f"Fix: {cell.fix}"] if cell.fix else []
        if rerun := digest.rerun_command(summary, cell):
            advice.append(f"Rerun: {rerun}")
        details = {"message": prefix + digest.reason(cell), "trace": "\n".join(advice)}
    return {
        "status": _STATUS[cell.state],
        "statusDetails": details,
        "steps": [_step(step) for step in cell.steps],
        **_span(cell.start or summary.started, cell.seconds),
    }


def _retry(summary: Summary, cell: CellRecord, attempt: EarlierAttempt, before_ms: int) -> Json:
    # Allure takes the result that started last for the final one.
    start = min(attempt.start or summary.started, before_ms / 1000 - 0.002)
    return {
        **_identity(summary, cell.model_copy(update={"phone": attempt.phone, "causes": []})),
        "status": "broken",
        "statusDetails": {"message": f"[{attempt.cause}] {attempt.message}"},
        **_span(start, attempt.seconds),
    }


def _step(step: StepRecord) -> Json:
    return {
        "name": step.name,
        "status": "passed" if step.ok else "failed",
        "stage": "finished",
        "steps": [_step(inner) for inner in step.steps],
        **_span(step.start, step.seconds),
    }


def _span(start: float, seconds: float) -> Json:
    return {"start": round(start * 1000), "stop": round((start + seconds) * 1000)}


def _categories(summary: Summary) -> list[Json]:
    not_passed = [cell for cell in as_cells(summary) if cell.outcome in ("failed", "not-tested")]
    return [
        {
            "name": cause if state == "failed" else f"{cause} ({state})",
            "matchedStatuses": [_STATUS[state]],
            # Allure 2 matches the whole message, and Allure 3 knows no inline flags.
            "messageRegex": rf"^\[{re.escape(cause)}\][\s\S]*",
        }
        for state, cause in dict.fromkeys((cell.state, cell.cause) for cell in not_passed)
    ]


def _property(value: str) -> str:
    return " ".join(legal(value).split()).replace("\\", "\\\\")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class _Attachments:
    """Puts each evidence file beside the results once, however many cells name it."""

    def __init__(self, results: Path, out: Path) -> None:
        self._results = results
        self._out = out

    def of(self, cell: CellRecord) -> list[Json]:
        found = [self._diff(image) or self._file("image", image.actual) for image in cell.images]
        found += [self._file(name, path) for name, path in cell.files.items()]
        facts = [*cell.notes, *(f"{name}: {value}" for name, value in cell.facts.items())]
        facts += [f"image: {digest.STRENGTHS[i.strength]}" for i in cell.images if i.strength]
        facts += [f"deciding log line: {line}" for each in cell.findings for line in each.lines]
        facts += [trace.first.message for trace in cell.traces if trace.first]
        if cell.runtime:
            facts.append(f"runtime: {cell.runtime.model_dump_json()}")
        if facts:
            found.append(self._text("facts", "\n".join(facts), "text/plain", ".txt"))
        if cell.timing:
            found.append(
                self._text("timing", cell.timing.model_dump_json(), "application/json", ".json")
            )
        return [attachment for attachment in found if attachment]

    def _file(self, name: str, relative: str) -> Json | None:
        if not (path := evidence(self._results, relative)):
            return None
        source = f"{_hash(relative)}-attachment{path.suffix}"
        if not (self._out / source).exists():
            duplicate(path, self._out / source)
        return {"name": name, "source": source, "type": _media_type(path)}

    def _diff(self, image: ImageRecord) -> Json | None:
        if image.passed:
            return None
        sides = {"expected": image.golden, "actual": image.actual, "diff": image.heatmap}
        uris = {
            side: f"data:{_media_type(path)};base64,{base64.b64encode(path.read_bytes()).decode()}"
            for side, relative in sides.items()
            if (path := evidence(self._results, relative))
        }
        if not {"expected", "actual"} <= uris.keys():
            return None
        kind = "application/vnd.allure.image.diff"
        return self._text("golden diff", json.dumps(uris), kind, ".imagediff")

    def _text(self, name: str, text: str, kind: str, suffix: str) -> Json:
        source = f"{_hash(text)}-attachment{suffix}"
        (self._out / source).write_text(text, encoding="utf-8")
        return {"name": name, "source": source, "type": kind}


def _media_type(path: Path) -> str:
    return mimetypes.types_map.get(path.suffix.lower(), "text/plain")
