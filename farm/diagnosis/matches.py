"""Whether one rule holds for one line, given the lines around it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from farm.causes import cause_of
from farm.diagnosis.logs import Lines, LogLine, parse_uid, plain
from farm.diagnosis.rules import Rule, compiled, groups, words

REACH = 400
"""How many lines of any writer may lie between a match and a line that it reads."""
_AROUND, _DETAILS, _SHOWN = 40, 12, 4
"""Of the writer's own lines: how many are read on each side, give details, and are shown."""
ERROR_TAG = "farm-error"
"""Marks the lines of the app's own error, which are read after its log."""

_PROMPT = re.compile(r"(?i:prompt|提示词)[\"']?\s*[:=]")
_CLAUSE_END = re.compile(r"[,;!。]|\.\s")
_GUESS = re.compile(
    r"\?|\b(?:should|would|maybe|perhaps|might|probably|if|whether|ensure|suspect|guess|think)\b"
    r"|吗|会不会|是不是|是否|希望|建议|可能|应该|估计|怀疑|如果|感觉|以为|避免|防止",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"(?:\b(?:no|not|never|without|unlikely)|n't)(?: \w+){0,2} $"
    r"|(?:不是|没有?|不会|并非|未)\w{0,3}$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RuleMatch:
    """A line that a rule matched."""

    rule: Rule
    line: LogLine
    values: Mapping[str, str]
    place: int = 0
    """How many lines its writer had logged before it."""
    went_on: int | None = None
    """The number of its writer's next line that shows normal work."""
    caught: bool = False
    """Its writer says that it can do without what failed."""
    about_model: bool = False
    """Its writer's lines around it are about a model or a runtime."""
    graph: str = ""
    """The graph that it is about, if it names one, or its writer had just begun one."""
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

    def compiled(self, pattern: str) -> re.Pattern[str]:
        """A pattern for the lines around, with the process that this line names filled in."""
        for name in ("process", "pid", "uid"):
            if f"{{{name}}}" in pattern:
                pattern = pattern.replace(f"{{{name}}}", re.escape(self.values[name]))
        return compiled(pattern)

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


def match_at(rule: Rule, lines: Lines, index: int, place: int) -> RuleMatch | None:
    """None if the rule does not hold for this line."""
    line = lines[index]
    if rule.symptom and line.tag == ERROR_TAG and cause_of(rule.cause).download:
        return None  # A status or a lost socket there may be of the driver's own call to the app.
    message = text = plain(line.message)
    if index + 1 < len(lines.raw) and not lines[index + 1].level:
        text += "\n" + plain(lines[index + 1].message)
    match = compiled(rule.pattern).search(text)
    if not match or match.start() >= len(message):
        return None
    whole = plain(line.text) + text[len(message) : match.end()]
    if rule.unless and compiled(rule.unless).search(whole):
        return None
    if rule.plain_words and not _is_statement(line, text, match):
        return None
    graph = _graph_in([message]) if rule.one_graph else ""
    found = RuleMatch(rule, line, groups(match), place, graph=graph)
    return _Context(found, lines, index).read() if rule.cause or rule.unless_near else found


def _graph_in(messages: Iterable[str]) -> str:
    """The first one that they name, in one spelling."""
    named = filter(None, map(compiled(words("graph")).search, messages))
    return next((re.sub("[_ ]", "", each[1].lower()) for each in named), "")


def _is_statement(line: LogLine, text: str, match: re.Match[str]) -> bool:
    """Not a part of a prompt, nor a person's question, guess or denial."""
    if _PROMPT.search(text, 0, match.start()):
        return False
    before = _CLAUSE_END.split(text[: match.start()])[-1]
    after = _CLAUSE_END.split(text[match.end() :].partition("\n")[0])[0]
    return bool(line.level) or not (_GUESS.search(f"{before} {after}") or _DENIAL.search(before))


class _Context:
    """The lines around a match. They are its writer's own, so other processes change nothing."""

    def __init__(self, match: RuleMatch, lines: Lines, index: int) -> None:
        self._match, self._lines, self._index = match, lines, index
        self._before, self._after = (
            lines.around_anyone(index, REACH)
            if match.rule.any_writer
            else lines.around(index, _AROUND)
        )
        self._following = [index, *self._after[:_DETAILS]]
        self._near = [*self._before, *self._following]

    def read(self) -> RuleMatch | None:
        match, rule = self._match, self._match.rule
        if rule.near and not self._has(rule.near, self._near):
            return None
        if (
            self._has(rule.unless_near, self._near)
            or self._has(rule.unless_before, self._before)
            or (rule.unless_details and self._has(rule.unless_details, self._entry()))
        ):
            return None
        values = self._values()
        if rule.about == "named":
            shown = [n for n in self._after if self._has(rule.shows, [n])][:_SHOWN]
            return replace(
                match,
                values=values,
                about_model=bool(rule.shows) and self._has(words("model"), self._after),
                around="" if "process" in values else self._text(self._near),
                shown=tuple(self._lines[n].text for n in shown),
            )
        about_model = rule.about == "writer" and self._has(words("model", "hardware"), self._near)
        begun = [n for n in self._before[:-4:-1] if self._has(words("beginning"), [n])]
        graph = _graph_in(self._lines[n].message for n in (self._index, *begun))
        said = [n for n in self._following[:2] if self._lines[n].tag == match.line.tag]
        return replace(
            match,
            values=values,
            went_on=self._went_on(about_model, graph),
            caught=self._has(words("caught"), said),
            about_model=about_model,
            graph=graph,
        )

    def _entry(self) -> list[int]:
        """The line, and the next few with its tag."""
        tags = ("", self._match.line.tag)
        return [n for n in self._following if self._lines[n].tag in tags or not tags[1]]

    def _values(self) -> dict[str, str]:
        rule, values = self._match.rule, dict(self._match.values)
        own = self._entry() if rule.details else []
        # The details of the next such line are not this one's.
        again = (place for place, n in enumerate(own) if place and self._has(rule.pattern, [n]))
        own = own[: next(again, None)]
        sources = [(pattern, own) for pattern in rule.details]
        sources += [(pattern, self._before[::-1]) for pattern in rule.earlier]
        for pattern, among in sources:
            text = "\n".join(plain(self._lines[n].message) for n in among)
            values = groups(self._match.compiled(pattern).search(text)) | values
        return values

    def _went_on(self, about_model: bool, graph: str) -> int | None:
        # Android keeps drawing an app whose model did not load.
        idle = words("not_normal", "framework") if about_model else words("not_normal")
        for index in self._after if self._match.line.pid else ():
            line = self._lines[index]
            is_normal = line.pid and line.level in "VDI" and not self._has(idle, [index])
            if is_normal and (not graph or _graph_in([line.message]) in ("", graph)):
                return line.number
        return None

    def _has(self, pattern: str, among: Sequence[int]) -> bool:
        if not pattern:
            return False
        text = self._text(among)
        if "^" in pattern or "$" in pattern:
            text += "".join(f"\n{plain(self._lines[n].message)}" for n in among)
        return bool(self._match.compiled(pattern).search(text))

    def _text(self, among: Sequence[int]) -> str:
        return "\n".join(self._lines.texts[n] for n in among)
