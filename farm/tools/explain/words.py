"""The patterns of words.yaml."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@cache
def word_lists() -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return dict(yaml.load(files(__package__).joinpath("words.yaml").read_bytes(), loader))


@cache
def pattern(name: str) -> re.Pattern[str]:
    return either(*word_lists()[name])


@cache
def either(*patterns: str) -> re.Pattern[str]:
    # ASCII, so that a word ends where Chinese begins.
    return re.compile("|".join(patterns), re.ASCII)
