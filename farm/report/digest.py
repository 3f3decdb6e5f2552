"""What every report says about a run, worked out once, in the reader's language."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from farm.causes import cause_of
from farm.errors import EXIT_FAILED
from farm.language import _, later, ngettext
from farm.project import find_project
from farm.report.text import names
from farm.results.ledger import MISSING_SHARD
from farm.results.pictures import acceptable
from farm.results.summary import CellRecord, Change, ImageRecord, Since, Summary

STATE_WORDS = {
    "failed": later("failed"),
    "not-tested": later("not tested"),
    "excused": later("excused"),
    "passed": later("passed"),
    "skipped": later("skipped"),
}
STATES = tuple(STATE_WORDS)
"""From the most to the least urgent."""
SYMBOLS = {"passed": "✓", "failed": "✕", "not-tested": "!", "excused": "~", "skipped": "-"}
STRENGTHS = {
    "exact": later("compared exactly with the chip's own golden"),
    "loose": later("compared loosely with a shared golden"),
    "alone": later("checked for known damage only"),
}
_VERDICTS = {
    "match": later("matches the golden"),
    "drift": later("the same picture, with small differences"),
    "different": later("another picture"),
    "broken": later("damaged"),
    "no-golden": later("no known damage"),
}


def place(cell: CellRecord) -> str:
    return cell.chip or _("preflight")


def row_name(cell: CellRecord) -> str:
    return cell.row or cell.test.partition("::")[2] or cell.test


def reason(cell: CellRecord) -> str:
    return f"{cell.message} (excused: {cell.excused})" if cell.state == "excused" else cell.message


def image_verdict(image: ImageRecord) -> str:
    words = _("suspected of damage") if image.suspicion else _(_VERDICTS.get(image.verdict, ""))
    return f"{words} ({image.cause})" if image.cause else words


def fix_text(cause: str, fix: str) -> str:
    """A fix that names files or figures has no translation, so the cause's own goes before it."""
    usual = cause_of(cause).fix
    if fix and _(fix) == fix and _(usual) != usual:
        return f"{_(usual)} {fix}"
    return _(fix or usual)


