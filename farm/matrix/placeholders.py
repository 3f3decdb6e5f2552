"""The placeholders of the drivers' settings, and the patterns that read an app's reports."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from farm.matrix.section import suggest
from farm.matrix.values import BadValue

OPTIONAL = re.compile(r"(?:options|inputs)\.[\w-]+")
"""The name of a value that a request may leave out."""
PLACEHOLDER = re.compile(rf"\{{([a-z_]+|{OPTIONAL.pattern})\}}")
TIER_PLACEHOLDERS = ("tier", "size", "width", "height", "precision")
IMAGE_PLACEHOLDERS = ("prompt", "seed", "steps", *TIER_PLACEHOLDERS, "options.NAME", "inputs.NAME")
SOURCE_PLACEHOLDERS = ("url", "fallback", "urls")
ALLOWED = {
    "generate": IMAGE_PLACEHOLDERS,
    "steps": TIER_PLACEHOLDERS,
    "self_check": TIER_PLACEHOLDERS,
    "sources": SOURCE_PLACEHOLDERS,
}
"""For each key of `app.ui` and `app.http` that takes placeholders, which it takes."""
COLUMNS = {
    "self_check": ("graph", "code", "passed", "failed"),
    "assets": ("path", "sha256", "bytes"),
}
"""For each key whose answer is a table, what a row may hold."""

_MISSPELT = re.compile(r"\{((?:option|input)\.[\w-]+)\}")


def texts(template: object) -> Iterator[str]:
    """A text itself, or each text in a list or in a mapping's values."""
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from texts(item)


def placeholders(template: object) -> set[str]:
    return {name for text in texts(template) for name in PLACEHOLDER.findall(text)}


def allow_only(allowed: Collection[str], template: object, key: str) -> None:
    misspelt = {name for text in texts(template) for name in _MISSPELT.findall(text)}
    for word in sorted(placeholders(template) | misspelt):
        if re.sub(r"\..*", ".NAME", word) not in allowed:
            fix = suggest(word, allowed) if allowed else f"`{key}` takes none."
            raise BadValue(f"{{{word}}} is not a placeholder here", fix, key=key)


def check_placeholders(key: str, template: object) -> None:
    """For a key of `app.ui` or `app.http`."""
    allow_only(ALLOWED.get(key, ()), template, key)
    if key == "sources" and not placeholders(template) & {"url", "urls"}:
        raise BadValue("this has no {url}", "Put it where the app takes its source.", key=key)


def check_columns(key: str, names: Collection[str]) -> None:
    for name in names:
        if name not in COLUMNS[key]:
            raise BadValue(f"{name} is not a value here", suggest(name, COLUMNS[key]), key=key)


def check_row_pattern(key: str, pattern: str) -> None:
    """One group for a verdict is not enough: `(?P<passed>OK|FAILED)` would pass everything."""
    groups = set(re.compile(pattern).groupindex)
    check_columns(key, groups)
    if key == "assets" and not groups >= {"path", "sha256"}:
        fix = r"Write (?P<path>\S+) and (?P<sha256>[0-9a-f]+). Only a hash shows a damaged file."
        raise BadValue("the pattern needs the groups path and sha256", fix, key=key)
    if key == "self_check" and not (
        groups >= {"graph", "code"} or groups >= {"graph", "passed", "failed"}
    ):
        fix = (
            r"Write '(?P<graph>\w+): (?:(?P<passed>OK)|(?P<failed>failed))', or use (?P<code>\d+)."
        )
        raise BadValue("the pattern needs graph, and code or both passed and failed", fix, key=key)
