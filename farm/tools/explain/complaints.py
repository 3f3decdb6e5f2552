"""What a person says that they saw, in Chinese or English. It is reported, and not proved."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from farm.diagnosis.logs import parse_log, plain
from farm.facts import Finding, finding
from farm.tools.explain.words import either, pattern, word_lists

_CLAUSE = re.compile(r"(?i).+?(?:[,;!?。]+|\.(?=\s|$)|(?=但|不过|可是|\b(?:but|and now)\b)|$)")
_SENTENCE_END = re.compile(r"[!?。.]$")
_NO_LOG_LINE = re.compile("(?!)")
_PARTS = {"download", "compile", "slider"}
"""A fix of one of these says nothing about the rest of the app."""


@dataclass
class Clause:
    line: int
    text: str
    starts_sentence: bool
    topic_before: str
    """What its sentence was about until here."""
    is_over: bool = False
    """It tells of a fault that the writer says is gone."""


@dataclass(frozen=True)
class Account:
    text: str
    """The report without what its writer says is over. Each line keeps its number."""
    findings: tuple[Finding, ...] = ()
    works: bool | None = None


def read_account(text: str) -> Account:
    clauses = list(_clauses(text))
    fixed = _mark_what_is_over(clauses)
    lines = text.split("\n")
    for number in {clause.line for clause in clauses if clause.is_over}:
        lines[number - 1] = "".join(c.text for c in clauses if c.line == number and not c.is_over)
    found: dict[str, tuple[str | None, Clause]] = {}
    for clause in (each for each in clauses if not each.is_over):
        for entry, match in _mentions(clause):
            if _is_stated(clause.text, match.start()):
                found.setdefault(entry.get("cause", ""), (entry.get("saw"), clause))
    findings = tuple(
        finding(
            cause, f"the user reports {saw} ({_quoted(lines, clause)})", [lines[clause.line - 1]]
        )
        for cause, (saw, clause) in found.items()
        if cause
    )
    said = "".join(clause.text for clause in clauses if not clause.is_over)
    praised = fixed or (pattern("praise").search(said) and not pattern("doubt").search(said))
    return Account("\n".join(lines), findings, False if found else True if praised else None)


def _clauses(text: str) -> Iterator[Clause]:
    for line in parse_log(text, _NO_LOG_LINE):
        if line.level or pattern("printed").search(line.message):
            continue
        topic, starts = "", True
        for words in _CLAUSE.findall(plain(line.message)):
            yield Clause(line.number, words, starts, topic)
            starts = bool(_SENTENCE_END.search(words))
            topic = "" if starts else _topic(words, len(words), topic)


def _mark_what_is_over(clauses: list[Clause]) -> bool:
    """Returns whether the writer says that something is fixed."""
    now = [each.text for each in clauses if pattern("now").search(each.text)]
    has_changed = bool(now) and not any(map(pattern("still").search, now))
    fixed = is_past = False
    for place, clause in enumerate(clauses):
        text = clause.text
        is_past = bool(pattern("past").search(text)) or (is_past and not clause.starts_sentence)
        is_past = is_past and not (pattern("now").search(text) or pattern("praise").search(text))
        clause.is_over = is_past and has_changed
        is_doubted = pattern("not_fixed").search(text) or pattern("supposing").search(text)
        if pattern("fixed").search(text) and not is_doubted:
            fixed, subjects = True, _subjects(clause)
            for each in clauses[: place + 1]:
                each.is_over = each.is_over or not subjects or bool(subjects & _subjects(each))
    return fixed


def _subjects(clause: Clause) -> set[str]:
    causes = {entry["cause"] for entry, _ in _mentions(clause) if "cause" in entry}
    return causes | ({_topic(clause.text, len(clause.text), "")} & _PARTS)


def _mentions(clause: Clause) -> Iterator[tuple[dict[str, str], re.Match[str]]]:
    for entry in word_lists()["complaints"]:
        for match in either(*entry["words"]).finditer(clause.text):
            topic = _topic(clause.text, match.end(), clause.topic_before)
            if topic in entry.get("about", [topic]):
                yield entry, match


def _topic(text: str, place: int, otherwise: str) -> str:
    """The last one that the clause names before this place, or else the first one after it."""
    topics = word_lists()["topics"]
    groups = (f"(?P<{name}>{'|'.join(words)})" for name, words in topics.items())
    named = list(either(*groups).finditer(text))
    nearest = [each for each in named if each.start() < place][-1:] or named[:1]
    return nearest[0].lastgroup or "" if nearest else otherwise


def _is_stated(text: str, start: int) -> bool:
    """Not denied, supposed or merely asked about."""
    if pattern("denial").search(text[:start]):
        return False
    supposed = pattern("supposing").search(text[:start]) or pattern("question").search(text)
    return not supposed or bool(pattern("asking_why").search(text))


def _quoted(lines: list[str], clause: Clause) -> str:
    line = lines[clause.line - 1].strip()
    return f"line {clause.line}: {line if len(line) <= 160 else clause.text.strip()[:160]}"
