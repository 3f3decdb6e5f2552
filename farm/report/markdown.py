"""`summary.md`: a few lines for a pull request or a CI job's page."""

from __future__ import annotations

import re

from farm.report import digest
from farm.report.faults import Fault, faults
from farm.report.text import duration, legal, shorten
from farm.results.summary import Summary
from farm.results.support import support
from farm.words import some

_ICONS = {"passed": "✅", "failed": "❌", "not-tested": "⚠️", "excused": "☑️"}
_MOST_FAULTS = 8
_MOST_MESSAGES = 3
_QUOTED = ("Tensor", "Led to", "Also found")
"""These parts hold the app's own words."""


def render(summary: Summary) -> str:
    lines = [
        f"### {_ICONS[digest.verdict(summary)]} {digest.headline(summary)}",
        "",
        f"{digest.tally(summary.cells)} in {duration(summary.seconds)}. "
        f"Profile {_code(summary.profile)}, build {_code(summary.build.label)}.",
    ]
    for notice in digest.notices(summary):
        lines += ["", f"> {_prose(notice)}"]
    found = faults(summary)
    for fault in found[:_MOST_FAULTS]:
        lines += ["", _heading(fault), "", *_statement(fault)]
    if len(found) > _MOST_FAULTS:
        rest = some((_code(fault.cause) for fault in found[_MOST_FAULTS:]), 40)
        lines += ["", f"**{len(found) - _MOST_FAULTS} more in `report.html`:** {rest}"]
    if compared := digest.comparisons(summary):
        lines += ["", compared]
    for remark, command in digest.image_remarks(summary)[:_MOST_FAULTS]:
        lines += ["", f"{_prose(remark)} {_command(command)}".rstrip()]
    if changes := digest.changes(summary):
        lines += ["", f"**Changed since the last green run:** {some(map(_code, changes))}"]
    listed = support(summary)
    verified = some(listed.verified, 64) + listed.caveat or "no chip"
    return "\n".join([*lines, "", f"**Verified on every tier:** {_prose(verified)}", ""])


def _heading(fault: Fault) -> str:
    state = "" if fault.state == "failed" else f" ({fault.state.replace('-', ' ')})"
    return f"#### {_ICONS[fault.state]} {_code(fault.cause)}{state}: {_prose(fault.extent)}"


def _statement(fault: Fault) -> list[str]:
    proof = [f"{_prose(each.places)}: {_code(each.text)}" for each in fault.proof]
    parts = [
        ("What", _prose(fault.meaning)),
        *(("Proof", text) for text in proof[:_MOST_MESSAGES]),
        *(("Log", _code(line)) for line in fault.lines[:_MOST_MESSAGES]),
        *((label, (_code if label in _QUOTED else _prose)(text)) for label, text in fault.story),
        ("Fix", _prose(fault.fix)),
        ("Rerun", _command(fault.rerun)),
    ]
    return [f"- **{label}:** {text}" for label, text in parts if text]


def _command(text: str) -> str:
    """A code span that changes nothing, so that the command can be copied."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {' '.join(legal(text).splitlines())} {fence}" if text else ""


def _code(text: str) -> str:
    """Inside a code span, nothing becomes a link, a mention or a tag."""
    text = shorten(legal(text), 400).replace("`", "'")
    return f"`{text}`" if text else ""


def _prose(text: str) -> str:
    """Text that stays text. What our messages put between backticks stays code."""
    parts = re.split(r"`([^`]+)`", shorten(legal(text), 700))
    return "".join(
        _code(part) if number % 2 else re.sub(r"([\\`*_\[\]<>|&~$@#!])", r"\\\1", part)
        for number, part in enumerate(parts)
    )
