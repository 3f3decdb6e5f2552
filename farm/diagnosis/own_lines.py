"""Takes other apps' lines out of a phone's log, before it is diagnosed or saved.

They hold mail addresses and one-time codes, and reports go to CI and to bug trackers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from farm.diagnosis.evidence import Evidence
from farm.diagnosis.log_facts import COMMAND_TAG
from farm.diagnosis.logs import Lines, LogLine
from farm.diagnosis.matches import RuleMatch
from farm.diagnosis.owner import Owner
from farm.diagnosis.rules import compiled
from farm.diagnosis.scan import scan_log

_FIRST_APP_UID = 10_000
_BY_SHELL = re.compile(r"\S+ \S+ +(?:shell|2000)[ :]+[0-9]+ +[0-9]+ ")
_AROUND = 40


def own_lines(evidence: Evidence) -> str:
    """The lines of the app and its children, the system's about it, and those that a rule needs."""
    lines, owner = Lines(evidence.log.split("\n")), evidence.owner
    needed = set(_by_the_app(lines, evidence))
    for match in evidence.scan.signs:
        # The app's own error is read as if it followed the log.
        if match.line.number <= len(lines.raw) and _is_needed(match, owner):
            needed.update(_read_with(match, lines))
    kept = sorted(needed.union(_about_the_app(lines, evidence)))
    # Without the lines that explain it, a harmless line of the system could read as a fault.
    alone = scan_log(["\n".join(lines.raw[index] for index in kept)]).signs
    misleading = {kept[match.line.number - 1] for match in alone if match.rule.cause} - needed
    return "".join(f"{lines.raw[index]}\n" for index in kept if index not in misleading)


def _by_the_app(lines: Lines, evidence: Evidence) -> Iterator[int]:
    """Most of a phone's log is by other processes, and is never parsed."""
    wrote, program = evidence.owner.wrote, _program_pids(evidence)
    for pid, indexes in lines.by_writer.items():
        if pid in program:
            yield from indexes
        elif pid is not None and (wrote(lines[indexes[0]]) or wrote(lines[indexes[-1]])):
            yield from (index for index in indexes if wrote(lines[index]))


def _about_the_app(lines: Lines, evidence: Evidence) -> Iterator[int]:
    """The system's lines that name the package, give a fact, or fit a pattern of the matrix."""
    package, wanted = evidence.package, [re.compile(each.pattern) for each in evidence.patterns]
    named = re.compile(rf"(?<![\w.]){re.escape(package)}(?!\w|\.[a-z])")
    facts = {line.number - 1 for line in evidence.scan.fact_lines}
    for index, raw in enumerate(lines.raw):
        # adbd logs each command of the farm's, as the shell.
        names = package and package in raw and named.search(raw) and not _BY_SHELL.match(raw)
        fits = any(each.search(raw) or each.search(lines[index].message) for each in wanted)
        gives_fact = index in facts and evidence.owner.wrote(lines[index]) is None
        if raw and (names or fits or gives_fact) and not _by_an_app(lines[index]):
            yield index


def _program_pids(evidence: Evidence) -> set[int | None]:
    """A native program shares the shell's uid. Its start is logged, and so are its runtimes."""
    if evidence.package:
        return set()
    matches = evidence.scan.signs
    started = {m.pid for m in matches if m.rule.means == "started" and m.line.tag == COMMAND_TAG}
    known = [*(match.line for match in matches), *evidence.scan.fact_lines]
    return started | {line.pid for line in known if _BY_SHELL.match(line.text)}


def _by_an_app(line: LogLine) -> bool:
    return (line.uid or 0) % 100_000 >= _FIRST_APP_UID


def _is_needed(match: RuleMatch, owner: Owner) -> bool:
    rule = match.rule
    if rule.about == "phone":
        return True
    if _by_an_app(match.line):
        # A vendor's memory guard may be an app.
        return rule.about == "named" and owner.is_named(match.process)
    # Kills of other apps show that memory was short.
    return owner.is_about_app(match) or (rule.routine and rule.cause == "out-of-memory")


def _read_with(match: RuleMatch, lines: Lines) -> Iterator[int]:
    """A match's line, and its writer's lines without which the rule would not hold, or say less."""
    rule, index = match.rule, match.line.number - 1
    before, after = lines.around(index, _AROUND)
    entry = [index, *(each for each in after if lines[each].tag == match.line.tag)]
    searches = [(pattern, entry) for pattern in rule.details]
    searches += [(pattern, before[::-1]) for pattern in rule.earlier]
    searches += [(rule.near, among) for among in (before[::-1], entry) if rule.near]
    yield index
    for pattern, among in searches:
        search = compiled(pattern).search
        yield from [n for n in among if search(f"{lines[n].text}\n{lines[n].message}")][:1]
    yield from (each for each in after if lines[each].text in match.shown)
