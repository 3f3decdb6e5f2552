"""The `ui` driver's settings: selectors, and the steps that use them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from farm.matrix.placeholders import (
    OPTIONAL,
    PLACEHOLDER,
    check_placeholders,
    check_row_pattern,
    placeholders,
)
from farm.matrix.values import BadValue, PhonePath, Regex, Seconds, Section, Steps, Text

LISTS = (
    "download", "generate", "steps", "notice",
    "assets", "self_check", "sources", "clear_cache", "cancel",
)  # fmt: skip
SWITCH_STATES = {"on": True, "true": True, "off": False, "false": False}

# The verb that gives each list its answer.
_ANSWERS = {"steps": "stops", "notice": "read", "assets": "collect", "self_check": "collect"}
_NUMBER = re.compile(r"\{(steps|seed|width|height|options\.[\w-]+)\}|-?\d+(\.\d+)?")
_FUNCTION = re.compile(r"[\w.]+:\w+")
_LONGEST_RANGE = 100  # A slider may give its position only in whole percents.
_TEXTS = ("type", "to", "choose", "argument")
_UNDO = (
    "Add `else:` with the steps that undo it, or the next image may keep it. "
    "Write `else: []` if the app forgets it by itself."
)
# Each verb, with the keys that it needs and those that it may have besides `timeout`.
_VERBS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "tap": ((), ("optional",)),
    "long_press": ((), ()),
    "type": (("into",), ()),
    "slide": (("to",), ("slider", "range")),
    "choose": ((), ("from",)),
    "stops": ((), ("slider", "range")),
    "wait": ((), ()),
    "gone": ((), ()),
    "read": ((), ()),
    "collect": ((), ()),
    "switch": (("to",), ()),
    "back": ((), ()),
    "call": ((), ("with",)),
    "if": (("then", "else"), ()),
}


def fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass, so that braces in a prompt stay as they are."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


class Selector(Section):
    """Something on the screen. Every key that is given must fit. Bare words stand for `text`."""

    text: Text | None = None
    """The whole text, description or hint, in any case."""
    regex: Regex | None = None
    """Searched for in the text, description and hint."""
    id: Text | None = None
    """The resource id, with or without `package:id/`."""
    desc: Text | None = None
    """The whole content description."""
    kind: Text | None = Field(None, alias="class")
    """The class, with or without its package."""
    row: tuple[Selector, ...] = ()
    """It is in the list row or the card that holds this."""
    beside: tuple[Selector, ...] = ()
    """It is the nearest on the same line as this."""
    below: tuple[Selector, ...] = ()
    """It is the nearest under this."""
    nth: int | None = None
    """Which of several that fit: 1 is the first, and -1 the last."""

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Any) -> Any:
        return {"text": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not any((self.text, self.regex, self.id, self.desc, self.kind)):
            raise BadValue("this selects nothing", "Paste a selector from `farm ui dump`.")
        if self.nth == 0:
            raise BadValue("there is no match 0", "Write 1 for the first, or -1.", key="nth")
        return self

    @property
    def anchors(self) -> dict[str, tuple[Selector, ...]]:
        """The selectors that say where it is, by their keys."""
        return {key: value for key, value in self if value and isinstance(value, tuple)}

    @property
    def texts(self) -> list[str]:
        own = [value for _, value in self if isinstance(value, str)]
        others = (selector for target in self.anchors.values() for selector in target)
        return own + [text for selector in others for text in selector.texts]

    def filled(self, values: Mapping[str, str]) -> Self:
        update: dict[str, object] = {
            key: fill(text, values)
            for key in ("text", "id", "desc")
            if (text := getattr(self, key))
        }
        if self.regex:
            update["regex"] = fill(self.regex, {k: re.escape(v) for k, v in values.items()})
        for key, target in self.anchors.items():
            update[key] = tuple(selector.filled(values) for selector in target)
        return self.model_copy(update=update)


Target = tuple[Selector, ...]
"""Alternatives: the first that is on the screen counts."""


class Step(Section):
    """One verb, with its options."""

    tap: Target = ()
    optional: bool = False
    """The thing to tap may be absent."""
    long_press: Target = ()
    type: Text | None = None
    """Text that replaces a field's."""
    into: Target = ()
    """The field, or its label."""
    slide: Target = ()
    """A slider's label. The value is the number in it, or else the number beside the slider."""
    to: Text | None = None
    choose: Text | None = None
    """The words of a radio button, a chip or an item of a drop-down."""
    among: Target = Field((), alias="from")
    """The label of those buttons, or the drop-down."""
    stops: Target = ()
    """The label of the slider, buttons, drop-down or field that sets the step count."""
    slider: Target = ()
    """The slider itself. By default, the nearest one beside or below the label."""
    counts: Steps = Field((), alias="range")
    """The values along a slider that shows no number, such as 6-12."""
    wait: Target = ()
    gone: Target = ()
    read: Target = ()
    """The support notice."""
    collect: Regex | None = None
    """Named groups for each row of a report, found in all the screen's text while it scrolls."""
    switch: Target = ()
    """A switch or check box, or its label. `to` is on or off."""
    back: bool = False
    call: Text | None = None
    """`module:function`, beside the matrix. It is called with the screen and the text in `with`."""
    argument: Text | None = Field(None, alias="with")
    condition: Text | None = Field(None, alias="if")
    """`options.NAME` or `inputs.NAME`. An input is put in the gallery at this step."""
    then: tuple[Step, ...] = ()
    """The steps for a request that has that option or input."""
    otherwise: tuple[Step, ...] | None = Field(None, alias="else")
    """The steps that undo them for any other request, or `[]` if the app forgets by itself."""
    timeout: Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if data.strip().lower() != "back":
            raise BadValue(f"{data!r} is not a step", "Write a verb and a colon: `tap: Save`.")
        return {"back": True}

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        verbs = [key for key in self.given if key in _VERBS]
        if len(verbs) != 1:
            fix = f"Start each step with `- ` and one of: {', '.join(_VERBS)}."
            raise BadValue(f"a step has one verb, and this has {len(verbs)}", fix)
        needed, allowed = _VERBS[self.verb]
        for key in needed:
            if key not in self.given:
                fix = _UNDO if key == "else" else f"Add `{key}:` to this step."
                raise BadValue(f"`{self.verb}` needs `{key}`", fix)
        for key in self.given:
            if key not in (self.verb, *needed, *allowed, "timeout"):
                raise BadValue(f"`{self.verb}` takes no `{key}`", "Remove it.", key=key)
        return self

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        to = self.to or ""
        if self.slide and not _NUMBER.fullmatch(to):
            raise BadValue(f"{to!r} is not a number", "Write one, or {steps}.", key="to")
        if self.switch and not (to.lower() in SWITCH_STATES or to.startswith("{options.")):
            raise BadValue(f"{to!r} is not on or off", "Write one, or {options.NAME}.", key="to")
        if self.call and not _FUNCTION.fullmatch(self.call):
            raise BadValue(f"{self.call!r} is not a function", "Write module:function.", key="call")
        if not (self.counts == () or 2 <= len(self.counts) <= _LONGEST_RANGE):
            fix = f"Give 2 to {_LONGEST_RANGE} values, or select a label that shows the number."
            raise BadValue(f"this has {len(self.counts)} values", fix, key="range")
        if self.condition and not OPTIONAL.fullmatch(self.condition):
            fix = "Write options.NAME or inputs.NAME, without braces."
            raise BadValue(f"{self.condition!r} is not an option or an input", fix, key="if")
        return self

    @property
    def given(self) -> dict[str, Any]:
        """By the keys of the file."""
        fields = type(self).model_fields
        return {
            fields[key].alias or key: value
            for key, value in self
            if value or (key, value) in (("type", ""), ("otherwise", ()))
        }

    @property
    def verb(self) -> str:
        return next(key for key in self.given if key in _VERBS)

    @property
    def texts(self) -> list[str]:
        """Those that may hold placeholders, without the steps inside an `if`."""
        selectors = [selector for target in self._targets.values() for selector in target]
        own = [text for key in _TEXTS if (text := getattr(self, key))]
        return own + [text for selector in selectors for text in selector.texts]

    def filled(self, values: Mapping[str, str]) -> Self:
        update: dict[str, object] = {
            key: fill(text, values) for key in _TEXTS if (text := getattr(self, key))
        }
        for key, target in self._targets.items():
            update[key] = tuple(selector.filled(values) for selector in target)
        return self.model_copy(update=update)

    @property
    def _targets(self) -> dict[str, Target]:
        return {
            key: value
            for key, value in self
            if isinstance(value, tuple) and value and isinstance(value[0], Selector)
        }


