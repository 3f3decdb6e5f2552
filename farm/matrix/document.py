"""YAML as a tree whose scalars keep their line and the text that was typed.

YAML's own typing would make numbers of serials and booleans of prompts, so every scalar stays
text here, and the settings that receive it decide what it is.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator
from typing import Any, Self

import yaml

MAX_DEPTH = 32
MAX_VALUES = 100_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Braces in `${VAR}` and `{steps}` would open a YAML mapping, so the parser sees stand-ins.
_BRACED = re.compile(r"(?<=\$)\{([^{}\n]*)\}|\{([a-z_]+|(?:options|inputs)\.[\w-]+)\}")
_UNMASK = str.maketrans("\ufdd0\ufdd1", "{}")
_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}", re.ASCII)
_WIDE_COLON = re.compile(r"(- +)?((?:天玑)?[A-Za-z0-9_.+＋-]+) *(?:：|:[\u3000\xa0])\s*")
_OPENS_BLOCK = re.compile(r"(?:^|[:-] +)[|>][+\-0-9]{0,2}\s*(?:#.*)?$")


class Mistake(Exception):
    """What is wrong, how to fix it, and where: a line, or a path of keys."""

    def __init__(
        self, message: str, fix: str, *, line: int = 0, at: tuple[str | int, ...] = ()
    ) -> None:
        super().__init__(message)
        self.message, self.fix, self.line, self.at = message, fix, line, at


class Scalar(str):
    line: int
    plain: bool
    """Written without quotes."""

    def __new__(cls, text: str, line: int = 0, plain: bool = False) -> Self:
        scalar = super().__new__(cls, text)
        scalar.line, scalar.plain = line, plain
        return scalar


def is_null(value: object) -> bool:
    if isinstance(value, Scalar):
        return value.plain and value.lower() in ("", "~", "null")
    return value is None


def native(value: Any) -> Any:
    """Free-form settings as JSON's types. Only what JSON would spell so is a number or boolean."""
    if isinstance(value, dict):
        return {str(key): native(item) for key, item in value.items()}
    if isinstance(value, list):
        return [native(item) for item in value]
    if not isinstance(value, Scalar):
        return value
    if is_null(value):
        return None
    if value.plain and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if value.plain and re.fullmatch(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+([eE][-+]?[0-9])?)?", value):
        return float(value) if "." in value else int(value)
    return str(value)


def parse(text: str, keys: Container[str] = ()) -> Any:
    """The document, without its top-level `x-` keys. `keys` are words known to be keys."""
    tidy = "\n".join(_tidy_lines(text.split("\n"), keys))
    masked = _BRACED.sub(lambda match: f"\ufdd0{match[0][1:-1]}\ufdd1", tidy)
    try:
        tree = _Builder(yaml.parse(masked, _Loader)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(error, tidy.split("\n")) from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character) if isinstance(error.character, int) else ""
        line = text.count("\n", 0, max(text.find(character), 0)) + 1
        raise Mistake(f"a control character, {character!r}", "Remove it.", line=line) from None
    if isinstance(tree, dict):
        return {key: item for key, item in tree.items() if not key.lower().startswith("x-")}
    return tree


def expand(value: Any) -> Any:
    """A copy of the tree with `${VAR}` and `${VAR:-default}` filled in. `$${` gives `${`."""
    if isinstance(value, dict):
        return {key: expand(item) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item) for item in value]
    if "${" not in value:
        return value

    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        if default is None and name not in os.environ:
            raise Mistake(
                f"the environment variable {name} is not set",
                f"Set it, give a default as ${{{name}:-value}}, or write $${{{name}}} for the "
                "text itself.",
                line=value.line,
            )
        return os.environ.get(name) or default or ""

    return Scalar(_VARIABLE.sub(fill, value), value.line, value.plain)


