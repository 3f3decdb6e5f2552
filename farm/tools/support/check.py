"""A published support list against what we know.

The published list is in the app's own format. Rendering the template once for each status
shows which facts mean which status.
"""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, get_args

from farm.errors import InputError
from farm.matrix.chips import catalogue, chip_id
from farm.results.summary import BuildRecord
from farm.results.support import Status, overall
from farm.tools.support.facts import ListFact, facts_in
from farm.tools.support.history import TierEntry
from farm.tools.support.listing import SupportList, outside_chip
from farm.words import some

Render = Callable[[SupportList], str]
_STATUSES: tuple[Status, ...] = get_args(Status)
_FIX = "Check the address, and give the template that the list was made with (--template)."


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


class ListComparison(NamedTuple):
    differences: list[Difference]
    unread: list[str]
    """Entries that are published as verified, and name no chip that we know."""


def compare(text: str, source: str, listed: SupportList, render: Render | None) -> ListComparison:
    """Raises InputError where the text cannot be understood: that must not look like agreement."""
    tiers = tuple(next(iter(listed.chips.values())).tiers)
    names = {*listed.chips, *catalogue().chips, *map(chip_id, tiers)}
    names |= {chip.platform for chip in listed.chips.values() if chip.platform}
    names |= {chip.platform for chip in catalogue().chips.values()}
    in_order = facts_in(text, names)
    facts, chip_names = set(in_order), names - set(map(chip_id, tiers))
    mentioned = {name for fact in facts for name in fact.names}
    others = {chip: outside_chip(chip, tiers) for chip in catalogue().chips if chip in mentioned}
    listed = listed.model_copy(update={"chips": others | listed.chips})
    if render:
        claims, understood = _by_template(facts, listed, tiers, render, names)
    else:
        claims = list(_by_words(facts, tiers))
        understood = any(set(fact.keys) & set(_STATUSES) for fact in facts)
    nameless = [fact for fact in in_order if not fact.names & chip_names]
    unread = _verified_among(nameless, listed, tiers, render, names)
    if not (claims or understood or unread):
        raise InputError(f"{source} does not look like a support list", _FIX)

    def about(chip: str, names: Collection[str]) -> bool:
        by_id = any(name in listed.chips for name in names)
        return chip in names or (not by_id and listed.chips[chip].platform in names)

    claims = [claim for claim in claims if claim.names & chip_names]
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
    ordered = sorted(set(differences), key=lambda one: (not one.is_wrong, one.chip, one.tiers))
    return ListComparison(ordered, unread)


def _verified_among(
    facts: list[ListFact],
    listed: SupportList,
    tiers: tuple[str, ...],
    render: Render | None,
    names: set[str],
) -> list[str]:
    """The entries of those facts that would mean `verified` if they named a chip."""
    if not render:
        found = [fact for fact in facts if "verified" in _statuses_in(fact)]
        return list(dict.fromkeys(fact.entry for fact in found if fact.entry))
    verified, *others = (
        {(fact.keys, fact.value) for fact in _decided(listed, every, render, names) if fact.names}
        for every in (
            dict.fromkeys(tiers, status) for status in ("verified", "failing", "untested")
        )
    )
    forms = verified.difference(*others)

    def fits(fact: ListFact) -> bool:
        """The name may be beside the value, be the value, or be one of the keys."""
        keys = [fact.keys[:n] + fact.keys[n + 1 :] for n in range(len(fact.keys) + 1)]
        return any((each, fact.value) in forms for each in keys) or (
            bool(fact.value) and (fact.keys, "") in forms
        )

    return list(dict.fromkeys(fact.entry for fact in facts if fact.entry and fits(fact)))


def _lists(listed: SupportList, chip: str, render: Render | None, names: set[str]) -> bool:
    """Whether a list made today would name the chip. Some formats hold only one status."""
    own = {chip, listed.chips[chip].platform}
    return not render or any(fact.names & own for fact in facts_in(render(listed), names))


def _by_words(facts: set[ListFact], tiers: tuple[str, ...]) -> Iterator[_Claim]:
    for fact in facts:
        named = tuple(tier for tier in tiers if chip_id(tier) in fact.names)
        for status in _statuses_in(fact) if fact.names else ():
            yield _Claim(fact.names, named or tiers, frozenset([status]))


def _statuses_in(fact: ListFact) -> list[Status]:
    """With no template, the list must use our own words for the statuses."""
    if {"was", "reason", "reported", "other_reports"} & set(fact.keys):
        return []
    is_listed = fact.value in ("", "true") or ("[]" in fact.keys and not fact.names)
    words = fact.keys if is_listed and fact.value not in _STATUSES else (fact.value,)
    return [status for status in _STATUSES if status in words]


def _decided(
    listed: SupportList, statuses: dict[str, Status], render: Render, names: set[str]
) -> set[ListFact]:
    """Rendered twice with other dates and builds, so that only what the statuses decide is left."""
    first, second = (set(facts_in(render(_made_up(listed, statuses, n)), names)) for n in (1, 2))
    return first & second


def _by_template(
    facts: set[ListFact],
    listed: SupportList,
    tiers: tuple[str, ...],
    render: Render,
    names: set[str],
) -> tuple[list[_Claim], bool]:
    def rendered(status: Status, but: dict[str, Status]) -> set[ListFact]:
        return _decided(listed, dict.fromkeys(tiers, status) | but, render, names)

    meanings: dict[ListFact, set[Status]] = defaultdict(set)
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
    nobody = facts_in(render(_made_up(listed, dict.fromkeys(tiers, "untested"), 1)), names)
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
