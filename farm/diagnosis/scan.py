"""One pass over a log of any size, which keeps only the lines that a rule or a pattern matches."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, get_args

import re2  # type: ignore[import-untyped]

from farm.diagnosis.log_facts import KINDS, shipped
from farm.diagnosis.logs import Lines, LogLine, plain
from farm.diagnosis.matches import REACH, RuleMatch, match_at
from farm.diagnosis.rules import Rule, all_rules, expanded
from farm.matrix.log_facts import LogFacts, Runtime

if TYPE_CHECKING:
    from farm.matrix.app import LogPattern

_CHUNKS = (32, 4, 1)
"""This many lines are tried at once, and fewer at a time only if they match."""
_KEPT = 20_000
"""For each rule and writer. Past it, the oldest go."""
_SAMPLE = 40
"""How many of its lines show what kind of process a writer is."""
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
class LogWriter:
    """One life of one process."""

    first: int
    sample: list[LogLine]
    last: int = 0
    count: int = 0


@dataclass
class Scan:
    """What a log holds, before anything is decided about whose lines they are."""

    signs: list[RuleMatch] = field(default_factory=list)
    """In the log's order. Of lines that repeat one another, the last."""
    fact_lines: list[LogLine] = field(default_factory=list)
    matched: dict[int, LogLine] = field(default_factory=dict)
    """The first line for each of the matrix's `log_patterns`, by the pattern's index."""
    properties: deque[str] = field(default_factory=lambda: deque(maxlen=_KEPT))
    exit_lines: dict[int, str] = field(default_factory=dict)
    writers: dict[int | None, LogWriter] = field(default_factory=dict)
    """By pid. None stands for the lines that give no pid."""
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
        scanner.scan.names_package |= bool(package) and package in block
        if (end := len(raw) - REACH) > done + REACH:
            scanner.read(Lines(raw, first), done, end)
            dropped = max(0, end - REACH)
            raw, first, done = raw[dropped:], first + dropped, end - dropped
        raw += block.removesuffix("\n").split("\n")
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
        self._signs: dict[tuple[Rule, int | None], dict[object, RuleMatch]] = {}

    def read(self, lines: Lines, start: int, end: int) -> None:
        rules = all_rules()
        found = dict(_hits(lines.texts, start, end, _CHUNKS))
        for index in range(start, end) if self._patterns or self._facts else found:
            hits = found.get(index, [])
            kinds = [_KEPT_LINES[hit - len(rules)] for hit in hits if hit >= len(rules)]
            self._keep(lines, index, kinds)
            place = self._place(lines, start, index) if hits else 0
            for hit in hits:
                if hit < len(rules) and (sign := match_at(rules[hit], lines, index, place)):
                    self._add(sign)
        self._count_writers(lines, start, end)

    def finish(self) -> Scan:
        signs = (sign for kept in self._signs.values() for sign in kept.values())
        self.scan.signs = sorted(
            (sign for sign in signs if sign.line.number not in self.scan.exit_lines),
            key=lambda sign: sign.line.number,
        )
        return self.scan

    def _place(self, lines: Lines, start: int, index: int) -> int:
        pid = lines[index].pid
        own, writer = lines.by_writer.get(pid, []), self.scan.writers.get(pid)
        return (writer.count if writer else 0) + bisect_left(own, index) - bisect_left(own, start)

    def _count_writers(self, lines: Lines, start: int, end: int) -> None:
        for pid, indexes in lines.by_writer.items():
            if not (own := indexes[bisect_left(indexes, start) : bisect_left(indexes, end)]):
                continue
            if pid not in self.scan.writers:
                sample = [lines[index] for index in own[:: len(own) // _SAMPLE + 1]]
                self.scan.writers[pid] = LogWriter(lines.first + own[0], sample)
            writer = self.scan.writers[pid]
            writer.last, writer.count = lines.first + own[-1], writer.count + len(own)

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
        kept = self._signs.setdefault((sign.rule, sign.line.pid), {})
        # A failure explains only the lines near it, so each place counts.
        place = sign.place // 8 if sign.rule.means == "failed" else sign.values.get("library")
        key = (sign.line.process, sign.process, sign.pid, sign.uid, place, sign.caught)
        kept.pop(key, None)
        kept[key] = sign
        if len(kept) > _KEPT:
            del kept[next(iter(kept))]


def _hits(
    texts: list[str], start: int, end: int, sizes: Sequence[int]
) -> Iterator[tuple[int, list[int]]]:
    """Each line that some of the matcher's patterns may match, with their numbers."""
    size, match = sizes[0], _matcher().Match
    for first in range(start, end, size):
        # With the next line, since pasting wraps long ones.
        if hits := match("\n".join(texts[first : first + size + 1]).encode()):
            if size == 1:
                yield first, sorted(hits)
            else:
                yield from _hits(texts, first, min(first + size, end), sizes[1:])