def _tidy_lines(lines: list[str], keys: Container[str]) -> Iterator[str]:
    """Mend what editors and Chinese keyboards do to indents and colons, but not in block text."""
    spaced = any(line.startswith(" ") and line.strip()[:1] not in "#" for line in lines)
    block: int | None = None
    for number, line in enumerate(lines, 1):
        body = line.lstrip(" \t\u3000\xa0")
        typed = line[: len(line) - len(body)]
        indent = typed.replace("\t", "  ").replace("\u3000", "  ").replace("\xa0", " ")
        if block is not None and (not body or len(indent) > block):
            yield line if spaced else indent + body
            continue
        if line.startswith("```"):
            body = ""
        if spaced and "\t" in typed and body[:1] not in "#":
            raise Mistake(
                "this line is indented with a tab, and others with spaces",
                "Indent with spaces throughout.",
                line=number,
            )
        match = _WIDE_COLON.match(body)
        if match and (not match[1] or match[2].lower() in keys):
            body = f"{match[1] or ''}{match[2]}: {body[match.end() :]}"
        block = None
        if _OPENS_BLOCK.search(body) and not body.startswith("#"):
            block = len(indent) + (2 if re.match(r"- +\w+:", body) else 0)
        yield indent + body


def _syntax_mistake(error: yaml.MarkedYAMLError, lines: list[str]) -> Mistake:
    unclosed = re.search("flow|quoted|simple key", error.context or "")
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    line = min(mark.line + 1 if mark else 1, len(lines))
    if re.search("[：，【】“”]", lines[line - 1]):
        fix = "Outside text, use ASCII punctuation: a colon and a space, commas, [ ] and quotes."
    elif "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        fix = "Put text that holds a backslash in single quotes."
    else:
        fix = (
            "Check the indent, the brackets and the space after each colon. Quote text that "
            "holds ': ' or starts with one of * & ! % @ [ {."
        )
    problem = " ".join(filter(None, [error.problem, error.context]))
    return Mistake(f"not valid YAML: {problem}", fix, line=line)


class _Builder:
    """Builds from events, so that the limits hold before anything is nested or expanded."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        tree: Any = Scalar("", 1, plain=True)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                found = self._node(event, 0)
                if not is_null(tree) and not is_null(found):
                    line = _line(event)
                    raise Mistake("a second YAML document", "Remove the --- above.", line=line)
                tree = found if is_null(tree) else tree
        return tree

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        before, deepest, self._deepest = self._values, self._deepest, depth
        node: Any
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // 100, depth, event)
            plain = not event.style and not (event.tag or "").endswith(":str")
            node = Scalar(event.value.translate(_UNMASK), _line(event), plain)
        else:
            self._count(1, depth, event)
            items = list(self._children(depth + 1))
            node = items if isinstance(event, yaml.SequenceStartEvent) else _mapping(items, event)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            fix = "Quote text that starts with !. Tags such as !include are not supported."
            raise Mistake(f"the YAML tag {event.tag}", fix, line=_line(event))
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return node

    def _children(self, depth: int) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise Mistake(
                f"no anchor &{event.anchor} is complete before this line",
                "Define the anchor first, or quote text that starts with *.",
                line=_line(event),
            )
        node, values, height = self._anchors[event.anchor]
        self._count(values, depth + height, event)
        return node

    def _count(self, values: int, depth: int, event: Any) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Mistake(f"nested more than {MAX_DEPTH} deep", "Flatten it.", line=_line(event))
        if self._values > MAX_VALUES:
            message = f"more than {MAX_VALUES:,} values, with aliases expanded"
            raise Mistake(message, "Use fewer aliases, or split the matrix.", line=_line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _mapping(items: list[Any], event: Any) -> dict[Scalar, Any]:
    own: dict[Scalar, Any] = {}
    merged: list[Any] = []
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, Scalar):
            fix = "Quote text that starts with { or [."
            raise Mistake("a key that is not text", fix, line=_line(event))
        if key == "<<" and key.plain:
            merged += value if isinstance(value, list) else [value]
            if not all(isinstance(source, dict) for source in merged):
                raise Mistake("<< takes mappings", "Write <<: *anchor.", line=key.line)
        else:
            put(own, key, value)
    for source in merged:
        own |= {key: value for key, value in source.items() if key not in own}
    return own


def put(mapping: dict[Scalar, Any], key: Scalar, value: Any) -> None:
    """Add a key that must be new."""
    if key in mapping:
        first = next(other for other in mapping if other == key)
        raise Mistake(
            f"{key} is given twice, first on line {first.line}",
            "Remove one, or merge the two.",
            line=key.line,
        )
    mapping[key] = value
