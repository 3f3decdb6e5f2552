"""`farm bisect`: the first build on which a cell fails."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.report.text import legal

if TYPE_CHECKING:
    from farm.android.apk import Build
    from farm.results.summary import CellRecord


def bisect(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A folder with one APK for each build.")],
    test: Annotated[str, typer.Argument(help="The node id of one cell.")],
    results: Annotated[Path, typer.Option(help="Gets a results folder for each build run.")] = Path(
        "farm-results/bisect"
    ),
) -> None:
    """Find the first build on which one cell fails. Further arguments go to pytest."""
    from farm.tools.bisect import search

    builds = search.read_series(folder)
    runner = search.CellRunner(test, context.args, results, builds[-1])
    most = 2 + (len(builds) - 2).bit_length()
    typer.echo(f"{len(builds)} builds, at most {most} runs of {runner.test}")

    def run(build: Build) -> CellRecord:
        typer.echo(f"  build {build.version_code}: ", nl=False)
        cell = runner(build)
        typer.echo(legal(f"{cell.outcome} ({cell.cause})" if cell.causes else cell.outcome))
        return cell

    found = search.bisect(builds, run)
    lines = [
        f"First bad build: {found.bad.version_code} ({found.bad.paths[0]})",
        f"Last good build: {found.good.version_code} ({found.good.paths[0]})",
        f"{found.cell.cause}: {found.cell.message}",
        *found.notes,
        f"Report: {runner.folder(found.bad) / 'report.html'}",
    ]
    typer.echo(legal("\n".join(lines)))
