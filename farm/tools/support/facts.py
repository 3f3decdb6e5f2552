"""A published support list in any format, reduced to facts that ignore its order and layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, get_args

from farm.matrix.chips import chip_id, family
from farm.matrix.document import Mistake, native, parse
from farm.results.support import Status

_DEEPEST = 50
_EDITION = re.compile(r"(?:[_-]?(?:ultra|ultimate|max|pro|turbo|apex|energy|5g|满血版|至尊版))+$")
_BARE_NAME = re.compile(r"(?=.*[0-9])[\w +*.()/-]{1,80}")
_PART = re.compile(r"((?:mt|sm)[0-9]{4})(?:[a-z](?:_\w)?(?:/[a-z]{1,4})?|-[a-z]{2})?")


@dataclass(frozen=True)
class ListFact:
    names: frozenset[str]
    """The chips, platforms and tiers that it is about."""
    keys: tuple[str, ...]
    value: str
    entry: str = field(default="", compare=False)
    """The list's own words for the entry that holds it."""


def facts_in(text: str, names: set[str]) -> list[ListFact]:
    """`names` are the ids of the known chips, platforms and tiers."""
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError):
        try:
            tree = native(parse(text.replace("\r\n", "\n")))
        except Mistake:
            tree = None
    if isinstance(tree, dict | list):
        return list(_tree_facts(tree, names, ListFact(frozenset(), (), "")))
    return list(_line_facts(text, names))


def _word(text: object, names: set[str]) -> str:
    """The known name in `Dimensity 8300-Ultra`, `MT6993Z/A` or `Dimensity 9400 (MT6991)`."""
    if (word := chip_id(text)) in names:
        return word
    for piece in re.split(r"[(（]", str(text), maxsplit=1):
        name = _EDITION.sub("", chip_id(piece.strip(")） ")))
        name = family(part[1]) if (part := _PART.fullmatch(name)) else name
        if name in names:
            return name
    return word


def _tree_facts(node: Any, names: set[str], at: ListFact) -> Iterator[ListFact]:
    """`at` holds what the levels above say."""
    if isinstance(node, dict) and node and len(at.keys) < _DEEPEST:
        for key, value in node.items():
            word = _word(key, names)
            if word in names:
                inside = ListFact(at.names | {word}, at.keys, "", at.entry)
            else:
                entry = at.entry if "[]" in at.keys else f"{at.entry} {key}".strip()
                inside = ListFact(at.names, (*at.keys, word), "", entry)
            yield from _tree_facts(value, names, inside)
    elif isinstance(node, list) and node and len(at.keys) < _DEEPEST:
        for item in node:
            fields = item.values() if isinstance(item, dict) else item
            values = fields if isinstance(item, dict | list) else [item]
            scalars = [each for each in values if isinstance(each, str | int)]
            own = frozenset(_word(each, names) for each in scalars) & names
            above = at.entry if "[]" in at.keys else ""
            entry = above or ", ".join(map(str, scalars))
            yield from _tree_facts(
                item, names, ListFact(at.names | own, (*at.keys, "[]"), "", entry)
            )
    elif isinstance(node, dict | list):
        yield ListFact(at.names, at.keys, "")
    elif (word := _word(node, names)) in names:
        yield ListFact(at.names | {word}, at.keys, "", at.entry)
    else:
        yield ListFact(at.names, at.keys, word, at.entry)


def _line_facts(text: str, names: set[str]) -> Iterator[ListFact]:
    """CSV, XML and the like, with one entry on each line. A bare name belongs to its heading."""
    heading: tuple[str, ...] = ()
    for line in text.splitlines():
        words, entry = list(_line_words(line, names)), line.strip()
        about = frozenset(words) & names
        others = tuple(word for word in words if word not in names)
        if about and not others:
            yield ListFact(about, (*heading, "[]"), "", entry)
        elif not about and _BARE_NAME.fullmatch(entry) and not set(others) & set(get_args(Status)):
            yield ListFact(about, (*heading, "[]"), "-".join(others), entry)
        elif not about:
            heading = others or heading
        if about or (len(others) > 1 and re.search(r"\w\W*[,;|\t=:]\W*\w", line)):
            yield from (ListFact(about, (), word, entry) for word in others)


def _line_words(line: str, names: set[str]) -> Iterator[str]:
    for cell in re.split(r"""[,;|\t=:<>"']""", re.sub(r"(?i)\bnot (?:yet )?(?=\w)", "not-", line)):
        if (whole := _word(cell, names)) in names:
            yield whole
        else:
            yield from (_word(word, names) for word in re.findall(r"[\w+.-]+", cell))
