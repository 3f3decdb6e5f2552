"""What runtimes, vendors and Android print: one data file for each, with its sources.

Patterns are in RE2's syntax, so no text can make them slow. A space in one matches any run of
white space, a line break too. Groups `process`, `pid`, `parent` and `uid` say whom a line is
about, and a pattern for the lines around may use them, as `{pid}`. A group `name2` is another way
to give `name`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal

import re2  # type: ignore[import-untyped]
import yaml

Counts = Literal["always", "unless-recovered", "if-last", "if-failed"]
Meaning = Literal[
    "", "started", "seen", "installed", "quit", "worked", "failed", "wants-npu", "gap"
]
_ONE_PATTERN = ("pattern", "unless", "near", "unless_near", "unless_details")


@dataclass(frozen=True, eq=False)
class Rule:
    """A line that points to a `cause`, `means` something else, or `clears` earlier lines."""

    pattern: str
    """In a file, it may be a list of alternatives."""
    example: str
    cause: str = ""
    means: Meaning = ""
    clears: Sequence[str] = ()
    says: str = ""
    """`{group}` or `{group|default}` is filled in, and `{who}` is the process."""
    fix: str = ""
    about: Literal["writer", "named", "phone"] = "writer"
    """Whom the line is about: the process that wrote it, one that it names, or every process."""
    counts: Counts | None = None
    """`unless-recovered`: no later line shows success. `if-last`: also, the writer reports a
    failure or logs nothing normal afterwards. `if-failed`: it must report a failure.
    By default, `always` for a named process and otherwise `unless-recovered`."""
    symptom: bool = False
    """It follows from many causes, so it is left out when one of them is known."""
    fatal: bool = False
    """With `means: failed`: the process ends there."""
    one_graph: bool = False
    """With `means`: if the line names a graph, it says nothing of the others."""
    routine: bool = False
    """It happens to other apps all day, so it counts only for a known package."""
    common: bool = False
    """Any app may log it. An unknown writer must also log about a model, or report a failure."""
    plain_words: bool = False
    """People use the same words to ask, to guess and to deny. Those sentences do not count."""
    exit_record: str = ""
    """A pattern for the same event in the description of an exit record."""
    unless: str = ""
    """Must not be in the line, its tag included."""
    near: str = ""
    """Must be in the lines around, by the same writer."""
    unless_near: str = ""
    unless_before: str = ""
    """Must not be in the lines before, by the same writer."""
    details: Sequence[str] = ()
    """Patterns that give more groups from the line and the next few."""
    unless_details: str = ""
    earlier: Sequence[str] = ()
    """Patterns that give more groups from the lines before."""
    shows: str = ""
    """The first few lines after it that match are part of the evidence."""
    any_writer: bool = False
    """Other processes' lines count as near too."""


@cache
def read_rules() -> dict[str, dict[str, Any]]:
    """Each file's content, by its name without `.yaml`."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    paths = sorted(files(__name__).iterdir(), key=lambda path: path.name)
    return {
        path.name.removesuffix(".yaml"): yaml.load(path.read_bytes(), loader)
        for path in paths
        if path.name.endswith(".yaml")
    }


@cache
def all_rules() -> tuple[Rule, ...]:
    return tuple(_rule(entry) for data in read_rules().values() for entry in data["rules"])


@cache
def words(*kinds: str) -> str:
    """A pattern for kinds of lines that many rules look for around them."""
    return "|".join(each for kind in kinds for each in read_rules()["apps"]["words"][kind])


def _rule(entry: dict[str, Any]) -> Rule:
    lists = (key for key in _ONE_PATTERN if isinstance(entry.get(key), list))
    joined: dict[str, Any] = {key: "|".join(entry[key]) for key in lists}
    return Rule(**entry | joined)


def expanded(pattern: str) -> str:
    # Before `.*`, a line break would let the pattern take in all of an unrelated next line.
    pattern = pattern.replace(" .*", r"[^\S\n].*")
    return "(?m)" + re.sub(r" ([?*+]?)", lambda space: rf"\s{space[1] or '+'}", pattern)


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> re.Pattern[str]:
    """RE2's objects have the methods of Python's own."""
    return re2.compile(expanded(pattern))  # type: ignore[no-any-return]


def groups(match: re.Match[str] | None) -> dict[str, str]:
    found = match.groupdict() if match else {}
    return {name.removesuffix("2"): value for name, value in found.items() if value}
