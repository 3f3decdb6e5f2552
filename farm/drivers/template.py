"""Filling a request's values into a driver's template."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from farm.errors import InputError, Unsupported
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.inputs import InputFile
from farm.matrix.model import Tier
from farm.matrix.placeholders import OPTIONAL, PLACEHOLDER, TIER_PLACEHOLDERS, placeholders, texts
from farm.matrix.schema import Matrix

Values = Mapping[str, Any]

# [[ ]] around an option or an input. Any other double brackets are the user's own text.
_OPTIONAL_PART = re.compile(
    rf"\[\[((?:(?!\]\]|\[\[).)*?\{{{OPTIONAL.pattern}\}}.*?)\]\]", re.DOTALL
)


def tier_values(tier: Tier) -> dict[str, Any]:
    names = {"tier": tier.name, "precision": tier.precision, "size": str(tier.size)}
    return {**names, **tier.size._asdict()}


def given_options(request: ImageRequest) -> dict[str, Any]:
    """An option that is None counts as left out."""
    return {name: value for name, value in request.options.items() if value is not None}


def image_values(
    matrix: Matrix, request: ImageRequest, as_value: Callable[[str, InputFile], object]
) -> dict[str, Any]:
    """`as_value` gives what stands for an input, from its name and its file."""
    options = matrix.app.option_defaults | given_options(request)
    return {
        "prompt": request.prompt,
        "seed": request.seed,
        "steps": request.steps,
        **tier_values(request.tier),
        **{f"options.{name}": value for name, value in options.items() if value is not None},
        **{f"inputs.{name}": as_value(name, file) for name, file in request.inputs.items()},
    }


def reference_path(matrix: Matrix, request: ImageRequest) -> Path:
    """`trace.reference`, filled in."""
    values = {**tier_values(request.tier), "seed": request.seed, "steps": request.steps}
    return Path(Filler(values).text(str(matrix.trace.reference)))


def phone_name(name: str, file: InputFile, unique: str = "") -> str:
    """A file name that needs no quoting, with the file's own suffix."""
    suffix = re.sub(r"[^.A-Za-z0-9]", "", PurePosixPath(file.name).suffix)[:12]
    return f"{name}{unique}{suffix}"


def source_values(key: str, template: object, urls: Sequence[str]) -> dict[str, Any]:
    if len(urls) > 1 and not placeholders(template) & {"fallback", "urls"}:
        raise Unsupported(f"{key} does not use {{fallback}}")
    return {"url": urls[0], "fallback": urls[min(1, len(urls) - 1)], "urls": list(urls)}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Filler:
    """Fills templates, and remembers which values it has used. `key` is for messages."""

    def __init__(self, values: Values, key: str = "the matrix") -> None:
        self._values, self._key = values, key
        self.used: set[str] = set()

    def text(self, template: str, spell: Callable[[object], str] = as_text) -> str:
        """In one pass, so that braces in a prompt stay as they are."""
        kept = _OPTIONAL_PART.sub(lambda part: part[1] if self.can_fill(part[1]) else "", template)
        return PLACEHOLDER.sub(lambda match: spell(self._take(match[1])), kept)

    def words(self, template: Sequence[str | list[str]]) -> list[str]:
        """A list inside is a group: all of it is used, or none."""
        kept = [item for item in template if isinstance(item, str) or self.can_fill(item)]
        return [self.text(word) for word in texts(kept)]

    def json(self, template: Any, spell: Callable[[object], str] = as_text) -> Any:
        """A text that is one placeholder takes the value's type, so a seed stays a number."""
        if isinstance(template, dict):
            kept = {key: item for key, item in template.items() if self._keeps_key(item)}
            return {key: self.json(item, spell) for key, item in kept.items()}
        if isinstance(template, list):
            return [self.json(item, spell) for item in template if self._keeps_item(item)]
        if not isinstance(template, str):
            return template
        whole = PLACEHOLDER.fullmatch(template)
        return self._take(whole[1]) if whole else self.text(template, spell)

    def can_fill(self, template: object) -> bool:
        needed = placeholders([_OPTIONAL_PART.sub("", text) for text in texts(template)])
        return needed <= self._values.keys()

    def _keeps_item(self, template: object) -> bool:
        return self.can_fill(template) or not all(map(OPTIONAL.fullmatch, placeholders(template)))

    def _keeps_key(self, template: object) -> bool:
        if isinstance(template, list):
            return not template or any(map(self._keeps_item, template))
        return isinstance(template, dict) or self._keeps_item(template)

    def _take(self, name: str) -> Any:
        if name not in self._values:
            raise InputError(
                f"{self._key} needs {{{name}}}, and the request has none",
                "Give it under model.prompts or app.option_defaults, or make that part optional: "
                "[[ ]] around a part of a text, or [ ] around a group of arguments.",
            )
        self.used.add(name)
        return self._values[name]


def refuse_unsent(matrix: Matrix, key: str, used: Collection[str], request: ImageRequest) -> None:
    """Otherwise the app would be blamed for ignoring a value that it was never given."""
    refuse_unsent_tier(matrix, key, used, request.tier)
    main = main_request(matrix, request.tier)
    changed = [n for n in ("prompt", "seed", "steps") if getattr(request, n) != getattr(main, n)]
    options = [f"options.{name}" for name in given_options(request)]
    for name in (*changed, *options, *(f"inputs.{name}" for name in request.inputs)):
        if name not in used:
            raise Unsupported(f"{key} does not use {{{name}}} for this request")


def refuse_unsent_tier(matrix: Matrix, key: str, used: Collection[str], tier: Tier) -> None:
    """Of tiers that the template cannot tell apart, nobody knows which one the app runs."""
    if others := tiers_taken_for(matrix, used, tier):
        raise Unsupported(f"{key} does not tell the tier {tier.name} from {others[0]}")


def tiers_taken_for(matrix: Matrix, used: Collection[str], tier: Tier) -> list[str]:
    """The other tiers for which the placeholders in `used` have this tier's values."""
    sent, asked = [name for name in TIER_PLACEHOLDERS if name in used], tier_values(tier)
    return [
        other.name
        for other in matrix.model.tiers.values()
        if other.name != tier.name and all(tier_values(other)[name] == asked[name] for name in sent)
    ]
