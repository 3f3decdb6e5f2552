"""One pass over a log of any size, which keeps only the lines that a rule or a pattern matches."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, get_args

import re2  # type: ignore[import-untyped]

from farm.diagnosis.log_facts import KINDS, shipped
from farm.diagnosis.logs import Lines, LogLine, plain
from farm.diagnosis.matches import AFTER, BEFORE, RuleMatch, sign_at
from farm.diagnosis.rules import Rule, all_rules, expanded
from farm.matrix.log_facts import LogFacts, Runtime

if TYPE_CHECKING:
    from farm.matrix.app import LogPattern

_CHUNK = 16
"""This many lines are tried at once, and one by one only if they match."""
_KEPT = 20_000
"""For each rule, and for facts. Past it, the oldest go."""
_SAMPLE, _CROWD = 50, 5
"""How many lines of each block show who writes the log, and how many writers are a phone's."""
_LOAD_KINDS = KINDS[:3]
_KEPT_LINES = ("fact", "property", "exit")

_PROPERTY = r"\[ro\.[\w.]+\]:|\bro\.[\w.]+=|Build fingerprint:"
_EXIT = (
    r"ApplicationExitInfo\b|\breason=\d+ \((?:LOW_MEMORY|APP CRASH|SIGNALED|ANR|USER REQ|OTHER K)"
)
_EXIT_FIELD = re.compile(
    r"ApplicationExitInfo\b|\b(?:timestamp|process|(?:sub)?reason|importance|description)="
    r"|^(?:pid|status|pss|rss)="
)


@dataclass
class Scan:
    """What a log holds, before anything is decided about whose lines they are."""

    signs: list[RuleMatch] = field(default_factory=list)
    """In the log's order. Of lines that repeat one another, the last."""
    fact_lines: deque[LogLine] = field(default_factory=lambda: deque(maxlen=_KEPT))
    matched: dict[int, LogLine] = field(default_factory=dict)
    """The first line for each of the matrix's `log_patterns`, by the pattern's index."""
    properties: deque[str] = field(default_factory=lambda: deque(maxlen=_KEPT))
    exit_lines: dict[int, str] = field(default_factory=dict)
    length: int = 0
    """Lines that are not blank."""
    is_logcat: bool = False
    crowded: bool = False
    """It is the whole phone's log, and not one app's."""
    names_package: bool = False


def scan_log(
    blocks: Iterable[str],
    package: str = "",
    patterns: Sequence[LogPattern] = (),
    facts: LogFacts | None = None,
) -> Scan:
    """`blocks` are pieces of the text that end where a line ends."""
    scanner = _Scanner(patterns, facts or LogFacts())
    raw: list[str] = []
    first, done = 1, 0
    for block in blocks:
        new = block.removesuffix("\n").split("\n")
        scanner.scan.length += len(new) - new.count("")
        scanner.scan.names_package |= bool(package) and package in block
        if (end := len(raw) - AFTER) > done:
            scanner.read(Lines(raw, first), done, end)
            dropped = max(0, end - BEFORE)
            raw, first, done = raw[dropped:], first + dropped, end - dropped
        raw += new
    scanner.read(Lines(raw, first), done, len(raw))
    return scanner.finish()


@cache
def _matcher() -> re2.Set:
    """Every rule at once, and then one pattern for each of `_KEPT_LINES`."""
    sets = [shipped(name) for name in get_args(Runtime)]
    facts = [each.pattern for one in sets for kind in _LOAD_KINDS for each in getattr(one, kind)]
    options = re2.Options()
    options.max_mem = 32 << 20
    matcher = re2.Set.SearchSet(options)
    for pattern in (*(rule.pattern for rule in all_rules()), "|".join(facts), _PROPERTY, _EXIT):
        # A rule's `^` is the message's start, which is not known yet.
        matcher.Add(expanded(re.sub(r"(^|\|)\^", r"\1", pattern)))
    matcher.Compile()
    return matcher


class _Scanner:
    def __init__(self, patterns: Sequence[LogPattern], facts: LogFacts) -> None:
        self.scan = Scan()
        self._patterns = [re.compile(each.pattern).search for each in patterns]
        own = (each for kind in _LOAD_KINDS for each in getattr(facts, kind))
        self._facts = [re.compile(each.pattern).search for each in own]
        self._signs: dict[Rule, dict[object, RuleMatch]] = {}
        self._writers: set[int | None] = set()

    def read(self, lines: Lines, start: int, end: int) -> None:
        for index in range(start, end, (end - start) // _SAMPLE + 1):
            self._writers.add(lines[index].pid)
            self.scan.is_logcat |= bool(lines[index].level)
        texts = list(map(plain, lines.raw))
        match, rules = _matcher().Match, all_rules()
        for chunk in range(start, end, _CHUNK):
            # With the next line, since pasting wraps long ones.
            wanted = match("\n".join(texts[chunk : chunk + _CHUNK + 1]).encode(errors="replace"))
            if not (wanted or self._patterns or self._facts):
                continue
            for index in range(chunk, min(chunk + _CHUNK, end)):
                pair = "\n".join(texts[index : index + 2])
                hits = sorted(match(pair.encode(errors="replace")) or ()) if wanted else []
                kinds = [_KEPT_LINES[hit - len(rules)] for hit in hits if hit >= len(rules)]
                self._keep(lines, index, kinds)
                for hit in hits:
                    if hit < len(rules) and (sign := sign_at(rules[hit], lines, index)):
                        self._add(sign)

    def finish(self) -> Scan:
        signs = (sign for kept in self._signs.values() for sign in kept.values())
        self.scan.signs = sorted(
            (sign for sign in signs if sign.line.number not in self.scan.exit_lines),
            key=lambda sign: sign.line.number,
        )
        self.scan.crowded = len(self._writers - {None}) >= _CROWD
        return self.scan

    def _keep(self, lines: Lines, index: int, kinds: list[str]) -> None:
        if not (kinds or self._patterns or self._facts):
            return
        line, scan = lines[index], self.scan
        if "fact" in kinds or any(search(line.message) for search in self._facts):
            scan.fact_lines.append(line)
        if "property" in kinds:
            scan.properties.append(plain(line.message))
        if "exit" in kinds and len(scan.exit_lines) < _KEPT:
            for each in range(max(0, index - 8), min(len(lines.raw), index + 16)):
                if _EXIT_FIELD.search(text := plain(lines[each].message)):
                    scan.exit_lines[lines[each].number] = text
        for place, search in enumerate(self._patterns):
            if place not in scan.matched and (search(line.text) or search(line.message)):
                scan.matched[place] = line

    def _add(self, sign: RuleMatch) -> None:
        kept = self._signs.setdefault(sign.rule, {})
        # A failure explains only the lines near it, so each place counts.
        place = sign.line.number // 8 if sign.rule.means == "failed" else sign.values.get("library")
        key = (sign.line.pid, sign.line.process, sign.process, sign.pid, sign.uid, place)
        kept.pop(key, None)
        kept[key] = sign
        if len(kept) > _KEPT:
            del kept[next(iter(kept))]
