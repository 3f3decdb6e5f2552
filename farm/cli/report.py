"""`farm report`: render a run's reports again, or merge shards."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from farm import language
from farm.errors import InputError
from farm.project import RESULTS


def report(
    folders: Annotated[list[Path], typer.Argument(help="A results folder, or one for each shard.")],
    output: Annotated[
        Path | None,
        typer.Option(help="Merge into this folder. With several shards, farm-results by default."),
    ] = None,
    history: Annotated[
        Path | None, typer.Option(help="Record the run in this state folder's history.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print every row, fault and message.")
    ] = False,
) -> None:
    """Render one run's reports again, or merge shards. Exits 0, 1 or 75, as pytest does."""
    from farm.history.store import History
    from farm.report import terminal
    from farm.report.write import write_reports
    from farm.results.folder import claim
    from farm.results.merge import merge
    from farm.results.store import read_summary

    if history and history.is_file():
        fix = "Name the folder that holds the history, which is the matrix's `state`."
        raise InputError(f"--history {history} is a file.", fix)
    in_place = output is None and len(folders) == 1
    if in_place:
        output = folders[0] if folders[0].is_dir() else folders[0].parent
        if not folders[0].exists():
            read_summary(folders[0])  # Refuses it, before the claim makes a folder of that name.
    with claim(output or Path(RESULTS)) as output:
        summary = read_summary(folders[0]) if in_place else merge(folders, output)
        language.use(summary.language)
        if history:
            summary = History(history).annotate(summary)
            if warning := History(history).record(summary):
                typer.echo(warning, err=True)
        write_reports(summary, output)
    width = shutil.get_terminal_size().columns
    typer.echo(terminal.render(summary, output, width, sys.stdout.isatty(), verbose))
    raise typer.Exit(summary.exit_code)
