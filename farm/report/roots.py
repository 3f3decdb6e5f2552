"""Sorts a run's findings by their root: one fault's findings together, and no others with them.

Findings of one cause are taken for one fault unless something tells them apart. Findings of two
causes are joined only if the table of causes says that one leads to the other, and the run agrees.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from farm.causes import CAUSES, Cause, cause_of
from farm.report.digest import start_of
from farm.results.summary import CellRecord, FindingRecord, Summary

_NUMBER = re.compile(r"(rc=-?\d+)|\b[0-9a-f]{8,}\b|\d[0-9a-fx.,]*")
"""Times, sizes and addresses vary within one fault. A result code does not."""
_LIBRARY = re.compile(r"\blib[\w.+-]{1,80}\.so\b")
_SIGNATURE_LINES = 3
_OWN_INSTALL = ("upgrade", "interruption", "fallback", "cold")
"""These checks change the install, so what they find says nothing about other cells."""


@dataclass(frozen=True, eq=False)
class Found:
    """One finding in one cell, and what it is about. An empty set means that it does not say."""

    cell: CellRecord
    finding: FindingRecord
    tiers: frozenset[str]
    chips: frozenset[str]
    files: frozenset[str]


@dataclass(eq=False)
class Root:
    """The findings that name a fault, and those that it led to."""

    found: list[Found]
    effects: list[Found] = field(default_factory=list)

    @property
    def state(self) -> str:
        return self.found[0].cell.state

    @property
    def cause(self) -> Cause:
        return cause_of(self.found[0].finding.cause, self.found[0].cell.outcome)

    @property
    def preflight(self) -> bool:
        return self.found[0].cell.chip is None

    @property
    def tiers(self) -> frozenset[str]:
        """Without those that a finding names only to compare them with the faulty tier."""
        named = {each.tiers for each in self.found if each.tiers}
        return _union(tiers for tiers in named if not any(other < tiers for other in named))

    @property
    def chips(self) -> frozenset[str]:
        return _union(each.chips for each in self.found)

    @property
    def files(self) -> frozenset[str]:
        return _union(each.files for each in self.found)


def findings_of(cell: CellRecord) -> list[FindingRecord]:
    """A cell that no test made, such as a missing shard's, has only a message."""
    return cell.findings or [FindingRecord(cause=cell.cause, message=cell.message, fix=cell.fix)]


def find_roots(summary: Summary) -> list[Root]:
    """Each cell that failed or was not tested is in a root. A preflight cell may be in several."""
    not_passed = [cell for cell in summary.cells if cell.outcome in ("failed", "not-tested")]
    found = [
        _about(cell, finding)
        for cell in not_passed
        for finding in (findings_of(cell)[:1] if cell.chip else findings_of(cell))
    ]
    run = _Run(summary, found)
    roots = [Root(group) for group in run.same_faults()]
    for other in [root for root in roots if not root.preflight or root.state == "not-tested"]:
        taken = run.deeper_roots(other, roots)
        for each, root in taken.items():
            root.effects.append(each)
        if len(taken) == len(other.found):
            taken[other.found[0]].effects += other.effects
            roots.remove(other)
        else:
            other.found = [each for each in other.found if each not in taken]
    return roots


def tiers_of(cell: CellRecord) -> list[str]:
    """Every tier that the cell used, or that its findings name."""
    used = [cell.tier, *(image.tier for image in cell.images)]
    used += [cell.timing.tier] if cell.timing else []
    named = _union(_about(cell, finding).tiers for finding in findings_of(cell))
    return sorted({*filter(None, used), *named})


def signature(finding: FindingRecord, tiers: Iterable[str]) -> str:
    """What findings of one fault share: their log lines or else their words, without figures."""
    text = "\n".join(finding.lines[:_SIGNATURE_LINES]) or finding.message.partition("\n")[0]
    for tier in tiers:
        text = text.replace(tier, "")
    return " ".join(_NUMBER.sub(lambda number: number[1] or "#", text).split())


def _about(cell: CellRecord, finding: FindingRecord) -> Found:
    tiers, chips = finding.tiers, finding.chips
    if cell.chip:
        of_images = [image.tier for image in cell.images if not image.passed]
        tiers, chips = [cell.tier] if cell.tier else tiers or of_images, [cell.chip]
    return Found(cell, finding, frozenset(tiers), frozenset(chips), frozenset(finding.files))


