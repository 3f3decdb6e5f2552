"""A published support list against what we know.

The published list is in the app's own format. It is reduced to facts that ignore order and layout.
Rendering the template once for each status then shows which facts mean which status.
"""

from __future__ import annotations

import datetime
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from farm.errors import InputError
from farm.matrix.chips import catalogue, chip_id
from farm.matrix.document import Mistake, native, parse
from farm.report.results import BuildRecord
from farm.report.support import Status, overall
from farm.report.support_history import TierEntry
from farm.report.support_list import SupportList, outside_chip
from farm.words import some

Render = Callable[[SupportList], str]
_STATUSES: tuple[Status, ...] = get_args(Status)
_FIX = "Check the address, and give the template that the list was made with (--template)."


class _Fact(NamedTuple):
    names: frozenset[str]
    """The chips, platforms and tiers that it is about."""
    keys: tuple[str, ...]
    value: str


class _Claim(NamedTuple):
    names: frozenset[str]
    tiers: tuple[str, ...]
    statuses: frozenset[Status]
    """Several where the format does not tell them apart."""


@dataclass(frozen=True)
class Difference:
    chip: str
    tiers: tuple[str, ...]
    published: str
    known: Status

    @property
    def is_wrong(self) -> bool:
        return (self.published, self.known) == ("verified", "failing")


def compare(text: str, source: str, listed: SupportList, render: Render | None) -> list[Difference]:
    """Raises InputError where the text cannot be understood: that must not look like agreement."""
    tiers = tuple(next(iter(listed.chips.values())).tiers)
    names = {*listed.chips, *catalogue().chips, *map(chip_id, tiers)}
    names |= {chip.platform for chip in listed.chips.values() if chip.platform}
    names |= {chip.platform for chip in catalogue().chips.values()}
    facts = _facts(text, names)
    mentioned = {name for fact in facts for name in fact.names}
    others = {chip: outside_chip(chip, tiers) for chip in catalogue().chips if chip in mentioned}
    listed = listed.model_copy(update={"chips": others | listed.chips})
    if render:
        claims, understood = _by_template(facts, listed, tiers, render, names)
    else:
        claims = list(_by_words(facts, tiers))
        understood = any(set(fact.keys) & set(_STATUSES) for fact in facts)
    if not (claims or understood):
        raise InputError(f"{source} does not look like a support list", _FIX)

    def about(chip: str, names: Collection[str]) -> bool:
        by_id = any(name in listed.chips for name in names)
        return chip in names or (not by_id and listed.chips[chip].platform in names)

    differences, unclear = [], []
    for chip, entry in listed.chips.items():
        own = [claim for claim in claims if about(chip, claim.names)]
        if not own and entry.status == "failing" and any(about(chip, f.names) for f in facts):
            unclear.append(chip)
        elif not own and entry.status != "untested" and _lists(listed, chip, render, names):
            differences.append(Difference(chip, tiers, "not listed", entry.status))
        for claim in own:
            known = overall(entry.tiers[tier].status for tier in claim.tiers)
            if known not in claim.statuses:
                published = " or ".join(sorted(claim.statuses))
                differences.append(Difference(chip, claim.tiers, published, known))
    if unclear:
        raise InputError(f"cannot tell what {source} says of the failing {some(unclear)}", _FIX)
    return sorted(set(differences), key=lambda one: (not one.is_wrong, one.chip, one.tiers))


def _lists(listed: SupportList, chip: str, render: Render | None, names: set[str]) -> bool:
    """Whether a list made today would name the chip. Some formats hold only one status."""
    own = {chip, listed.chips[chip].platform}
    return not render or any(fact.names & own for fact in _facts(render(listed), names))


def _by_words(facts: set[_Fact], tiers: tuple[str, ...]) -> Iterator[_Claim]:
    """With no template, the list must use our own words for the statuses."""
    for fact in facts:
        if {"was", "reason", "reported", "other_reports"} & set(fact.keys) or not fact.names:
            continue
        named = tuple(tier for tier in tiers if chip_id(tier) in fact.names)
        words = (fact.value,) if fact.value not in ("", "true") else fact.keys
        for status in _STATUSES:
            if status in words:
                yield _Claim(fact.names, named or tiers, frozenset([status]))


