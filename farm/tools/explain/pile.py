"""Many reports, grouped by chip, firmware, build and cause."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from farm.errors import InputError
from farm.tools.explain.files import Text, Unread, texts_in
from farm.tools.explain.json_report import split_reports
from farm.tools.explain.user_report import UserReport, printable, read_report

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix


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
class Pile:
    reports: tuple[UserReport, ...]
    """Each report once, however often it was sent."""
    repeats: int
    unread: tuple[Unread, ...]

    @property
    def groups(self) -> list[Group]:
        """The largest first, and those with a cause before the others."""
        by_key: dict[tuple[str, str, str, str, str], list[UserReport]] = {}
        for each in self.reports:
            cause = next(iter(each.causes), "")
            key = (each.chip_name, each.firmware, each.build, cause, each.outcome)
            by_key.setdefault(key, []).append(each)
        groups = [Group(*key, tuple(reports)) for key, reports in sorted(by_key.items())]
        return sorted(groups, key=lambda group: (not group.cause, -group.count))


def read_each(
    paths: Iterable[Path], matrix: Matrix | None, package: str, *, every_file: bool = False
) -> Iterator[UserReport | Unread]:
    """One bad file spoils nothing else."""
    for path in paths:
        for text in chain.from_iterable(map(_reports_in, texts_in(path, every_file=every_file))):
            try:
                read = text if isinstance(text, Unread) else read_report(text, matrix, package)
            except InputError as error:
                read = Unread(getattr(text, "name", ""), error.message, error.fix)
            if isinstance(read, Unread):
                read = Unread(printable(read.file, 1000), printable(read.why, 400), read.fix)
            yield read


def _reports_in(text: Text | Unread) -> Sequence[Text | Unread]:
    """A server that collects the JSON reports may keep them in one file."""
    if isinstance(text, Unread):
        return [text]
    try:
        first = next(text.blocks, "")
        blocks = chain([first], text.blocks)
        if first.count('"farm_report"') < 2 or not first.lstrip().startswith(("[", "{")):
            return [Text(text.name, blocks)]
        parts = split_reports("".join(blocks))
    except InputError as error:
        return [Unread(text.name, error.message, error.fix)]
    return [Text(f"{text.name}#{n}", iter([part])) for n, part in enumerate(parts, 1)]


def read_pile(paths: Sequence[Path], matrix: Matrix | None = None, package: str = "") -> Pile:
    """Paths are files, folders or zips. One that does not exist is an error."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: No such file or folder", "Give the path of the reports.")
    reports: dict[str, UserReport] = {}
    unread, repeats = [], 0
    for read in read_each(paths, matrix, package, every_file=True):
        if isinstance(read, Unread):
            unread.append(read)
        elif read.says_nothing:
            why = "it gives no chip, build, log line or known error"
            unread.append(Unread(read.file, why, "Read it yourself."))
        else:
            repeats += read.digest in reports
            reports.setdefault(read.digest, read)
    return Pile(tuple(reports.values()), repeats, tuple(unread))
