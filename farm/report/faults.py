"""One statement for each fault: what broke, where and where not, since when, proof and fix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from farm.causes import cause_of
from farm.report import digest
from farm.report.roots import Root, find_roots, findings_of, fixed_part, without_symptom
from farm.report.spread import spread
from farm.report.text import plural
from farm.results.summary import CellRecord, FindingRecord, Summary
from farm.words import some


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
        more = f" [similar in {plural(self.similar, 'more cell')}]" * bool(self.similar)
        return self.finding.message + more

    @property
    def counted(self) -> str:
        example = ", such as" * bool(self.similar)
        said = f"{example}: {self.finding.message}" if self.finding.message else "."
        return f"{self.finding.cause} in {plural(len(self.cells), 'cell')}{said}"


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
        chips = some((cell.chip for cell in self.cells if cell.chip), 64)
        places = [f"on {chips}"] * bool(chips)
        places += ["in preflight"] * any(cell.chip is None for cell in self.cells)
        return f"{plural(len(self.cells), 'cell')} {' and '.join(places)}"

    @property
    def lines(self) -> list[str]:
        """The log lines that decided it, without those that the proof quotes."""
        finding = next((m.finding for m in self.proof if m.finding.lines), self.proof[0].finding)
        said = " ".join(finding.message.split())
        return [n for n in finding.lines if " ".join(n.split(": ", 1)[-1].split()) not in said]

    @property
    def story(self) -> list[tuple[str, str]]:
        """What every report says after the proof, with the same labels."""
        parts = [
            ("Tensor", self.tensor),
            *(("Led to", each.counted) for each in self.effects),
            ("Where", self.where),
            ("Elsewhere", self.where_not),
            ("Since", self.since),
            *(("Also found", each.counted) for each in self.also),
            ("Excused", self.excused),
        ]
        return [(label, text) for label, text in parts if text]


def faults(summary: Summary) -> list[Fault]:
    """By urgency, then the largest first. A golden that is only missing comes after real faults."""
    found = [(root, _statement(summary, root)) for root in find_roots(summary)]
    found.sort(key=lambda f: (digest.STATES.index(f[0].state), f[0].cause.golden, -len(f[1].cells)))
    return [fault for _, fault in found]


def _statement(summary: Summary, root: Root) -> Fault:
    cause, everything = root.cause, [*root.found, *root.effects]
    cells = list({each.cell.test: each.cell for each in everything}.values())
    own = [(each.cell, each.finding) for each in everything if each.finding.cause == cause.name]
    led = [(each.cell, each.finding) for each in everything if each.finding.cause != cause.name]
    further = [(cell, f) for cell in cells if cell.chip for f in findings_of(cell)[1:]]
    further += [  # Older results name their further causes, and no more.
        (cell, FindingRecord(cause=name, message=cause_of(name).meaning))
        for cell in cells
        if not cell.findings
        for name in cell.causes[1:]
    ]
    led += [pair for pair in further if pair[1].cause in cause.leads_to]
    told = {(cell.cause, cell.chip) for cell in summary.cells if cell.outcome == "failed"}
    joined = (cause.name, *cause.leads_to)
    also = [(c, f) for c, f in further if f.cause not in joined and (f.cause, c.chip) not in told]
    judged = [cell for cell in cells if cell.outcome == "failed"]
    compared = spread(judged, summary.cells) if judged and not cause.golden else None
    tensor = next((t.first.message for cell in cells for t in cell.traces if t.first), "")
    led = [(cell, _without(finding, tensor)) for cell, finding in led]
    first = root.found[0]
    return Fault(
        state=root.state,
        cause=cause.name,
        meaning=cause.meaning,
        cells=tuple(cells),
        proof=_messages(own, lambda f: fixed_part(without_symptom(f.message), summary.tiers)),
        effects=_messages(led),
        also=_messages(also),
        tensor="" if any(tensor in finding.message for _, finding in own) else tensor,
        where=compared.where if compared else "",
        where_not=compared.where_not if compared else "",
        since=digest.since(summary, cells),
        fix=next(filter(None, (f.fix for _, f in own)), "") or first.cell.fix or cause.fix,
        excused=some((cell.excused for cell in cells if cell.excused), 3, "; "),
        rerun=digest.rerun_command(summary, first.cell) if judged else "",
    )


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


def _message(pairs: list[tuple[CellRecord, FindingRecord]]) -> FindingText:
    first, cells = pairs[0][1], {cell.test: cell for cell, _ in pairs}
    exact = {cell.test: digest.place(cell) for cell, f in pairs if f.message == first.message}
    return FindingText(first, tuple(cells.values()), some(exact.values()), len(cells) - len(exact))
