"""One pass over a log of any size, which keeps only the lines that a rule or a pattern matches."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, get_args

import re2  # type: ignore[import-untyped]

from farm.judge.log_facts import KINDS, shipped
from farm.judge.logs import Lines, LogLine, parse_uid, plain
from farm.judge.rules import Rule, all_rules, compiled, expanded, groups
from farm.matrix.log_facts import LogFacts, Runtime

if TYPE_CHECKING:
    from farm.matrix.app import LogPattern

_BEFORE, _AFTER, _DETAILS = 40, 40, 12
"""How many lines around a match are read, and how many of its writer's next lines give details."""
ERROR_TAG = "farm-error"
"""Marks the lines of the app's own error, which are read after its log."""
_CHUNK, _SHOWN = 16, 4
_KEPT = 20_000
"""For each rule, and for facts. Past it, the oldest go."""
_SAMPLE, _CROWD = 50, 5
"""How many lines of each block show who writes the log, and how many writers are a phone's."""
_LOAD_KINDS = KINDS[:3]

_PROPERTY = r"\[ro\.[\w.]+\]:|\bro\.[\w.]+=|Build fingerprint:"
_EXIT = (
    r"ApplicationExitInfo\b|\breason=\d+ \((?:LOW_MEMORY|APP CRASH|SIGNALED|ANR|USER REQ|OTHER K)"
)
_EXIT_FIELD = re.compile(
    r"ApplicationExitInfo\b|\b(?:timestamp|process|(?:sub)?reason|importance|description)="
    r"|^(?:pid|status|pss|rss)="
)


@dataclass(frozen=True)
class Sign:
    """A line that a rule matched."""

    rule: Rule
    line: LogLine
    values: Mapping[str, str]
    went_on: bool = False
    """Its writer logged something normal afterwards."""
    around: str = ""
    """For a death with no name in it, the lines around."""
    shown: tuple[str, ...] = ()
    """Later lines that belong to it, such as the top of a stack."""

    @property
    def process(self) -> str:
        return self.values.get("process", "")

    @property
    def pid(self) -> int | None:
        return parse_uid(self.values.get("pid", ""))

    @property
    def uid(self) -> int | None:
        return parse_uid(self.values.get("uid", ""))

    @property
    def says(self) -> str:
        uid = f"uid {self.uid}" if self.uid and self.rule.cause == "frozen" else "the app"
        values = {**self.values, "who": self.process or uid}
        return re.sub(
            r"\{(\w+)\|?([^}]*)\}", lambda m: values.get(m[1], m[2])[:160], self.rule.says
        )

    @property
    def message(self) -> str:
        return f"{self.says} ({quote(self.line)})"


def quote(line: LogLine) -> str:
    place = "the error" if line.tag == ERROR_TAG else f"log line {line.number}"
    return f"{place}: {line.message.strip()[:240]}"


@dataclass
class Scan:
    """What a log holds, before anything is decided about whose lines they are."""

    signs: list[Sign] = field(default_factory=list)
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
        if (end := len(raw) - _AFTER) > done:
            scanner.read(Lines(raw, first), done, end)
            dropped = max(0, end - _BEFORE)
            raw, first, done = raw[dropped:], first + dropped, end - dropped
        raw += new
    scanner.read(Lines(raw, first), done, len(raw))
    return scanner.finish()


