"""One statement for each fault: what broke, where and where not, since when, proof and fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from farm.language import _
from farm.report import digest
from farm.report.roots import Root, find_roots, findings_of, signature
from farm.report.spread import Spread, spread
from farm.report.text import names
from farm.results.summary import CellRecord, FindingRecord, Summary

_Pairs = list[tuple[CellRecord, FindingRecord]]


@dataclass(frozen=True)
class FindingText:
    """One finding's words, and the cells that had it."""

    finding: FindingRecord
    cells: tuple[CellRecord, ...]
    places: str
    """Where the words were exactly these."""
    similar: int
    """How many other cells had nearly the same words."""

    @property
    def text(self) -> str:
        more = _("[similar in {cells} more]").format(cells=digest.count_cells(self.similar))
        return f"{self.finding.message} {more}" if self.similar else self.finding.message

    @property
    def counted(self) -> str:
        if not self.finding.message:
            text = _("{cause} in {cells}.")
        elif self.similar:
            text = _("{cause} in {cells}, such as: {message}")
        else:
            text = _("{cause} in {cells}: {message}")
        cells = digest.count_cells(len(self.cells))
        return text.format(cause=self.finding.cause, cells=cells, message=self.finding.message)


@dataclass(frozen=True)
class Fault:
    state: str
    cause: str
    meaning: str
    cells: tuple[CellRecord, ...]
    """Those that name the root come first."""
    proof: tuple[FindingText, ...]
    effects: tuple[FindingText, ...]
    """One for each other cause that the root led to."""
    also: tuple[FindingText, ...]
    """One for each further cause in the same cells that has no statement of its own."""
    tensor: str
    """The first wrong tensor, if a trace found one."""
    where: str
    where_not: str
    since: str
    fix: str
    excused: str
    rerun: str

    @property
    def extent(self) -> str:
        """Such as `14 cells on 9500, 9400 and in preflight`."""
        chips = names((cell.chip for cell in self.cells if cell.chip), 64)
        if all(cell.chip for cell in self.cells):
            text = _("{cells} on {chips}")
        else:
            text = _("{cells} on {chips} and in preflight") if chips else _("{cells} in preflight")
        return text.format(cells=digest.count_cells(len(self.cells)), chips=chips)

    @property
    def lines(self) -> list[str]:
        """The log lines that decided it, without those that the proof quotes."""
        finding = next((m.finding for m in self.proof if m.finding.lines), self.proof[0].finding)
        said = " ".join(finding.message.split())
        return [n for n in finding.lines if " ".join(n.split(": ", 1)[-1].split()) not in said]

    @property
    def story(self) -> list[tuple[str, str, bool]]:
        """What follows the proof in every report: a label, a text, and if it quotes the app."""
        parts = [
            (_("Tensor"), self.tensor, True),
            *((_("Led to"), each.counted, True) for each in self.effects),
            (_("Where"), self.where, False),
            (_("Elsewhere"), self.where_not, False),
            (_("Since"), self.since, False),
            *((_("Also found"), each.counted, True) for each in self.also),
            (_("Excused"), self.excused, False),
        ]
        return [part for part in parts if part[1]]


def faults(summary: Summary) -> list[Fault]:
    """By urgency, then the largest first. A golden that is only missing comes after real faults."""
    found = [(root, _statement(summary, root)) for root in find_roots(summary)]
    found.sort(key=lambda f: (digest.STATES.index(f[0].state), f[0].cause.golden, -len(f[1].cells)))
    return [fault for _root, fault in found]


def _statement(summary: Summary, root: Root) -> Fault:
    cause, everything = root.cause, [*root.found, *root.effects]
    cells = list({each.cell.test: each.cell for each in everything}.values())
    own = [(each.cell, each.finding) for each in everything if each.finding.cause == cause.name]
    led, also = _other_findings(summary, root, cells)
    judged = [cell for cell in cells if cell.outcome == "failed"]
    compared = Spread("undecided", "", "")
    if judged and not cause.golden:
        compared = spread(judged, summary.cells, digest.common_suspect(summary))
    tensor = _first_wrong_tensor(cells)
    first = root.found[0]
    return Fault(
        state=root.state,
        cause=cause.name,
        meaning=_(cause.meaning),
        cells=tuple(cells),
        proof=_messages(own, lambda finding: signature(finding, summary.tiers)),
        effects=_messages((cell, _without(finding, tensor)) for cell, finding in led),
        also=_messages(also),
        tensor="" if any(tensor in finding.message for _cell, finding in own) else tensor,
        where=compared.where,
        where_not=compared.where_not,
        since="" if cause.name == "no-golden" else digest.since(summary, cells),
        fix=digest.fix_text(cause.name, _own_fix(own) or first.cell.fix or cause.fix),
        excused=names(filter(None, (cell.excused for cell in cells)), 3),
        rerun=digest.rerun_command(summary, first.cell) if judged else "",
    )


def _other_findings(summary: Summary, root: Root, cells: list[CellRecord]) -> tuple[_Pairs, _Pairs]:
    """Those that the root led to, and those of its cells that no other statement tells."""
    cause = root.cause
    led = [(each.cell, each.finding) for each in root.effects if each.finding.cause != cause.name]
    further = [(cell, f) for cell in cells if cell.chip for f in findings_of(cell)[1:]]
    led += [pair for pair in further if pair[1].cause in cause.leads_to]
    told = {(cell.cause, cell.chip) for cell in summary.cells if cell.outcome == "failed"}
    joined = (cause.name, *cause.leads_to)
    return led, [
        (c, f) for c, f in further if f.cause not in joined and (f.cause, c.chip) not in told
    ]


def _first_wrong_tensor(cells: list[CellRecord]) -> str:
    return next((t.first.message for cell in cells for t in cell.traces if t.first), "")


def _own_fix(pairs: _Pairs) -> str:
    return next(filter(None, (finding.fix for _cell, finding in pairs)), "")


def _without(finding: FindingRecord, words: str) -> FindingRecord:
    return finding.model_copy(update={"message": finding.message.replace(words, "").strip()})


def _messages(
    pairs: Iterable[tuple[CellRecord, FindingRecord]],
    same: Callable[[FindingRecord], str] = lambda finding: finding.cause,
) -> tuple[FindingText, ...]:
    groups = defaultdict(list)
    for cell, finding in pairs:
        groups[same(finding)].append((cell, finding))
    return tuple(map(_message, groups.values()))


def _message(pairs: _Pairs) -> FindingText:
    first, cells = pairs[0][1], {cell.test: cell for cell, _finding in pairs}
    exact = {cell.test: digest.place(cell) for cell, f in pairs if f.message == first.message}
    return FindingText(first, tuple(cells.values()), names(exact.values()), len(cells) - len(exact))