def _by_template(
    facts: set[_Fact], listed: SupportList, tiers: tuple[str, ...], render: Render, names: set[str]
) -> tuple[list[_Claim], bool]:
    def rendered(status: Status, but: dict[str, Status]) -> set[_Fact]:
        """Made twice with other dates and builds, so that only what the status decides is left."""
        statuses = {tier: but.get(tier, status) for tier in tiers}
        first, second = (_facts(render(_made_up(listed, statuses, n)), names) for n in (1, 2))
        return first & second

    meanings: dict[_Fact, set[Status]] = defaultdict(set)
    for status in _STATUSES:
        for fact in rendered(status, {}) & facts:
            meanings[fact].add(status)
    one_failing = {tier: rendered("verified", {tier: "failing"}) for tier in tiers}
    claims = []
    for fact, statuses in meanings.items():
        if fact.names and len(statuses) < len(_STATUSES):
            holds_if_verified = "verified" in statuses
            own = tuple(tier for tier in tiers if (fact in one_failing[tier]) != holds_if_verified)
            named = tuple(tier for tier in tiers if chip_id(tier) in fact.names)
            claims.append(_Claim(fact.names, named or own or tiers, frozenset(statuses)))
    nobody = _facts(render(_made_up(listed, dict.fromkeys(tiers, "untested"), 1)), names)
    is_empty = not any(fact.names for fact in facts)
    return claims, is_empty and {fact.keys for fact in facts} == {fact.keys for fact in nobody}


def _made_up(listed: SupportList, statuses: dict[str, Status], number: int) -> SupportList:
    word, date = f"x{number}", datetime.date(2000 + number, number, number)
    build = BuildRecord(package=word, version_code=number, version_name=word, sha256=word)
    details = {"reason": word, "model": word, "firmware": word, "adapter": word, "build": build}
    entry = TierEntry.model_validate(details | {"date": date, "age_days": number})
    tiers = {
        tier: entry.model_copy(update={"status": status, "exact": number == 1})
        for tier, status in statuses.items()
    }
    chips = {name: chip.model_copy(update={"tiers": tiers}) for name, chip in listed.chips.items()}
    return listed.model_copy(update={"chips": chips, "date": date, "model": word})


def _facts(text: str, names: set[str]) -> set[_Fact]:
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError):
        try:
            tree = native(parse(text.replace("\r\n", "\n")))
        except Mistake:
            tree = None
    if isinstance(tree, dict | list):
        return set(_tree_facts(tree, names, frozenset(), ()))
    return set(_line_facts(text, names))


def _word(text: object, names: set[str]) -> str:
    """A phone's maker may add to a chip's name, as in `Dimensity 8300-Ultra`."""
    word = chip_id(text)
    plain = re.sub(r"[_-]?(?:ultra|ultimate|max|pro|turbo|apex|energy|满血版|至尊版)$", "", word)
    return plain if word not in names and plain in names else word


def _tree_facts(
    node: Any, names: set[str], about: frozenset[str], keys: tuple[str, ...]
) -> Iterator[_Fact]:
    if isinstance(node, dict) and node and len(keys) < 50:
        for key, value in node.items():
            word = _word(key, names)
            inside = (about | {word}, keys) if word in names else (about, (*keys, word))
            yield from _tree_facts(value, names, *inside)
    elif isinstance(node, list) and node and len(keys) < 50:
        for item in node:
            fields = item.values() if isinstance(item, dict) else item
            scalars = fields if isinstance(item, dict | list) else ()
            own = {_word(each, names) for each in scalars if isinstance(each, str | int)} & names
            yield from _tree_facts(item, names, about | own, (*keys, "[]"))
    elif isinstance(node, dict | list):
        yield _Fact(about, keys, "")
    else:
        word = _word(node, names)
        yield _Fact(about | {word}, keys, "") if word in names else _Fact(about, keys, word)


def _line_facts(text: str, names: set[str]) -> Iterator[_Fact]:
    """CSV, XML and the like, with one entry on each line. A bare name belongs to its heading."""
    heading: tuple[str, ...] = ()
    for line in text.splitlines():
        words = [_word(word, names) for word in re.findall(r"[\w+.-]+", line)]
        about = frozenset(words) & names
        others = tuple(word for word in words if word not in names)
        if not about:
            heading = others or heading
        elif not others:
            yield _Fact(about, heading, "")
        yield from (_Fact(about, (), word) for word in others)
