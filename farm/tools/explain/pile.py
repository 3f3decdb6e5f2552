"""Many reports, grouped by chip, firmware, build and cause."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from farm.errors import InputError
from farm.tools.explain.files import Text, Unread, texts_in
from farm.tools.explain.free_text import names_a_chip
from farm.tools.explain.json_report import split_reports
from farm.tools.explain.user_report import UserReport, one_line, read_report

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix

_TABLE_BYTES = 8192
_FILE_ROW = re.compile(r"^[^:：]{0,80}?\w\.(?:txt|log|logcat|zip|gz|json|md)(?![\w.:])")
_COLUMNS = re.compile(r"(?:\S\t|\S ?\||[^,\s],(?! )).*(?:\t|\||,(?! ))")


@dataclass(frozen=True)
class Group:
    """`cause` is the root cause, and is empty if the reports have none."""

    chip: str
    firmware: str
    build: str
    cause: str
    outcome: str
    reports: tuple[UserReport, ...]

    @property
    def count(self) -> int:
        return len(self.reports)

    @property
    def example(self) -> UserReport:
        return self.reports[0]


@dataclass(frozen=True)
class CauseTotal:
    groups: tuple[Group, ...]
    """Those with one cause, or with none and one outcome. The largest is first."""

    @property
    def count(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def reported(self) -> int:
        """How many of the reports have only a person's word for the cause."""
        return sum(g.cause in report.reported for g in self.groups for report in g.reports)


@dataclass(frozen=True)
class Pile:
    reports: tuple[UserReport, ...]
    """Each report once, however often it was sent."""
    repeats: int
    unread: tuple[Unread, ...]

    @property
    def causes(self) -> list[CauseTotal]:
        """The largest first, and those with a cause before the others."""
        by_key: dict[tuple[str, str, str, str, str], list[UserReport]] = {}
        for each in self.reports:
            cause = next(iter(each.causes), "")
            key = (each.chip_name, each.firmware, each.build, cause, each.outcome)
            by_key.setdefault(key, []).append(each)
        groups = [Group(*key, tuple(reports)) for key, reports in sorted(by_key.items())]
        by_cause: dict[tuple[str, str], list[Group]] = {}
        for group in sorted(groups, key=lambda group: -group.count):
            by_cause.setdefault((group.cause, group.outcome), []).append(group)
        totals = (CauseTotal(tuple(same)) for same in by_cause.values())
        return sorted(totals, key=lambda total: (not total.groups[0].cause, -total.count))

    @property
    def groups(self) -> list[Group]:
        return [group for total in self.causes for group in total.groups]


def read_each(
    paths: Iterable[Path], matrix: Matrix | None, package: str, *, in_pile: bool = False
) -> Iterator[UserReport | Unread]:
    """One bad file spoils nothing else."""
    for path in paths:
        for text in (
            r for t in texts_in(path, every_file=in_pile) for r in _reports_in(t, in_pile)
        ):
            try:
                read = text if isinstance(text, Unread) else read_report(text, matrix, package)
            except InputError as error:
                read = Unread(getattr(text, "name", ""), error.message, error.fix)
            if isinstance(read, Unread):
                read = Unread(one_line(read.file, 1000), one_line(read.why, 400), read.fix)
            yield read


def _reports_in(text: Text | Unread, in_pile: bool) -> Sequence[Text | Unread]:
    """A server that collects the JSON reports may keep them in one file."""
    if isinstance(text, Unread):
        return [text]
    try:
        first = next(text.blocks, "")
        blocks = chain([first], text.blocks)
        if in_pile and _is_table(text.name, first):
            why = "it is a table or an index, and not one report"
            return [Unread(text.name, why, "Save each report as a file of its own.")]
        if first.count('"farm_report"') < 2 or not first.lstrip().startswith(("[", "{")):
            return [Text(text.name, blocks)]
        parts = split_reports("".join(blocks))
    except InputError as error:
        return [Unread(text.name, error.message, error.fix)]
    return [Text(f"{text.name}#{n}", iter([part])) for n, part in enumerate(parts, 1)]


def _is_table(name: str, start: str) -> bool:
    """Whether its rows are about different reports. A self-check's table is about one phone."""
    rows = [row for row in start[:_TABLE_BYTES].split("\n") if re.search(r"\w", row)]
    files = [row for row in rows if _FILE_ROW.search(row)]
    if len(files) >= max(2, len(rows) / 3):
        return True
    columns = [row for row in rows if _COLUMNS.search(row)]
    if name.lower().endswith((".csv", ".tsv")) and len(columns) > 2:
        return True
    listed = (row for row in rows if row in columns or re.match(r"\s*(?:[-*|]|\d+[.、)])", row))
    return sum(map(names_a_chip, listed)) >= max(3, len(rows) / 3)


def read_pile(paths: Sequence[Path], matrix: Matrix | None = None, package: str = "") -> Pile:
    """Paths are files, folders or zips. One that does not exist is an error."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: No such file or folder", "Give the path of the reports.")
    reports: dict[str, UserReport] = {}
    unread, repeats = [], 0
    for read in read_each(paths, matrix, package, in_pile=True):
        if isinstance(read, Unread):
            unread.append(read)
        elif read.says_nothing:
            why = "it gives no chip, build, log line or known error"
            unread.append(Unread(read.file, why, "Read it yourself."))
        else:
            repeats += read.digest in reports
            reports.setdefault(read.digest, read)
    return Pile(tuple(reports.values()), repeats, tuple(unread))