def every_step(steps: Sequence[Step]) -> Iterator[Step]:
    """With those of both branches of each `if`."""
    for step in steps:
        yield step
        yield from every_step([*step.then, *(step.otherwise or ())])


def step_texts(steps: Sequence[Step]) -> list[str]:
    """All that may hold placeholders. What an `if` asks for counts as one."""
    conditions = [f"{{{step.condition}}}" for step in every_step(steps) if step.condition]
    return [*conditions, *(text for step in every_step(steps) for text in step.texts)]


def always_needed(steps: Sequence[Step]) -> set[str]:
    """The options and inputs that the steps use outside an `if` that asks for them."""
    names: set[str] = set()
    for step in steps:
        names |= set(filter(OPTIONAL.fullmatch, placeholders(step.texts)))
        names |= (always_needed(step.then) - {step.condition}) | always_needed(step.otherwise or ())
    return names


def check_steps(key: str, steps: Sequence[Step]) -> None:
    """Whether these steps can do the job of the list that is named `key`."""
    check_placeholders(key, step_texts(steps))
    steps = list(every_step(steps))
    verbs = [step.verb for step in steps]
    for verb in dict.fromkeys(_ANSWERS.values()):
        if verbs.count(verb) != (_ANSWERS.get(key) == verb):
            homes = " or ".join(f"`{home}`" for home in _ANSWERS if _ANSWERS[home] == verb)
            fix = f"Put one `{verb}` in {homes}, and none elsewhere."
            raise BadValue(f"this has {verbs.count(verb)} `{verb}` steps", fix, key=key)
    for step in steps:
        if step.collect:
            check_row_pattern(key, step.collect)
    if key == "cancel" and not {"wait", "gone"}.intersection(verbs[1:]):
        fix = "After the tap, add a `wait` or `gone` step that shows that the app has stopped."
        raise BadValue("nothing shows that the cancel worked", fix, key=key)


