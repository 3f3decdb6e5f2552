"""Reports and piles as text, as JSON and as one HTML page."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from farm.facts import Finding
from farm.language import _
from farm.tools.explain.pile import CauseTotal, Group, Pile
from farm.tools.explain.user_report import UserReport

FORMAT = 1
_SHOWN = (
    "chip", "matrix_chip", "soc_model", "bin", "model", "firmware", "build", "tier", "adapter",
    "neuron_version", "device_count", "free_memory_mb",
)  # fmt: skip
_NO_CAUSE = {"worked": "worked", "failed": "failed, no cause found", "unclear": "no cause found"}


def report_json(report: UserReport) -> dict[str, Any]:
    data = {key: None if value == "" else value for key, value in asdict(report).items()}
    data["matrix_chip"], data["matrix_chips"] = data["chip"], data.pop("chips")
    data["chip"] = data.pop("chip_name")
    del data["path"]
    for one in data["findings"] or ():
        one["reported"] = one["cause"] in report.reported
    return {**data, "causes": report.causes}


def report_text(report: UserReport) -> str:
    lines = [f"{name}: {value}" for name, value in _facts(report)]
    lines += _findings(report)
    if report.log_lines and not report.findings:
        lines.append(f"No known cause in {report.log_lines:,} log lines.")
    lines += report.notes
    if report.log_lines and report.absent_package:
        lines.append(f"{report.absent_package} is never named here: check --package.")
    if not lines:
        worked = report.outcome == "worked"
        lines = [
            "It reports a success." if worked else "No chip, log line or known error was found."
        ]
    return "\n".join([report.file, *(f"  {line}" for line in lines)])


def pile_json(pile: Pile) -> dict[str, Any]:
    groups = [
        {
            "chip": group.chip or None,
            "platform": group.example.platform or None,
            "firmware": group.firmware or None,
            "build": group.build or None,
            "cause": group.cause or None,
            "outcome": group.outcome,
            "count": group.count,
            "files": [report.file for report in group.reports],
            "example": report_json(group.example),
        }
        for group in pile.groups
    ]
    return {
        "format": FORMAT,
        "reports": len(pile.reports),
        "repeats": pile.repeats,
        "groups": groups,
        "causes": [
            {"cause": total.groups[0].cause, "count": total.count, "reported": total.reported}
            for total in pile.causes
            if total.groups[0].cause
        ],
        "unread": [asdict(each) for each in pile.unread],
    }


def pile_text(pile: Pile) -> str:
    lines = [_totals(pile), ""]
    for total in pile.causes:
        reported = f" ({total.reported} in words only)" if total.reported else ""
        lines.append(f"{total.count:>5}  {_title(total)}{reported}")
    for group in pile.groups:
        name = group.cause or _NO_CAUSE[group.outcome]
        lines += ["", f"{group.count:>5}  {name}: {_where(group)}"]
        example = [f"For example, {group.example.file}", *_findings(group.example)]
        lines += [f"{'':7}{line}" for line in example]
    if pile.unread:
        lines += ["", "Not read:", *(f"  {each.file}: {each.why}" for each in pile.unread)]
    return "\n".join(lines)


def pile_html(pile: Pile, folder: Path) -> str:
    """Its links lead from `folder` to the reports."""
    import jinja2

    source = files("farm.tools.explain").joinpath("pile.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    helpers = {"facts": _facts, "title": _title, "where": _where, "label": _label, "_": _}
    values = {"causes": pile.causes, "unread": pile.unread, "totals": _totals(pile)}
    return template.render(values | helpers, href=lambda name: _href(name, folder))


def is_pile_page(start: bytes) -> bool:
    return start.startswith(b"<!doctype html>") and b"<title>Users' reports</title>" in start[:1000]


def _href(name: str, folder: Path) -> str:
    """A report inside an archive, or in a list, has only the file that holds it."""
    paths = (Path(name), Path(name.rpartition("#")[0] or name), *Path(name).parents)
    file = next(filter(os.path.isfile, paths), Path(name))
    return f"./{quote(os.fsencode(os.path.relpath(file.resolve(), folder.resolve())))}"


def _title(total: CauseTotal) -> str:
    return total.groups[0].cause or _NO_CAUSE[total.groups[0].outcome]


def _where(group: Group) -> str:
    firmware, build = group.firmware or "unknown", group.build or "unknown"
    return f"{group.chip or 'unknown chip'}, firmware {firmware}, build {build}"


def _label(report: UserReport, one: Finding) -> str:
    return f"{one.cause} (reported, not proved)" if one.cause in report.reported else one.cause


def _totals(pile: Pile) -> str:
    return (
        f"Reports: {len(pile.reports):,}. Groups: {len(pile.groups):,}. "
        f"Repeats left out: {pile.repeats:,}. Not read: {len(pile.unread):,}."
    )


def _facts(report: UserReport) -> Iterator[tuple[str, object]]:
    data = report_json(report)
    for key in _SHOWN:
        if data[key] is not None:
            yield key.replace("_mb", " (MB)").replace("_", " "), data[key]
    if report.graphs:
        yield "result codes", ", ".join(f"{g.name} {g.code}" for g in report.graphs[:20])


def _findings(report: UserReport) -> Iterator[str]:
    for one in report.findings:
        yield f"{_label(report, one)}: {one.message}"
        if one.fix:
            yield f"  Try: {_(one.fix)}"
