"""`summary.md`: a few lines for a pull request or a CI job's page."""

from __future__ import annotations

import re

from farm.report import digest
from farm.report.results import Summary
from farm.report.support import support
from farm.report.text import duration, legal, shorten
from farm.words import some

_ICONS = {"passed": "✅", "failed": "❌", "not-tested": "⚠️", "excused": "☑️"}
_MOST_GROUPS = 12


def render(summary: Summary) -> str:
    lines = [
        f"### {_ICONS[digest.verdict(summary)]} {digest.headline(summary)}",
        "",
        f"{digest.tally(summary.cells)} in {duration(summary.seconds)}. "
        f"Profile {_code(summary.profile)}, build {_code(summary.build.label)}.",
    ]
    for notice in digest.notices(summary):
        lines += ["", f"> {_prose(notice)}"]
    if groups := digest.groups(summary):
        lines += ["", "| Cause | Cells | Chips | What happened |", "|---|--:|---|---|"]
        lines += map(_row, groups[:_MOST_GROUPS])
        if len(groups) > _MOST_GROUPS:
            lines += ["", f"{len(groups) - _MOST_GROUPS} more causes are in `report.html`."]
    if changes := digest.changes(summary):
        lines += ["", f"**Changed since the last green run:** {some(map(_code, changes))}"]
    listed = support(summary)
    verified = some(listed.verified, 64) + listed.caveat or "no chip"
    return "\n".join([*lines, "", f"**Verified on every tier:** {_prose(verified)}", ""])


def _row(group: digest.Group) -> str:
    state = "" if group.state == "failed" else f" ({group.state.replace('-', ' ')})"
    story = [_code(digest.reason(group.cells[0])), _prose(group.follows), _prose(group.since)]
    columns = [
        f"{_ICONS[group.state]} {_code(group.cause)}{state}",
        str(len(group.cells)),
        _prose(group.where),
        "<br>".join(filter(None, story)),
    ]
    return f"| {' | '.join(columns)} |"


def _code(text: str) -> str:
    """Inside a code span, nothing becomes a link, a mention or a tag."""
    text = shorten(legal(text), 240).replace("|", "¦").replace("`", "'")
    return f"`{text}`" if text else ""


def _prose(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$@#!])", r"\\\1", shorten(legal(text), 600))