@cache
def _matcher() -> re2.Set:
    """Every rule at once, and then the three other kinds of line that are kept."""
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
        self._signs: dict[Rule, dict[object, Sign]] = {}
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
                self._keep(lines, index, [hit - len(rules) for hit in hits if hit >= len(rules)])
                for hit in hits:
                    if hit < len(rules) and (sign := _sign(rules[hit], lines, index)):
                        self._add(sign)

    def finish(self) -> Scan:
        signs = (sign for kept in self._signs.values() for sign in kept.values())
        self.scan.signs = sorted(
            (sign for sign in signs if sign.line.number not in self.scan.exit_lines),
            key=lambda sign: sign.line.number,
        )
        self.scan.crowded = len(self._writers - {None}) >= _CROWD
        return self.scan

    def _keep(self, lines: Lines, index: int, kinds: list[int]) -> None:
        if not (kinds or self._patterns or self._facts):
            return
        line, scan = lines[index], self.scan
        if 0 in kinds or any(search(line.message) for search in self._facts):
            scan.fact_lines.append(line)
        if 1 in kinds:
            scan.properties.append(plain(line.message))
        if 2 in kinds and len(scan.exit_lines) < _KEPT:
            for each in range(max(0, index - 8), min(len(lines.raw), index + 16)):
                if _EXIT_FIELD.search(text := plain(lines[each].message)):
                    scan.exit_lines[lines[each].number] = text
        for place, search in enumerate(self._patterns):
            if place not in scan.matched and (search(line.text) or search(line.message)):
                scan.matched[place] = line

    def _add(self, sign: Sign) -> None:
        kept = self._signs.setdefault(sign.rule, {})
        # A failure explains only the lines near it, so each place counts.
        place = sign.line.number // 8 if sign.rule.means == "failed" else sign.values.get("library")
        key = (sign.line.pid, sign.line.process, sign.process, sign.pid, sign.uid, place)
        kept.pop(key, None)
        kept[key] = sign
        if len(kept) > _KEPT:
            del kept[next(iter(kept))]


def _sign(rule: Rule, lines: Lines, index: int) -> Sign | None:
    line = lines[index]
    message = text = _text(line.message)
    if index + 1 < len(lines.raw) and not lines[index + 1].level:
        text += "\n" + _text(lines[index + 1].message)
    match = compiled(rule.pattern).search(text)
    if not match or match.start() >= len(message):
        return None
    if rule.unless and compiled(rule.unless).search(
        _text(line.text) + text[len(message) : match.end()]
    ):
        return None
    if not rule.cause:
        return Sign(rule, line, groups(match))
    return _in_context(rule, lines, index, groups(match))


def _in_context(rule: Rule, lines: Lines, index: int, values: dict[str, str]) -> Sign | None:
    line = lines[index]
    writer = None if rule.any_writer else line.pid

    def found(pattern: str, among: Sequence[LogLine]) -> bool:
        # Both, so that a pattern may name a tag or use `^`.
        both = "\n".join(f"{each.text}\n{each.message}" for each in among)
        return bool(compiled(pattern).search(_text(both)))

    after: list[LogLine] = []
    before: list[LogLine] = []
    reads_before = rule.near or rule.unless_near or rule.earlier
    if reads_before or rule.details or rule.unless_details or rule.counts == "if-last":
        after = list(lines.by_writer(writer, range(index + 1, min(len(lines.raw), index + _AFTER))))
    if reads_before:
        before = list(lines.by_writer(writer, range(max(0, index - _BEFORE), index)))
    following = [line, *after[:_DETAILS]]
    near = [*before, *following]
    if (
        (rule.near and not found(rule.near, near))
        or (rule.unless_near and found(rule.unless_near, near))
        or (rule.unless_details and found(rule.unless_details, following))
    ):
        return None
    # The details of the next such line are not this one's.
    again = (n for n, each in enumerate(following) if n and found(rule.pattern, [each]))
    own = following[: next(again, None)] if rule.details else []
    sources = [(p, own) for p in rule.details]
    for pattern, among in (*sources, *((p, before[::-1]) for p in rule.earlier)):
        text = _text("\n".join(each.message for each in among))
        values = groups(compiled(pattern).search(text)) | values
    went_on = any(each.pid and each.pid == line.pid and each.level in "VDI" for each in after)
    unnamed = rule.about == "named" and "process" not in values
    around = "\n".join(each.text for each in near) if unnamed else ""
    shown = (each.text for each in after if rule.shows and found(rule.shows, [each]))
    return Sign(rule, line, values, went_on, around, tuple(islice(shown, _SHOWN)))


def _text(text: str) -> str:
    """RE2 refuses half of a surrogate pair, which JSON can hold."""
    text = plain(text)
    return text if text.isascii() else text.encode(errors="replace").decode()
