"""`junit.xml`: the app's faults are failures, and the farm's are errors."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farm.report import digest
from farm.report.results import CellRecord, Summary
from farm.report.text import legal, shorten

_TAGS = {"failed": "failure", "not-tested": "error", "skipped": "skipped", "excused": "skipped"}


def render(summary: Summary) -> bytes:
    counts = Counter(_TAGS.get(cell.state) for cell in summary.cells)
    root = Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name="dimensity-farm (virtual phones)" if summary.virtual else "dimensity-farm",
        tests=len(summary.cells),
        failures=counts["failure"],
        errors=counts["error"],
        skipped=counts["skipped"],
        time=f"{summary.seconds:.3f}",
        timestamp=datetime.fromtimestamp(summary.started, UTC).isoformat(timespec="seconds"),
    )
    _properties(suite, digest.environment(summary))
    for cell in summary.cells:
        _case(suite, cell)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _case(suite: Element, cell: CellRecord) -> None:
    file, _, name = cell.test.partition("::")
    module = file.removesuffix(".py").replace("/", ".")
    case = _add(suite, "testcase", classname=module, name=name or file, time=f"{cell.seconds:.3f}")
    _properties(case, {"chip": cell.chip or "", "phone": cell.phone or ""})
    if tag := _TAGS.get(cell.state):
        kind = cell.cause if cell.causes else cell.outcome
        outcome = _add(case, tag, type=kind, message=shorten(f"{kind}: {digest.reason(cell)}", 500))
        outcome.text = legal(digest.reason(cell) + (f"\nFix: {cell.fix}" if cell.fix else ""))
    retries = [f"Retried after {attempt.cause}: {attempt.message}" for attempt in cell.attempts]
    if remarks := [*cell.notes, *retries]:
        SubElement(case, "system-out").text = legal("\n".join(remarks))


def _properties(parent: Element, values: dict[str, str]) -> None:
    if given := {name: value for name, value in values.items() if value}:
        properties = SubElement(parent, "properties")
        for name, value in given.items():
            _add(properties, "property", name=name, value=value)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {key: legal(str(value)) for key, value in attributes.items()})