class _Run:
    def __init__(self, summary: Summary, found: list[Found]) -> None:
        self._summary, self._found, self._tiers = summary, found, summary.tiers
        self._passed: dict[str, set[str]] = defaultdict(set)
        """For each row, the chips that passed it after a fresh download."""
        for cell in summary.cells:
            if cell.outcome == "passed" and cell.chip and not cell.reused:
                self._passed[cell.row].add(cell.chip)

    def same_faults(self) -> list[list[Found]]:
        alike: dict[Hashable, list[Found]] = defaultdict(list)
        for each in self._found:
            cell = each.cell
            alike[cell.state, each.finding.cause, cell.chip is None, self._kind(each)].append(each)
        groups = []
        for found in alike.values():
            if found[0].cell.chip is None:
                groups += _by_subject(found)
            else:
                groups += self._by_start(found)
        return groups

    def deeper_roots(self, other: Root, roots: list[Root]) -> dict[Found, Root]:
        """Which of a root's findings are really effects of another, by chip and tier."""
        taken: dict[Found, Root] = {}
        parts = _grouped(other.found, [(each.chips, each.tiers) for each in other.found])
        for part in parts:
            able = [root for root in roots if root is not other and self._explains(root, part)]
            deepest = [a for a in able if not any(self._explains(b, a.found) for b in able)]
            # With two possible roots, the run does not show which one it is.
            if len(deepest) == 1:
                taken |= dict.fromkeys(part, deepest[0])
        for part in parts:
            # Cells with no tier go where all the chip's other cells went.
            rest = {taken.get(f) for f in other.found if f.tiers and f.chips == part[0].chips}
            if not part[0].tiers and len(rest) == 1 and (root := rest.pop()):
                taken = dict.fromkeys(part, root) | taken
        return taken

    def _explains(self, root: Root, part: list[Found]) -> bool:
        cell, cause = part[0].cell, part[0].finding.cause
        same = root.cause.name == cause
        if cell.state == "not-tested":
            return same and root.state == "failed" and cell.chip is None
        if root.state != cell.state or cell.chip is None:
            return False
        if not (cause in root.cause.leads_to or (same and root.preflight)):
            return False
        if self._began_apart(root.found, part):
            return False
        on_chip = (f for f in self._found if (f.finding.cause, f.cell.chip) == (cause, cell.chip))
        if same and root.files and _union(each.files for each in on_chip) - root.files:
            return False  # The phone lacks more than preflight explains.
        return all(self._reaches(root, each) for each in part)

    def _kind(self, found: Found) -> Hashable:
        """What tells apart two faults of a cause whose name says little."""
        cause = cause_of(found.finding.cause, found.cell.outcome)
        if not (cause.broad or cause.symptom) or cause.name not in CAUSES:
            return None  # The name is a diagnosis, ours or the user's.
        if "traceback" in found.cell.files and not cause.symptom:
            return found.cell.test.partition("[")[0]
        if damage := [image.cause for image in found.cell.images if image.cause]:
            return damage[0]
        # The first library is where a crash happened. Its callers may vary.
        library = _LIBRARY.search("\n".join(found.finding.lines))
        if cause.crash and library:
            return library[0]
        told = found.finding if cause.crash else found.finding.model_copy(update={"lines": []})
        return signature(told, self._tiers)

    def _by_start(self, found: list[Found]) -> list[list[Found]]:
        """A chip that still passed when another already failed was broken by a later change."""
        groups: list[list[Found]] = []
        for own in _grouped(found, [each.cell.chip for each in found]):
            fitting = next((group for group in groups if not self._began_apart(group, own)), None)
            groups.append(own) if fitting is None else fitting.extend(own)
        return groups

    def _began_apart(self, one: list[Found], other: list[Found]) -> bool:
        a, b = (start_of(self._summary, (each.cell for each in found)) for found in (one, other))
        if not a or not b:
            return False
        early, late = sorted((a, b), key=lambda since: since.first_bad.version_code)
        failing, good = early.first_bad.version_code, late.last_good
        return bool(good and failing <= good.version_code and failing < late.first_bad.version_code)

    def _reaches(self, root: Root, effect: Found) -> bool:
        """The effect is where the root is, and its test passed nowhere that the root is."""
        passed = self._passed[effect.cell.row]
        if not root.preflight:
            near = [each for each in root.found if _same_setting(each, effect)]
            chips = {each.cell.chip for each in near}
            return effect.cell.chip in chips and passed.isdisjoint(chips)
        if root.chips and not effect.chips & root.chips:
            return False
        if root.tiers and not (effect.tiers & root.tiers or effect.files & root.files):
            return False
        if root.files and effect.files and not root.tiers and not effect.files & root.files:
            return False
        return passed.isdisjoint(root.chips) if root.chips else not passed


def _same_setting(root: Found, effect: Found) -> bool:
    if root.cell.check in _OWN_INSTALL and root.cell.check != effect.cell.check:
        return False
    return not (root.tiers and effect.tiers) or bool(root.tiers & effect.tiers)


def _by_subject(found: list[Found]) -> list[list[Found]]:
    """Preflight's findings of one cause are one fault if they name the same file, or none."""
    groups: list[list[Found]] = []
    for each in found:
        near = [group for group in groups if any(_same_subject(each, other) for other in group)]
        groups = [group for group in groups if group not in near]
        groups.append([*(other for group in near for other in group), each])
    return groups


def _same_subject(a: Found, b: Found) -> bool:
    same_files = bool(a.files & b.files) if a.files and b.files else a.tiers == b.tiers
    return a.finding.cause == b.finding.cause and same_files


def _grouped(found: list[Found], keys: Iterable[Hashable]) -> list[list[Found]]:
    groups = defaultdict(list)
    for key, each in zip(keys, found, strict=True):
        groups[key].append(each)
    return list(groups.values())


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)
