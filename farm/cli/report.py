"""`farm report`: render a run's reports again, or merge shards."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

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
) -> None:
    """Render one run's reports again, or merge shards. Exits 0, 1 or 75, as pytest does."""
    from farm.report import terminal
    from farm.report.history import History
    from farm.report.merge import merge
    from farm.report.store import read_summary
    from farm.report.write import write_reports

    if history and history.is_file():
        fix = "Name the folder that holds the history, which is the matrix's `state`."
        raise InputError(f"--history {history} is a file.", fix)
    if output is None and len(folders) == 1:
        summary = read_summary(folders[0])
        output = folders[0] if folders[0].is_dir() else folders[0].parent
    else:
        output = output or Path(RESULTS)
        summary = merge(folders, output)
    if history:
        summary = History(history).annotate(summary)
        if warning := History(history).record(summary):
            typer.echo(warning, err=True)
    write_reports(summary, output)
    width = shutil.get_terminal_size().columns
    typer.echo(terminal.render(summary, output, width, colour=sys.stdout.isatty()))
    raise typer.Exit(summary.exit_code)