class UiSettings(Section):
    images: PhonePath = ""
    """The folder in which the app saves its images."""
    generate: tuple[Step, ...] = ()
    download: tuple[Step, ...] = ()
    steps: tuple[Step, ...] = ()
    """Leads to the control for the step count, and ends with `stops`."""
    notice: tuple[Step, ...] = ()
    """Leads to the support notice, and ends with `read`."""
    assets: tuple[Step, ...] = ()
    """Leads to a list of the model's files, with a `collect` of `path`, `sha256` and `bytes`."""
    self_check: tuple[Step, ...] = ()
    """Runs the app's check, with a `collect` of `graph`, and `code` or `passed` and `failed`."""
    sources: tuple[Step, ...] = ()
    """Sets where the app downloads from, with {url} and {fallback}."""
    clear_cache: tuple[Step, ...] = ()
    """Deletes the compiled graphs."""
    cancel: tuple[Step, ...] = ()
    """Stops a generation, and waits until the app shows that it has stopped."""
    labels: dict[str, Text] = Field(default_factory=dict)
    """What the app calls each tier, size or precision."""
    errors: Target = ()
    """The app has failed whenever one of these shows."""
    dismiss: Target = ()
    """Tapped whenever one of these shows."""
    progress: Target = ()
    """A label such as `1.2 GB / 8 GB`, `3/12` or `45%`, or a progress bar."""

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        for name in LISTS:
            if steps := getattr(self, name):
                check_steps(name, steps)
        if unguarded := sorted(n for n in always_needed(self.generate) if n.startswith("inputs.")):
            fix = f"Put that step under `if: {unguarded[0]}`, which adds the file to the gallery."
            raise BadValue(f"{{{unguarded[0]}}} is outside its `if`", fix, key="generate")
        return self
