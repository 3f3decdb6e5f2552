"""`junit.xml`: the app's faults are failures, and the farm's are errors."""

from __future__ import annotations

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farm.report import digest
from farm.report.claims import as_cells
from farm.report.text import legal, shorten
from farm.results.store import evidence
from farm.results.summary import CellRecord, Summary
from farm.words import some

_TAGS = {"failed": "failure", "not-tested": "error", "skipped": "skipped", "excused": "skipped"}
_ATTACHMENT = "[[ATTACHMENT|"


def render(summary: Summary, folder: Path) -> bytes:
    cells = as_cells(summary)
    counts = Counter(_TAGS.get(cell.state) for cell in cells)
    root = Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name="dimensity-farm (virtual phones)" if summary.virtual else "dimensity-farm",
        tests=len(cells),
        failures=counts["failure"],
        errors=counts["error"],
        skipped=counts["skipped"],
        time=f"{summary.seconds:.3f}",
        timestamp=datetime.fromtimestamp(summary.started, UTC).isoformat(timespec="seconds"),
    )
    _properties(suite, digest.environment(summary))
    for cell in cells:
        _case(suite, cell, folder)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _case(suite: Element, cell: CellRecord, folder: Path) -> None:
    file, _, name = cell.test.partition("::")
    module = file.removesuffix(".py").replace("/", ".")
    case = _add(suite, "testcase", classname=module, name=name or file, time=f"{cell.seconds:.3f}")
    strength = some(image.strength for image in cell.images if image.strength)
    _properties(case, {"chip": cell.chip or "", "phone": cell.phone or "", "comparison": strength})
    if tag := _TAGS.get(cell.state):
        kind = cell.cause if cell.causes else cell.outcome
        outcome = _add(case, tag, type=kind, message=shorten(f"{kind}: {digest.reason(cell)}", 500))
        outcome.text = legal(digest.reason(cell) + (f"\nFix: {cell.fix}" if cell.fix else ""))
    retries = [f"Retried after {attempt.cause}: {attempt.message}" for attempt in cell.attempts]
    # The app's own words must not be able to name a file for the CI server to publish.
    remarks = [text.replace(_ATTACHMENT, "[ [ATTACHMENT|") for text in (*cell.notes, *retries)]
    if cell.state == "failed":
        remarks += [f"{_ATTACHMENT}{path}]]" for path in _pictures(cell, folder)]
    if remarks:
        SubElement(case, "system-out").text = legal("\n".join(remarks))


def _pictures(cell: CellRecord, folder: Path) -> list[str]:
    """GitLab shows only the first, and Jenkins all. Both start from the job's checkout."""
    failed = [image for image in cell.images if not image.passed]
    names = [name for image in failed for name in (image.actual, image.golden, image.heatmap)]
    checkout = Path(
        os.environ.get("CI_PROJECT_DIR") or os.environ.get("WORKSPACE") or "."
    ).resolve()
    found = (evidence(folder, name) for name in (*names, cell.files.get("screenshot")))
    paths = [path.resolve() for path in found if path]
    return [str(p.relative_to(checkout) if p.is_relative_to(checkout) else p) for p in paths]


def _properties(parent: Element, values: dict[str, str]) -> None:
    if given := {name: value for name, value in values.items() if value}:
        properties = SubElement(parent, "properties")
        for name, value in given.items():
            _add(properties, "property", name=name, value=value)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {key: legal(str(value)) for key, value in attributes.items()})
