"""`report.html`: one file that works offline. The top is HTML; a script draws the rest."""

from __future__ import annotations

import base64
import hashlib
import json
import shlex
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jinja2

from farm.report import digest, embed, text
from farm.report.results import CellRecord, ImageRecord, Sample, Summary
from farm.report.support import support
from farm.words import some

_PAGE = files("farm.report") / "page"
_MEGABYTE = 1_000_000
_MOST_SAMPLES = 30_000
_LONGEST_MESSAGE = 4000


def render(summary: Summary, folder: Path) -> str:
    groups = digest.groups(summary)
    number = {cell.test: index for index, cell in enumerate(summary.cells)}
    chips, rows = digest.grid(summary)
    data = {
        "chips": chips,
        "rows": [
            [name, [number[row[chip].test] if chip in row else None for chip in chips]]
            for name, row in rows.items()
        ],
        "cells": [_cell(summary, cell, folder) for cell in summary.cells],
        "phones": [phone.model_dump() for phone in summary.phones],
        "flaky": summary.trend.flaky if summary.trend else [],
        **_evidence(summary, groups, folder),
    }
    style = (_PAGE / "report.css").read_text(encoding="utf-8")
    script = "".join(
        (_PAGE / f"{name}.js").read_text(encoding="utf-8")
        for name in ("base", "charts", "detail", "grid")
    )
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.legal(value) if type(value) is str else value,
    )
    return environment.from_string((_PAGE / "report.html").read_text(encoding="utf-8")).render(
        summary=summary,
        groups=groups,
        number=number,
        support=support(summary),
        digest=digest,
        text=text,
        some=some,
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}; base-uri 'none'; form-action 'none'",
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _cell(summary: Summary, cell: CellRecord, folder: Path) -> dict[str, Any]:
    samples = _thinned(cell.samples, max(4, _MOST_SAMPLES // len(summary.cells)))
    since = summary.trend and summary.trend.since.get(cell.test)
    return {
        **cell.model_dump(exclude={"samples", "labels"}, exclude_none=True),
        "row": digest.row_name(cell),
        "state": cell.state,
        "message": cell.message[:_LONGEST_MESSAGE],
        "since": digest.since(summary, [cell]) if since else "",
        "samples": [[round(s.time, 2), s.available_mb, s.skin_c, s.npu_c] for s in samples],
        "rerun": "" if cell.test.startswith("shard::") else digest.rerun_command(summary, cell),
        "approve": [_approve_command(summary, cell, image, folder) for image in cell.images],
    }


def _thinned(samples: list[Sample], most: int) -> list[Sample]:
    """Evenly fewer samples, with the lowest memory and the highest heat among them."""
    if len(samples) <= most:
        return samples
    kept = [
        *samples[:: -(-len(samples) // most)],
        min(samples, key=lambda s: (s.available_mb is None, s.available_mb)),
        max(samples, key=lambda s: s.skin_c or 0),
        max(samples, key=lambda s: s.npu_c or 0),
    ]
    return sorted(kept, key=lambda sample: sample.time)


def _approve_command(summary: Summary, cell: CellRecord, image: ImageRecord, folder: Path) -> str:
    if image.passed or image.verdict == "broken" or not cell.chip:
        return ""
    here, path = Path.cwd(), folder.resolve()
    words = [
        "farm",
        "golden",
        "approve",
        str(path.relative_to(here) if here in path.parents else path),
    ]
    words += [option for option in summary.options if option.startswith("--matrix=")]
    words += ["--chip", cell.chip, "--image", image.sha256[:8]]
    # One chip's different image must not replace the golden that the others agree with.
    alone = cell.cause == "drifted-image" or (
        cell.cause == "different-image" and cell.chip != summary.reference_chip
    )
    return shlex.join([*words, *["--for-chip"] * alone])


def _evidence(summary: Summary, groups: list[digest.Group], folder: Path) -> dict[str, Any]:
    """The causes take turns, so that each has evidence in the page before the room runs out."""
    troubled = [cell for turn in zip_longest(*(g.cells for g in groups)) for cell in turn if cell]
    pictures = embed.Pictures(folder)
    large = (path for cell in troubled for path in cell.paths if embed.is_picture(path))
    small = (image.actual for cell in [*troubled, *summary.cells] for image in cell.images)
    logs = (p for cell in troubled for p in cell.files.values() if not embed.is_picture(p))
    return {
        "large": pictures.add(large, side=768, budget=10 * _MEGABYTE),
        "small": pictures.add(small, side=128, budget=10 * _MEGABYTE),
        "pictures": list(pictures.uris),
        "logs": embed.excerpts(folder, logs, budget=3 * _MEGABYTE),
    }
