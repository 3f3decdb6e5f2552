"""YAML as a tree whose scalars keep their line and the text that was typed.

YAML's own typing would make numbers of serials and booleans of prompts, so every scalar stays
text here, and the settings that receive it decide what it is.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Container, Iterator
from typing import Any, Self

import yaml
from yaml.composer import Composer

MAX_DEPTH = 32
MAX_VALUES = 100_000

_TOO_MANY = f"more than {MAX_VALUES:,} values", "Use fewer aliases, or split the matrix."
_TOO_DEEP = f"nested more than {MAX_DEPTH} deep", "Flatten it. Use no alias inside its own anchor."
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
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
        tree = _document(masked)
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


def variables(text: str) -> dict[str, str]:
    """The environment's variables that a matrix's text names, with their values."""
    names = (found[1] for found in _VARIABLE.finditer(text))
    return {name: os.environ[name] for name in names if name and os.environ.get(name)}


def _tidy_lines(lines: list[str], keys: Container[str]) -> Iterator[str]:
    """Fix what editors and Chinese keyboards do to indents and colons, but not in block text."""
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
    elif alias := re.search("undefined alias '(.*)'", error.problem or ""):
        fix = f"Define &{alias[1]} first, or quote text that starts with *."
    elif "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        fix = "Put text that holds a backslash in single quotes."
    else:
        fix = (
            "Check the indent, the brackets and the space after each colon. Quote text that "
            "holds ': ' or starts with one of * & ! % @ [ {."
        )
    problem = " ".join(filter(None, [error.problem, error.context]))
    return Mistake(f"not valid YAML: {problem}", fix, line=line)


class _Composer(_Loader, Composer):  # type: ignore[misc]
    """PyYAML's composer in Python over the fast parser. The one in C crashes on deep nesting."""

    written = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, self.written = self.peek_event(), self.written + 1
        tag = getattr(event, "tag", None) or ""
        if self.written > MAX_VALUES:
            raise Mistake(*_TOO_MANY, line=_line(event))
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            fix = "Quote text that starts with !. Tags such as !include are not supported."
            raise Mistake(f"the YAML tag {tag}", fix, line=_line(event))
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML lets an anchor be defined again.
        node: Any = Composer.compose_node(self, parent, index)
        if event.anchor:
            self.anchors[event.anchor] = node
        if tag.endswith(":str"):
            node.style = '"'
        return node


def _document(text: str) -> Any:
    composer: Any = _Composer(text)  # type: ignore[call-arg]
    trees = []
    composer.anchors, budget = {}, itertools.count(-MAX_VALUES)
    while Composer.check_node(composer):
        try:
            node = Composer.get_node(composer)
        except RecursionError:
            raise Mistake(*_TOO_DEEP, line=_line(composer.peek_event())) from None
        if not is_null(tree := _tree(node, 0, budget)):
            trees.append(tree)
        if len(trees) > 1:
            raise Mistake("a second YAML document", "Remove the --- above.", line=_line(node))
    return trees[0] if trees else Scalar("", 1, plain=True)


def _tree(node: Any, depth: int, budget: Iterator[int]) -> Any:
    """Aliases are expanded here, so the limits count what they expand to."""
    size = len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0
    if next(itertools.islice(budget, size, None)) >= 0:
        raise Mistake(*_TOO_MANY, line=_line(node))
    if depth > MAX_DEPTH:
        raise Mistake(*_TOO_DEEP, line=_line(node))
    if isinstance(node, yaml.ScalarNode):
        return Scalar(node.value.translate(_UNMASK), _line(node), not node.style)
    if isinstance(node, yaml.SequenceNode):
        return [_tree(item, depth + 1, budget) for item in node.value]
    return _mapping([[_tree(one, depth + 1, budget) for one in pair] for pair in node.value], node)


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _mapping(pairs: list[list[Any]], node: Any) -> dict[Scalar, Any]:
    own: dict[Scalar, Any] = {}
    merged: list[Any] = []
    for key, value in pairs:
        if not isinstance(key, Scalar):
            fix = "Quote text that starts with { or [."
            raise Mistake("a key that is not text", fix, line=_line(node))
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
