"""The data that the scripts of `report.html` draw."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from farm.causes import cause_of
from farm.images import heatmap
from farm.language import _
from farm.matrix.thresholds import FIGURES
from farm.report import digest, embed
from farm.report.faults import Fault
from farm.report.roots import findings_of, tiers_of
from farm.report.usage import ACTIVITIES, usage
from farm.results.pictures import RunPicture, acceptable
from farm.results.summary import CellRecord, ImageRecord, Sample, Summary

Json = dict[str, Any]
_Marks = dict[str, list[str]]

_MB = 1024**2
_MOST_SAMPLES = 30_000
_MOST_HEAT_MAPS = 36
_LONGEST_MESSAGE = 4000


def page_data(summary: Summary, faults: list[Fault], marks: _Marks, folder: Path) -> Json:
    number = {cell.test: index for index, cell in enumerate(summary.cells)}
    chips, rows = digest.grid(summary)
    trend = summary.trend
    open_to = {(each.cell.test, each.image.sha256): each for each in acceptable(summary)}
    return {
        "chips": chips,
        "rows": [
            [name, [number[row[chip].test] if chip in row else None for chip in chips]]
            for name, row in rows.items()
        ],
        "cells": [
            _cell(summary, cell, open_to) | {"marks": marks.get(cell.test, [])}
            for cell in summary.cells
        ],
        "faults": [
            {
                "cause": fault.cause,
                "cells": [number[cell.test] for cell in fault.cells],
                "proof": fault.proof[0].finding.message[:_LONGEST_MESSAGE],
                "fix": fault.fix,
            }
            for fault in faults
        ],
        "phones": [phone.model_dump() for phone in summary.phones],
        "usage": [asdict(each) for each in usage(summary, chips)],
        "activities": {name: _(words) for name, words in ACTIVITIES.items()},
        "series": [each.model_dump() for each in trend.series] if trend else [],
        "flaky": trend.flaky if trend else [],
        "figures": {
            name: [_(each.label), _(each.unit), each.higher_is_better, _(each.meaning)]
            for name, each in FIGURES.items()
        },
        "heat": {"colours": heatmap.COLOURS, "full": heatmap.FULL_HEAT},
        "strengths": {name: _(words) for name, words in digest.STRENGTHS.items()},
        "states": {name: _(words) for name, words in digest.STATE_WORDS.items()},
        "approve": digest.accept_command(summary, folder, "golden approve"),
        "symbols": {state: digest.SYMBOLS[state] for state in digest.STATES},
        "rerun_note": digest.rerun_note(summary),
        **_evidence(summary, faults, marks, folder),
    }


def _cell(summary: Summary, cell: CellRecord, open_to: dict[tuple[str, str], RunPicture]) -> Json:
    samples = _fewer_samples(cell.samples, max(4, _MOST_SAMPLES // len(summary.cells)))
    return {
        **cell.model_dump(exclude={"samples", "labels", "images", "proofs"}, exclude_none=True),
        "row": digest.row_name(cell),
        "state": cell.state,
        "message": cell.message[:_LONGEST_MESSAGE],
        "findings": [
            {
                **finding.model_dump(),
                "meaning": _(cause_of(finding.cause, cell.outcome).meaning),
                "message": finding.message[:_LONGEST_MESSAGE],
                "fix": digest.fix_text(finding.cause, finding.fix),
            }
            for finding in (findings_of(cell) if cell.causes else ())
        ],
        "tiers": tiers_of(cell),
        "since": digest.since(summary, [cell]),
        "samples": [
            [round(s.time, 2), s.available_mb, s.skin_c, s.npu_c, s.pss_mb, s.dma_mb]
            for s in samples
        ],
        "images": [
            _image(summary, cell, image, open_to.get((cell.test, image.sha256)))
            for image in cell.images
        ],
        "rerun": digest.rerun_command(summary, cell),
    }


def _image(
    summary: Summary, cell: CellRecord, image: ImageRecord, picture: RunPicture | None
) -> Json:
    changes = summary.trend.pixels if summary.trend else []
    changed = (c.since.label for c in changes if (c.test, c.sha256) == (cell.test, image.sha256))
    return {
        **image.model_dump(exclude={"golden_copy", "golden_sha256"}),
        "golden": image.golden_copy or image.golden,
        "heatmap": image.heatmap or _heat_map_name(image),
        "changed_since": next(changed, ""),
        "said": digest.image_verdict(image),
        "why_loose": _(image.why_loose),
        "id": picture and picture.id,
        "new_tensors": bool(picture and picture.diverged),
    }


def _heat_map_name(image: ImageRecord) -> str | None:
    drifted = image.verdict == "drift" and image.golden_copy and not image.heatmap
    return f"heat map of {image.sha256} against {image.golden_sha256}" if drifted else None


def _fewer_samples(samples: list[Sample], most: int) -> list[Sample]:
    """Evenly fewer samples, with the extremes of memory and heat among them."""
    if len(samples) <= most:
        return samples
    kept = [
        *samples[:: -(-len(samples) // most)],
        min(samples, key=lambda s: (s.available_mb is None, s.available_mb)),
        max(samples, key=lambda s: s.skin_c or 0),
        max(samples, key=lambda s: s.npu_c or 0),
        max(samples, key=lambda s: s.pss_mb or 0),
        max(samples, key=lambda s: s.dma_mb or 0),
    ]
    return sorted(kept, key=lambda sample: sample.time)


def _evidence(summary: Summary, faults: list[Fault], marks: _Marks, folder: Path) -> Json:
    """The faults take turns, so that each has evidence in the page before the room runs out."""
    not_passed = [cell for turn in zip_longest(*(f.cells for f in faults)) for cell in turn if cell]
    cells = [*not_passed, *summary.cells]
    pictures = embed.Pictures(folder)
    screenshots = {path for cell in cells if (path := cell.files.get("screenshot"))}
    blank = set(filter(pictures.is_blank, screenshots))

    def shown(some_cells: list[CellRecord]) -> list[str]:
        paths = (path for cell in some_cells for path in _pictures_of(cell))
        return [path for path in paths if path not in blank]

    pictures.add(shown(not_passed), side=768, budget=8 * _MB)
    pictures.add(shown(cells), side=512, budget=8 * _MB)
    pictures.add(shown(cells), side=128, budget=4 * _MB)
    drifted = {name: i for cell in cells for i in cell.images if (name := _heat_map_name(i))}
    for name, image in list(drifted.items())[:_MOST_HEAT_MAPS]:
        pictures.add_heat_map(name, image.golden_copy or "", image.actual)
    logs: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        for name, path in cell.files.items():
            if name != "video" and not embed.is_picture(path):
                logs[path].update(marks.get(cell.test, ()))
    return {
        "pictures": list(pictures.uris),
        "places": pictures.places,
        "blank": sorted(blank),
        "logs": embed.excerpts(folder, logs, budget=3 * _MB),
    }


def _pictures_of(cell: CellRecord) -> list[str]:
    images = (p for i in cell.images for p in (i.actual, i.golden_copy or i.golden, i.heatmap) if p)
    return [*images, *filter(embed.is_picture, cell.files.values())]
