"""What every report says about a run, worked out once."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from farm.errors import EXIT_FAILED
from farm.report.text import plural
from farm.results.summary import CellRecord, Change, Since, Summary
from farm.words import some

STATES = ("failed", "not-tested", "excused", "passed", "skipped")
"""From the most to the least urgent."""
SYMBOLS = {"passed": "✓", "failed": "✕", "not-tested": "!", "excused": "~", "skipped": "-"}
STRENGTHS = {
    "exact": "compared exactly with the chip's own golden",
    "loose": "compared loosely with a shared golden",
    "alone": "checked for known damage only",
}


def place(cell: CellRecord) -> str:
    return cell.chip or "preflight"


def row_name(cell: CellRecord) -> str:
    return cell.row or cell.test.partition("::")[2] or cell.test


def reason(cell: CellRecord) -> str:
    return f"{cell.message} (excused: {cell.excused})" if cell.state == "excused" else cell.message


def rerun_command(summary: Summary, cell: CellRecord) -> str:
    """Empty for a cell that is no test, such as a missing shard or a session's teardown."""
    if cell.test.startswith(("shard::", "(")):
        return ""
    test = cell.test.removesuffix(" (afterwards)")
    return shlex.join(["pytest", summary.root + test, *summary.options])


def rerun_note(summary: Summary) -> str:
    """Where a rerun command works, and what it needs that a checkout does not hold."""
    values = (option.partition("=")[2] for option in summary.options)
    outside = some(value for value in values if value.startswith(("/", "~", "../")))
    where = "the folder where this run began" if summary.root else "the project's folder"
    needs = f" On another machine, first copy {outside}." * bool(outside)
    return f"Run it in {where}, with build {summary.build.label}.{needs}"


def cells_by_chip(summary: Summary) -> dict[str, list[CellRecord]]:
    """Each chip of the matrix with its cells, the most urgent first."""
    ranked = sorted(summary.cells, key=lambda cell: STATES.index(cell.state))
    chips = dict.fromkeys([*summary.chips, *filter(None, (cell.chip for cell in summary.cells))])
    return {chip: [cell for cell in ranked if cell.chip == chip] for chip in chips}


def start_of(summary: Summary, cells: Iterable[CellRecord]) -> Since | None:
    """The first build in which any of the cells failed, and the closest pass before it."""

    def order(each: Since) -> tuple[int, int]:
        return each.first_bad.version_code, -each.last_good.version_code if each.last_good else 1

    known = summary.trend.since if summary.trend else {}
    return min((known[cell.test] for cell in cells if cell.test in known), key=order, default=None)


def since(summary: Summary, cells: Sequence[CellRecord]) -> str:
    if not (start := start_of(summary, cells)):
        return ""
    bad, good = start.first_bad, start.last_good
    if good is None:
        if bad == summary.build:
            return "First seen in this build."
        return f"Failing since build {bad.label} or earlier."
    if good == bad:
        return f"Build {bad.label} passed this before, so something else changed."
    when = "New in this build" if bad == summary.build else f"Failing since build {bad.label}"
    between = f" In between it failed with {some(start.other_causes)}." * bool(start.other_causes)
    return f"{when}; last passed in build {good.label}.{between}"


def grid(summary: Summary) -> tuple[list[str], dict[str, dict[str, CellRecord]]]:
    """The chips that have cells, in the matrix's order, and each row's cell on each."""
    rows: dict[str, dict[str, CellRecord]] = defaultdict(dict)
    for cell in summary.cells:
        if cell.chip:
            name = row_name(cell)
            # Two files may hold tests of one name, and neither may hide the other.
            rows[cell.test if cell.chip in rows[name] else name][cell.chip] = cell
    used = dict.fromkeys(cell.chip for cell in summary.cells if cell.chip)
    return [chip for chip in {**summary.chips, **used} if chip in used], dict(rows)


def tally(cells: Sequence[CellRecord]) -> str:
    counts = Counter(cell.state for cell in cells)
    said = [f"{counts[state]} {state.replace('-', ' ')}" for state in STATES if counts[state]]
    return ", ".join(said) or "no cells"


