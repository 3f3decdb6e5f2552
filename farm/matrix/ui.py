"""The `ui` driver's settings: selectors, and the steps that use them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from farm.matrix.section import suggest
from farm.matrix.values import BadValue, PhonePath, Regex, Seconds, Section, Text

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
TIER_PLACEHOLDERS = ("tier", "size", "width", "height", "precision")
LISTS = {
    "download": (),
    "generate": ("prompt", "seed", "steps", *TIER_PLACEHOLDERS),
    "steps": TIER_PLACEHOLDERS,
    "notice": (),
}
"""Each list of steps, and the placeholders that it may use."""

# Each verb, with the keys that it needs and those that it may have besides `timeout`.
_VERBS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "tap": ((), ("optional",)),
    "type": (("into",), ()),
    "slide": (("to",), ("slider",)),
    "stops": ((), ("slider",)),
    "wait": ((), ()),
    "gone": ((), ()),
    "read": ((), ()),
    "back": ((), ()),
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
    nth: Annotated[int, Field(ge=1)] | None = None
    """Which of several that fit, from 1."""

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, data: Any) -> Any:
        return {"text": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not any((self.text, self.regex, self.id, self.desc, self.kind)):
            raise BadValue("this selects nothing", "Paste a selector from `farm ui dump`.")
        return self

    def filled(self, values: Mapping[str, str]) -> Self:
        update = {
            key: fill(text, values)
            for key in ("text", "id", "desc")
            if (text := getattr(self, key))
        }
        if self.regex:
            update["regex"] = fill(self.regex, {k: re.escape(v) for k, v in values.items()})
        return self.model_copy(update=update)


Target = tuple[Selector, ...]
"""Alternatives: the first that is on the screen counts."""


class Step(Section):
    """One verb, with its options."""

    tap: Target = ()
    optional: bool = False
    """The thing to tap may be absent."""
    type: Text | None = None
    """Text that replaces a field's."""
    into: Target = ()
    """The field, or its label."""
    slide: Target = ()
    """The label that shows a slider's value."""
    to: Text | None = None
    stops: Target = ()
    """The label of the slider whose values are the step counts."""
    slider: Target = ()
    """The slider itself. By default, the nearest one beside or below the label."""
    wait: Target = ()
    gone: Target = ()
    read: Target = ()
    """The support notice."""
    back: bool = False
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
                raise BadValue(f"`{self.verb}` needs `{key}`", f"Add `{key}:` to this step.")
        for key in self.given:
            if key not in (self.verb, *needed, *allowed, "timeout"):
                raise BadValue(f"`{self.verb}` takes no `{key}`", "Remove it.", key=key)
        if self.to and not re.fullmatch(r"\{(steps|seed|width|height)\}|-?\d+(\.\d+)?", self.to):
            raise BadValue(f"{self.to!r} is not a number", "Write one, or {steps}.", key="to")
        return self

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value or (key, value) == ("type", "")}

    @property
    def verb(self) -> str:
        return next(key for key in self.given if key in _VERBS)

    @property
    def placeholders(self) -> set[str]:
        return {name for text in self._texts() for name in PLACEHOLDER.findall(text)}

    def filled(self, values: Mapping[str, str]) -> Self:
        update: dict[str, object] = {}
        for key, value in self.given.items():
            if isinstance(value, str):
                update[key] = fill(value, values)
            elif isinstance(value, tuple):
                update[key] = tuple(selector.filled(values) for selector in value)
        return self.model_copy(update=update)

    def _texts(self) -> Iterator[str]:
        for value in self.given.values():
            parts = [p for each in value for _, p in each] if isinstance(value, tuple) else [value]
            yield from (part for part in parts if isinstance(part, str))


class UiSettings(Section):
    images: PhonePath = ""
    """The folder in which the app saves its images."""
    generate: tuple[Step, ...] = ()
    download: tuple[Step, ...] = ()
    steps: tuple[Step, ...] = ()
    """Leads to the slider, and ends with `stops`."""
    notice: tuple[Step, ...] = ()
    """Leads to the support notice, and ends with `read`."""
    labels: dict[str, Text] = Field(default_factory=dict)
    """What the app calls each tier, size or precision."""
    errors: Target = ()
    """The app has failed whenever one of these shows."""
    dismiss: Target = ()
    """Tapped whenever one of these shows."""
    progress: Target = ()
    """A label such as `1.2 GB / 8 GB`, `3/12` or `45%`."""

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        for name, allowed in LISTS.items():
            for step in getattr(self, name):
                for word in sorted(step.placeholders - set(allowed)):
                    fix = suggest(word, allowed) if allowed else f"`{name}` takes none."
                    raise BadValue(f"{{{word}}} is not a placeholder here", fix, key=name)
        for home, verb in (("steps", "stops"), ("notice", "read")):
            for name in LISTS:
                verbs = [step.verb for step in getattr(self, name)]
                if verbs and verbs.count(verb) != (name == home):
                    fix = f"Put one `{verb}` in `{home}`, and none elsewhere."
                    raise BadValue(f"this has {verbs.count(verb)} `{verb}` steps", fix, key=name)
        return self
