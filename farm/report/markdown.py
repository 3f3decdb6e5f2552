"""`summary.md`: a few lines for a pull request or a CI job's page."""

from __future__ import annotations

import re
from pathlib import Path

from farm.language import _
from farm.project import RESULTS
from farm.report import digest
from farm.report.claims import by_state, claim_texts
from farm.report.faults import Fault, faults
from farm.report.text import duration, legal, names, shorten
from farm.results.summary import Summary
from farm.results.support import support

_ICONS = {"passed": "✅", "failed": "❌", "not-tested": "⚠️", "excused": "☑️", "skipped": "➖"}
_MOST_FAULTS = 8
_MOST_MESSAGES = 3


def render(summary: Summary, results: Path = Path(RESULTS)) -> str:
    opening = _("{tally} in {time}. Profile {profile}, build {build}.").format(
        tally=digest.tally(summary.cells),
        time=duration(summary.seconds),
        profile=_code(summary.profile),
        build=_code(summary.build.label),
    )
    parts = [f"### {_ICONS[digest.verdict(summary)]} {digest.headline(summary)}", opening]
    parts += [f"> {_prose(notice)}" for notice in digest.notices(summary)]
    found = faults(summary)
    parts += [_ledger(summary), *map(_statement, found[:_MOST_FAULTS])]
    if rest := [_code(fault.cause) for fault in found[_MOST_FAULTS:]]:
        parts.append(
            _labelled(_("{count} more in `report.html`").format(count=len(rest)), names(rest, 40))
        )
    listed = support(summary)
    verified = names(listed.verified, 64) + listed.caveat or _("no chip")
    parts += [
        digest.comparisons(summary),
        *map(_prose, digest.image_remarks(summary)[:_MOST_FAULTS]),
        _labelled(_("To accept what is meant"), _command(digest.accept_command(summary, results))),
        _labelled(
            _("Changed since the last green run"), names(map(_code, digest.changes(summary)))
        ),
        _labelled(_("Verified on every tier"), _prose(verified)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _labelled(label: str, text: str) -> str:
    return f"**{label}:** {text}" if text else ""


def _ledger(summary: Summary) -> str:
    lines = []
    for same in by_state(claim_texts(summary)):
        for each in same[:_MOST_MESSAGES]:
            said = _prose(f"{each.text} {each.fix}")
            lines.append(f"- {_ICONS[each.tone]} `{each.claim}` {_labelled(each.word, said)}")
        if more := len(same[_MOST_MESSAGES:]):
            lines.append("  - " + _("{count} more in `report.html`").format(count=more))
    return "\n".join(lines)


def _statement(fault: Fault) -> str:
    state = "" if fault.state == "failed" else f" ({_(digest.STATE_WORDS[fault.state])})"
    heading = f"#### {_ICONS[fault.state]} {_code(fault.cause)}{state}: {_prose(fault.extent)}"
    proof = [f"{_prose(each.places)}: {_code(each.text)}" for each in fault.proof]
    parts = [
        (_("What"), _prose(fault.meaning)),
        *((_("Proof"), text) for text in proof[:_MOST_MESSAGES]),
        *((_("Log"), _code(line)) for line in fault.lines[:_MOST_MESSAGES]),
        *((label, _code(text) if quotes else _prose(text)) for label, text, quotes in fault.story),
        (_("Fix"), _prose(fault.fix)),
        (_("Rerun"), _command(fault.rerun)),
    ]
    return "\n".join([heading, "", *(f"- {_labelled(*part)}" for part in parts if part[1])])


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
