"""`report.html`: one file that works offline. The top is HTML; a script draws the rest."""

from __future__ import annotations

import hashlib
from pathlib import Path

from farm.report import claims, pages
from farm.report.faults import faults
from farm.report.marks import marked_lines
from farm.report.page_data import page_data
from farm.results.store import EVIDENCE
from farm.results.summary import Summary
from farm.results.support import support
from farm.storage import write_atomic

_SCRIPTS = (
    "dom",
    "base",
    "address",
    "charts",
    "compare",
    "cell",
    "gallery",
    "grid",
    "usage",
    "start",
)
_STYLES = ("base", "page", "dialog")
_MARKER = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def write(summary: Summary, folder: Path) -> None:
    """The page loads a marker with this run's name, to learn whether its evidence is beside it."""
    marker = ""
    if any(cell.paths for cell in summary.cells) and (folder / EVIDENCE).is_dir():
        marker = f"{EVIDENCE}/run-{hashlib.sha256(summary.run_id.encode()).hexdigest()[:16]}.svg"
        write_atomic(folder / marker, _MARKER)
    found, marks = faults(summary), marked_lines(summary, folder)
    page = pages.render(
        "report",
        pages.part("report.html"),
        styles=[pages.part(f"{name}.css") for name in _STYLES],
        scripts=[pages.part(f"{name}.js") for name in _SCRIPTS],
        data={**page_data(summary, found, marks, folder), "marker": marker},
        summary=summary,
        folder=folder,
        faults=found,
        marked={line for lines in marks.values() for line in lines},
        claims=claims,
        support=support(summary),
    )
    write_atomic(folder / "report.html", page)