def shown_path(path: Path) -> str:
    """Relative where possible, so that a command printed in CI works in another checkout."""
    path, here = path.resolve(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def command_for(name: str, results: Path, matrix: Path | None) -> str:
    """A command of ours for these results. It names a matrix that is not the project's."""
    words, project = ["farm", *name.split(), shown_path(results)], find_project(Path.cwd())
    if matrix and (project is None or project.matrix.resolve() != matrix.resolve()):
        words += ["--matrix", shown_path(matrix)]
    return shlex.join(words)


def accept_command(summary: Summary, results: Path, name: str = "review") -> str:
    """Empty if the run has no picture that a person could accept."""
    if not acceptable(summary):
        return ""
    project = find_project(Path.cwd())
    start = project.root if project and not summary.root else Path()
    given = dict(option.partition("=")[::2] for option in summary.options).get("--matrix")
    return command_for(name, results, start / given if given else None)


def rerun_command(summary: Summary, cell: CellRecord) -> str:
    """Empty for a cell that is no test, such as a missing shard or a session's teardown."""
    if cell.check == "ledger" or cell.cause == MISSING_SHARD or ".py" not in cell.test:
        return ""
    test = cell.test.removesuffix(" (afterwards)")
    return shlex.join(["pytest", summary.root + test, *summary.options])


def rerun_note(summary: Summary) -> str:
    """Where a rerun command works, and what it needs that a checkout does not hold."""
    values = (option.partition("=")[2] for option in summary.options)
    outside = names(value for value in values if value.startswith(("/", "~", "../")))
    where = _("the folder where this run began") if summary.root else _("the project's folder")
    note = _("Run it in {folder}, with build {build}.")
    if outside:
        note += " " + _("On another machine, first copy {files}.")
    return note.format(folder=where, build=summary.build.label, files=outside)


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
    bad, good, is_new = start.first_bad, start.last_good, start.first_bad == summary.build
    if good is None:
        text = (
            _("First seen in this build.") if is_new else _("Failing since build {bad} or earlier.")
        )
    elif good == bad and model_changed(summary):
        text = _("Build {bad} passed this before the model changed.")
    elif good == bad:
        text = _("Build {bad} passed this before, so something else changed.")
    elif is_new:
        text = _("New in this build; last passed in build {good}.")
    else:
        text = _("Failing since build {bad}; last passed in build {good}.")
    if good and start.other_causes:
        text += " " + _("In between it failed with {causes}.")
    return text.format(bad=bad.label, good=good and good.label, causes=names(start.other_causes))


def model_changed(summary: Summary) -> bool:
    recorded = summary.trend and any(change.what == "model" for change in summary.trend.changes)
    return bool(recorded) or _lock_is_stale(summary)


def _lock_is_stale(summary: Summary) -> bool:
    """Then the model is new although its recorded hash is not."""
    return bool(summary.model) and any("stale-lock" in cell.causes for cell in summary.cells)


def common_suspect(summary: Summary) -> str:
    """What all chips share, and may have changed."""
    if summary.trend and summary.trend.green == summary.build:
        return (
            _("the model") if model_changed(summary) else _("the model, the goldens or the tests")
        )
    return _("the build or the model") if model_changed(summary) else _("the build")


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
    text = _("{count} {state}")
    said = [text.format(count=counts[s], state=_(STATE_WORDS[s])) for s in STATES if counts[s]]
    return names(said) or _("no cells")


def verdict(summary: Summary) -> str:
    """`passed`, `failed` or `not-tested`, as the exit code has it. `excused` if nothing passed."""
    if summary.exit_code == 0:
        return "passed" if summary.something_passed else "excused"
    return "failed" if summary.exit_code == EXIT_FAILED else "not-tested"


def headline(summary: Summary) -> str:
    code = summary.build.version_code
    text = {
        "passed": _("{subject} passed"),
        "failed": _("{subject} failed"),
        "not-tested": _("{subject} was not fully tested"),
        "excused": _("{subject} had only excused failures"),
    }[verdict(summary)]
    return text.format(subject=_("Build {build}").format(build=code) if code else _("The run"))


def notices(summary: Summary) -> list[str]:
    """What a reader must know before trusting the run."""
    said = []
    if summary.virtual or any(phone.virtual for phone in summary.phones):
        said.append(_("The phones were virtual: this run verifies no chip."))
    if summary.reused:
        said.append(_("The download was reused: this run verifies no chip."))
    elif kept := names(place(cell) for cell in summary.cells if cell.reused):
        said.append(
            _("The download was reused on {chips}: not verified by this run.").format(chips=kept)
        )
    images = {cell.state for cell in summary.cells if cell.check == "images"}
    if summary.exit_code == 0 and "excused" in images and "passed" not in images:
        said.append(_("No image passed: the run is green only because its failures are excused."))
    if summary.interrupted:
        said.append(_("The run was interrupted."))
    said += [_left_out(summary), summary.trend.problem if summary.trend else ""]
    return list(filter(None, said))


def _left_out(summary: Summary) -> str:
    planned = [*summary.unselected, *summary.other_shards]
    cells = count_cells(len({cell.test for cell in planned}))
    if any(cell.stand_in for cell in planned):
        return _("The selection left out at least {cells} of the profile.").format(cells=cells)
    return (
        _("The selection left out {cells} of the profile.").format(cells=cells) if planned else ""
    )


def count_cells(count: int) -> str:
    return ngettext("{count} cell", "{count} cells", count).format(count=count)


def comparisons(summary: Summary) -> str:
    """How strictly the images were judged. Empty for results that do not say."""
    counts = Counter[str](image.strength for cell in summary.cells for image in cell.images)
    text = _("{count} {how}")
    said = [text.format(count=counts[n], how=_(how)) for n, how in STRENGTHS.items() if counts[n]]
    return _("Images: {counts}.").format(counts="; ".join(said)) if said else ""


def image_remarks(summary: Summary) -> list[str]:
    """Changed pixels, and pins that were not used."""
    changed, loose = defaultdict(list), defaultdict(list)
    for change in summary.trend.pixels if summary.trend else ():
        changed[change.since.label].append(change.chip)
    for cell in summary.cells:
        for image in cell.images:
            if image.why_loose:
                loose[image.why_loose].append(place(cell))
    remarks = [
        ngettext(
            "Pixels changed since build {build} on {chips}: {count} image.",
            "Pixels changed since build {build} on {chips}: {count} images.",
            len(chips),
        ).format(build=build, chips=names(chips), count=len(chips))
        for build, chips in changed.items()
    ]
    text = _("Compared loosely on {chips}: {why}")
    return remarks + [text.format(chips=names(chips), why=_(why)) for why, chips in loose.items()]


def describe_change(change: Change) -> str:
    what = _(change.what)
    if change.chip:
        what = _("{what} on {chip}").format(what=what, chip=change.chip)
    return f"{what}: {change.before or _('none')} -> {change.after or _('none')}"


def changes(summary: Summary) -> list[str]:
    """What differs from the last green run. Empty if this run did not fail, or none was green."""
    trend = summary.trend
    if not trend or not trend.green or verdict(summary) != "failed":
        return []
    found = [describe_change(change) for change in trend.changes]
    if _lock_is_stale(summary):
        found.append(_("model: what is published is not what is locked"))
    failed = [cell for cell in summary.cells if cell.state == "failed"]
    if failed and all(cause_of(name).golden for cell in failed for name in cell.causes):
        return found  # A new request explains it, and that is not recorded.
    if not (found or summary.model):
        return [_("perhaps the model, which the farm records only with `model.lock`")]
    return found or [_("nothing that the farm records")]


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
