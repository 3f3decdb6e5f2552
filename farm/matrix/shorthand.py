"""The short ways to write chips, tiers, prompts and the like, rewritten in the full form."""

from __future__ import annotations

import re
from functools import partial
from typing import Any, get_args

from farm.matrix.chips import chip_id
from farm.matrix.document import Mistake, Scalar, is_null, put
from farm.matrix.schema import Check
from farm.matrix.section import BadValue, key_name, split_words, tidy
from farm.matrix.values import Size

_TIER = re.compile(r"([0-9]+(?: *[xX×*] *[0-9]+)?)(?:[ _/@-]+([A-Za-z]\w*))?")
_YES, _NO = ("true", "yes", "on", "是"), ("false", "no", "off", "否")


def spell_out(tree: Any) -> Any:
    """Changes the tree in place. Anything that is no shorthand is left for validation."""
    model = child(tree, "model")
    for parent, name, rewrite in (
        (tree, "chips", _chips),
        (tree, "virtual", _virtual),
        (tree, "profiles", _profiles),
        (tree, "adb_servers", _words),
        (model, "tiers", _tiers),
        (model, "prompts", partial(_listed, "text")),
        (model, "archives", partial(_listed, "path")),
    ):
        key = find_key(parent, name)
        if key is not None and not is_null(parent[key]):
            parent[key] = rewrite(parent[key])
    return tree


def find_key(mapping: Any, name: str) -> Scalar | None:
    if not isinstance(mapping, dict):
        return None
    keys: list[Scalar] = [key for key in mapping if key_name(key) == key_name(name)]
    return next((key for key in keys if key == name), keys[0] if keys else None)


def child(mapping: Any, name: str) -> Any:
    key = find_key(mapping, name)
    return None if key is None else mapping[key]


def line_of(value: Any) -> int:
    while isinstance(value, dict | list):
        value = next(iter(value), None)
    return value.line if isinstance(value, Scalar) else 0


def _words(value: Any) -> list[Any]:
    words = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, Scalar):
            words += [Scalar(word, item.line) for word in split_words([item.strip("【】")])]
        else:
            words.append(item)
    return words


def _entries(value: Any, name: str, field: str) -> list[tuple[Scalar | None, Any]]:
    """The names and settings of a mapping, or of a list of names, `name: settings` or settings."""
    if isinstance(value, dict):
        return list(value.items())
    entries: list[tuple[Scalar | None, Any]] = []
    for item in _words(value):
        if isinstance(item, Scalar):
            entries.append((item, {}))
        elif isinstance(child(item, name), Scalar):
            entries.append((item.pop(find_key(item, name)), item))
        elif isinstance(item, dict) and len(item) == 1 and find_key(item, field) is None:
            entries += item.items()
        else:
            entries.append((None, item))
    return entries


def _chips(value: Any) -> dict[Scalar, Any]:
    chips: dict[Scalar, Any] = {}
    for name, entry in _entries(value, "id", "platform"):
        if name is None:
            fix = "Write `- 9500`, or `- 9500:` with its settings indented below the name."
            raise Mistake("a chip with no name", fix, line=line_of(entry), at=("chips",))
        if isinstance(entry, Scalar) and not is_null(entry):
            entry = {Scalar("status", entry.line): entry}
        put(chips, Scalar(chip_id(name), name.line), entry)
    return chips


def _tiers(value: Any) -> dict[Scalar, Any]:
    tiers: dict[Scalar, Any] = {}
    for name, entry in _entries(value, "name", "size"):
        if is_null(entry):
            entry = {}
        elif isinstance(entry, Scalar):
            entry = _tier_from(entry) or {Scalar("size", entry.line): entry}
        if name is not None and isinstance(entry, dict) and find_key(entry, "size") is None:
            spelt = _tier_from(name)
            entry |= {key: item for key, item in spelt.items() if find_key(entry, key) is None}
            name = None if spelt and not isinstance(value, dict) else name
        line = line_of(entry) if name is None else name.line
        text = _tier_name(entry) if name is None else tidy(name).replace("×", "x")
        put(tiers, Scalar(text, line), entry)
    return tiers


def _tier_from(text: Scalar) -> dict[Scalar, Scalar]:
    """The settings that `768x1024 w8a16` spells."""
    match = _TIER.fullmatch(tidy(text))
    parts = zip(("size", "precision"), match.groups(), strict=True) if match else ()
    return {Scalar(key, text.line): Scalar(part, text.line) for key, part in parts if part}


def _tier_name(entry: Any) -> str:
    try:
        size = Size.parse(child(entry, "size") or "")
    except BadValue as error:
        at = ("model", "tiers")
        raise Mistake(str(error), error.fix, line=line_of(entry), at=at) from None
    return f"{size}-{tidy(child(entry, 'precision') or 'fp16').lower()}"


def _listed(key: str, value: Any) -> list[Any]:
    """A list of mappings, in which plain text stands for a mapping with only this key."""
    return [
        {Scalar(key, item.line): item} if isinstance(item, Scalar) else item
        for item in (value if isinstance(value, list) else [value])
    ]


def _virtual(value: Any) -> Any:
    word = tidy(value).lower()
    if word in _YES + _NO:
        return {} if word in _YES else Scalar("", plain=True)
    if isinstance(value, list):
        return {Scalar("phones", line_of(value)): value}
    if isinstance(value, Scalar):
        fix = "Write true, false, or a list of chips."
        raise Mistake(f"{value!r} is neither true nor false", fix, at=("virtual",))
    return value


def _profiles(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    profiles: dict[Scalar, Any] = {}
    for name, entry in value.items():
        if tidy(child(entry, "checks")).lower() == "all":
            entry[find_key(entry, "checks")] = list(get_args(Check))
        put(profiles, Scalar(tidy(name).lower(), name.line), entry)
    return profiles
