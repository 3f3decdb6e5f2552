"""Whether one rule holds for one line, given the lines around it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from farm.diagnosis.logs import Lines, LogLine, parse_uid, plain
from farm.diagnosis.rules import Rule, compiled, groups, read_rules

BEFORE, AFTER = 40, 40
"""How many lines around a match are read."""
_DETAILS, _SHOWN = 12, 4
"""How many of the writer's next lines give details, and how many are shown."""
ERROR_TAG = "farm-error"
"""Marks the lines of the app's own error, which are read after its log."""

_MODEL_WORK = (
    r"(?i)tflite|litert|onnx|\bmnn|ncnn|executorch|ggml|gguf|llama|mediapipe|neuron|\bnpu\b|apusys"
    r"|opencl|diffus|denois|\bunet|\bvae\b|\bdit\d*\b|safetensors|hugging|modelscope|模型"
    r"|load\w* (?:the )?model|model\s?(?:load|download|file|repo)"
)
_PROMPT = re.compile(r"(?i:prompt|提示词)[\"']?\s*[:=]")
_CLAUSE_END = re.compile(r"[,;!。]|\.\s")
_GUESS = re.compile(
    r"\?|\b(?:should|would|maybe|perhaps|might|probably|if|whether|ensure|suspect|guess|think)\b"
    r"|吗|会不会|是不是|是否|希望|建议|可能|应该|估计|怀疑|如果|感觉|避免|防止",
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
    went_on: bool = False
    """Its writer logged something normal afterwards."""
    about_model: bool = False
    """Its writer's lines around it are about a model or a runtime."""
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


def sign_at(rule: Rule, lines: Lines, index: int) -> RuleMatch | None:
    """None if the rule does not hold for this line."""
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
    if rule.plain_words and not _is_statement(line, text, match):
        return None
    if not rule.cause:
        return RuleMatch(rule, line, groups(match))
    return _in_context(rule, lines, index, groups(match))


def _is_statement(line: LogLine, text: str, match: re.Match[str]) -> bool:
    """Not a part of a prompt, nor a person's question, guess or denial."""
    if _PROMPT.search(text, 0, match.start()):
        return False
    before = _CLAUSE_END.split(text[: match.start()])[-1]
    after = _CLAUSE_END.split(text[match.end() :].partition("\n")[0])[0]
    return bool(line.level) or not (_GUESS.search(f"{before} {after}") or _DENIAL.search(before))


def _in_context(rule: Rule, lines: Lines, index: int, values: dict[str, str]) -> RuleMatch | None:
    line = lines[index]
    writer = None if rule.any_writer else line.pid

    def found(pattern: str, among: Sequence[LogLine]) -> bool:
        # Both, so that a pattern may name a tag or use `^`.
        both = "\n".join(f"{each.text}\n{each.message}" for each in among)
        return bool(compiled(pattern).search(_text(both)))

    after: list[LogLine] = []
    before: list[LogLine] = []
    by_app = rule.about == "writer"
    reads_before = by_app or rule.near or rule.unless_near or rule.unless_before or rule.earlier
    if reads_before or rule.details or rule.unless_details or rule.counts == "if-last":
        after = list(lines.by_writer(writer, range(index + 1, min(len(lines.raw), index + AFTER))))
    if reads_before:
        before = list(lines.by_writer(writer, range(max(0, index - BEFORE), index)))
    following = [line, *after[:_DETAILS]]
    near = [*before, *following]
    if (
        (rule.near and not found(rule.near, near))
        or (rule.unless_near and found(rule.unless_near, near))
        or (rule.unless_before and found(rule.unless_before, before))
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
    about_model = by_app and found(_MODEL_WORK, near)
    normal = [each for each in after if each.pid and each.pid == line.pid and each.level in "VDI"]
    # Android keeps drawing an app whose model did not load.
    framework = compiled(read_rules()["android"]["framework"])
    went_on = any(not (about_model and framework.search(_text(each.text))) for each in normal)
    unnamed = rule.about == "named" and "process" not in values
    around = "\n".join(each.text for each in near) if unnamed else ""
    shown = (each.text for each in after if rule.shows and found(rule.shows, [each]))
    return RuleMatch(rule, line, values, went_on, about_model, around, tuple(islice(shown, _SHOWN)))


def _text(text: str) -> str:
    """RE2 refuses half of a surrogate pair, which JSON can hold."""
    text = plain(text)
    return text if text.isascii() else text.encode(errors="replace").decode()