def verdict(summary: Summary) -> str:
    """`passed`, `failed` or `not-tested`, as the exit code has it."""
    return {0: "passed", EXIT_FAILED: "failed"}.get(summary.exit_code, "not-tested")


def headline(summary: Summary) -> str:
    words = {"passed": "passed", "failed": "failed", "not-tested": "was not fully tested"}
    subject = f"Build {summary.build.version_code}" if summary.build.version_code else "The run"
    return f"{subject} {words[verdict(summary)]}"


def notices(summary: Summary) -> list[str]:
    """What a reader must know before trusting the run."""
    said = []
    if summary.virtual or any(phone.virtual for phone in summary.phones):
        said.append("The phones were virtual: this run verifies no chip.")
    if summary.reused:
        said.append("The download was reused: this run verifies no chip.")
    elif kept := some(place(cell) for cell in summary.cells if cell.reused):
        said.append(f"The download was reused on {kept}: not verified by this run.")
    images = {cell.state for cell in summary.cells if cell.check == "images"}
    if verdict(summary) == "passed" and "excused" in images and "passed" not in images:
        said.append("No image passed: the run is green only because its failures are excused.")
    if summary.interrupted:
        said.append("The run was interrupted.")
    if left_out := {cell.test for cell in (*summary.unselected, *summary.other_shards)}:
        # A name in brackets stands for a whole check, whose file was never collected.
        about = "at least " * any(test.startswith("(") for test in left_out)
        count = plural(len(left_out), "cell")
        said.append(f"The selection left out {about}{count} of the profile.")
    if summary.trend and summary.trend.problem:
        said.append(summary.trend.problem)
    return said


def comparisons(summary: Summary) -> str:
    """How strictly the images were judged. Empty for results that do not say."""
    counts = Counter[str](image.strength for cell in summary.cells for image in cell.images)
    said = [f"{counts[name]} {words}" for name, words in STRENGTHS.items() if counts[name]]
    return f"Images: {'; '.join(said)}." if said else ""


def image_remarks(summary: Summary) -> list[tuple[str, str]]:
    """Changed pixels and unused pins, each with a command if one helps."""
    changed, loose = defaultdict(list), defaultdict(list)
    for change in summary.trend.pixels if summary.trend else ():
        changed[change.since.label].append(change.chip)
    for cell in summary.cells:
        for image in cell.images:
            if image.why_loose:
                loose[image.why_loose].append((place(cell), image.pin_command))
    remarks = [
        (f"Pixels changed since build {build} on {some(chips)}: {plural(len(chips), 'image')}.", "")
        for build, chips in changed.items()
    ]
    for why, images in loose.items():
        chips, commands = zip(*images, strict=True)
        for command in dict.fromkeys(filter(None, commands)) or [""]:
            own = [chip for chip, its in images if its == command] if command else chips
            remarks.append((f"Compared loosely on {some(own)}: {why}", command))
    return remarks


def describe_change(change: Change) -> str:
    where = f" on {change.chip}" if change.chip else ""
    return f"{change.what}{where}: {change.before or 'none'} -> {change.after or 'none'}"


def changes(summary: Summary) -> list[str]:
    """What differs from the last green run. Empty if this run did not fail, or none was green."""
    trend = summary.trend
    if not trend or not trend.green or verdict(summary) != "failed":
        return []
    return [describe_change(change) for change in trend.changes] or [
        "nothing that the farm records"
    ]


def environment(summary: Summary) -> dict[str, str]:
    """What was tested, and on what."""
    facts = {
        "package": summary.build.package,
        "version_code": str(summary.build.version_code),
        "version_name": summary.build.version_name,
        "apk_sha256": summary.build.sha256,
        "model": summary.model,
        "compiled_caches": summary.caches,
        "profile": summary.profile,
        "phones": "virtual" if summary.virtual else "real",
        "download": "reused" if summary.reused or any(c.reused for c in summary.cells) else "fresh",
    }
    for phone in summary.phones:
        about = [phone.model, phone.android and f"Android {phone.android}", phone.firmware]
        facts[f"phone.{phone.id}"] = ", ".join(filter(None, about))
    return {name: value for name, value in facts.items() if value}
