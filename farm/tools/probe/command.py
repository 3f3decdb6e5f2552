"""`farm probe`: which op of a graph does not compile."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import EXIT_FAILED, InputError

if TYPE_CHECKING:
    from farm.matrix.model import Tier
    from farm.matrix.schema import Matrix
    from farm.tools.probe.on_phone import Prober
    from farm.tools.probe.search import Conclusion
    from farm.tools.probe.trials import ProbeTrial, TrialLog, Window


def probe(
    chip: Annotated[str, typer.Option(metavar="ID", help="The chip on which a graph fails.")],
    graph: Annotated[str | None, typer.Option(metavar="NAME", help="Only this graph.")] = None,
    tier: Annotated[str | None, typer.Option(help="By default, the first.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the last probe's trials and download.")
    ] = False,
    reuse: Annotated[bool, typer.Option("--reuse", help="Keep the phone's download.")] = False,
    apk: Annotated[
        list[Path] | None, typer.Option(help="Another build; repeat for splits.")
    ] = None,
    matrix: Annotated[Path | None, typer.Option(help="By default, the project's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the op that does not compile, or show that no op is to blame (exit code 1)."""
    from farm.goldens.store import slug
    from farm.lab import Lab
    from farm.matrix.load import find_matrix
    from farm.run.build_under_test import read_subject
    from farm.run.one_phone import chip_of, one_phone
    from farm.storage import check_writable, writing
    from farm.tools.probe.on_phone import Prober
    from farm.tools.probe.trials import STATE_FIX, TrialLog

    settings = find_matrix(matrix)
    chip, chosen = chip_of(settings, chip), tier_of(settings, tier)
    subject = read_subject(settings, apk or [], [])
    folder = settings.state / "probe"
    with writing(folder, STATE_FIX):
        check_writable(folder)
    with (
        Lab(settings, chips=[chip]) as lab,
        one_phone(lab, subject, chip, show_status, reuse=reuse or resume) as solo,
    ):
        tried = {
            "build": subject.build.sha256,
            "test APK": subject.helper.sha256 if subject.helper else "",
            "model": subject.model,
            "firmware": solo.unit.identity.fingerprint,
            "command": " ".join(settings.probe.command),
        }
        name = slug(f"{chip} {chosen.name} {graph or ''}")
        journal = TrialLog(folder / f"{name}.json", tried, resume)
        found = _search(Prober(solo, chosen), journal, graph, partial(typer.echo, err=as_json))
    if as_json:
        window = found.window and found.window.model_dump()
        trials = [trial.model_dump() for trial in journal.trials]
        answer = {"blame": found.blame, "cause": found.cause or None, "window": window}
        typer.echo(json.dumps({"format": 1, **answer, "message": found.message, "trials": trials}))
    else:
        typer.echo(f"{found.cause}: {found.message}" if found.cause else found.message)
    if found.blame != "none":
        raise typer.Exit(EXIT_FAILED)


def tier_of(matrix: Matrix, name: str | None) -> Tier:
    from farm.matrix.section import suggest

    tiers = matrix.model.tiers
    if name is not None and name not in tiers:
        raise InputError(f"The matrix has no tier {name!r}.", suggest(name, tiers))
    return tiers[name or next(iter(tiers))]


def show_status(text: str) -> None:
    """One line that the next overwrites, on a terminal only."""
    if sys.stderr.isatty():
        print(f"\x1b[K{text[:78]}", end="\r", file=sys.stderr, flush=True)


def _search(
    prober: Prober, journal: TrialLog, graph: str | None, say: Callable[[str], None]
) -> Conclusion:
    from farm.tools.probe.search import expected_trials, search

    def run(window: Window | None) -> ProbeTrial:
        work = partial(prober.compile, window) if window else prober.load
        trial, saved = journal.answer(window, work)
        result = "passed" if trial.passed else f"FAILED ({trial.cause or trial.said})"
        memory = f"{trial.free_mb:,} MB free, lowest {trial.lowest_mb:,}"
        what = str(window or "a cold load of every graph")
        show_status("")
        line = f"{len(journal.trials):3}  {what:<30}{result:<24}{memory}"
        say(f"{line}  (saved)" if saved else line)
        return trial

    ops = prober.count_ops(graph)
    say(f"Expect up to {expected_trials(ops)} trials to find one bad op, each in a new process.")
    found = search(ops, run, None if graph else partial(run, None))
    if found.blame == "none" and journal.trials[-1].cause == "not-cold":
        message = (
            "Each probed graph compiles alone. The app cannot clear its cache to try them all."
        )
        return replace(found, message=message)
    return found
