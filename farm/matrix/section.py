"""The base of every group of settings: it fits what was typed to each field's type."""

from __future__ import annotations

import difflib
import re
import types
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from farm.matrix.document import Scalar, is_null, native


class BadValue(ValueError):
    """For validators to raise. The loader adds the file, the line and the key."""

    def __init__(self, message: str, fix: str, *, key: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix
        self.key = key
        """The key that is at fault, within the section that is being checked."""


def tidy(value: object) -> str:
    """A name or a number with full-width characters narrowed. Never for free text."""
    return unicodedata.normalize("NFKC", str(value)).strip(" \t\n“”‘’\u200b\ufeff")


def key_name(key: object) -> str:
    """`Test-APK`, `testApk` and `test_apk` are one key."""
    return re.sub(r"[- ]|(?<=[a-z])(?=[A-Z])", "_", tidy(key)).lower()


def split_words(value: Any) -> Any:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        return value
    words = (word.strip() for item in value for word in re.split("[,，、]", item))
    return [word for word in words if word]


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is not one of the choices."""
    known = list(choices)
    if close := difflib.get_close_matches(word[:80].lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Use one of: {', '.join(known)}."


class Section(BaseModel):
    # Deferred, so that a worker builds one validator for the whole matrix and not one a class.
    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False, populate_by_name=True
    )

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        if is_null(data):
            return {}
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        fitted: dict[str, Any] = {}
        seen: dict[str, str] = {}
        for key, value in data.items():
            name = key_name(key)
            field = fields.get(name) or cls.model_fields.get(name)
            if field is None:
                raise cls._unknown(key, fields)
            if seen.setdefault(name, key) != key:
                raise BadValue(f"this repeats {seen[name]}", "Remove one of the two.", key=key)
            empty = isinstance(value, Scalar) and is_null(value)
            if not empty or (value and field.is_required() and field.annotation is str):
                fitted[name] = _fit(value, field.annotation)
        return fitted

    @classmethod
    def _unknown(cls, key: str, fields: Mapping[str, Any]) -> BadValue:
        name = key_name(key)
        if ":" in name:
            return BadValue("unknown key", "Put an ASCII colon and a space after a key.", key=key)
        homes = [
            section
            for section in Section.__subclasses__()
            if name in section.model_fields and not difflib.get_close_matches(name, fields, 1, 0.8)
        ]
        elsewhere = "That key belongs in another section: check its indent. " if homes else ""
        return BadValue("unknown key", elsewhere + suggest(name, fields), key=key)


def _fit(value: Any, kind: Any) -> Any:
    origin, args = get_origin(kind), get_args(kind)
    if kind in (Any, object, JsonValue):
        return native(value)
    if origin is Annotated:
        return _fit(value, args[0])
    if origin in (Union, types.UnionType):
        return _fit_union(value, [arg for arg in args if arg is not types.NoneType])
    if origin is list or (origin is tuple and args[-1] is Ellipsis):
        return _fit_list(value, args[0])
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {key: _fit(item, args[1]) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if origin is Literal:
        return next((arg for arg in args if key_name(arg) == key_name(value.lower())), str(value))
    if kind in (int, float, bool):
        word = re.sub(r" *(%|°c)$", "", tidy(value).lower())
        return {"是": "true", "否": "false"}.get(word, word)
    return value


def _fit_union(value: Any, kinds: list[Any]) -> Any:
    if value is None or len(kinds) == 1:
        return value if value is None else _fit(value, kinds[0])
    for kind in kinds:
        if isinstance(value, get_origin(kind) if get_origin(kind) in (dict, list) else ()):
            return _fit(value, kind)
    return native(value) if type(native(value)) in kinds else value


def _fit_list(value: Any, kind: Any) -> Any:
    """One item stands for a list of one."""
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    if get_origin(kind) is Literal:
        items = split_words(items)
    unset = [isinstance(item, Scalar) and item.plain and not item for item in items]
    return [_fit(item, kind) for item, skip in zip(items, unset, strict=True) if not skip]
