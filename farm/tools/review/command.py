"""`farm review`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli.golden import page_writers
from farm.cli.options import MatrixOption
from farm.language import _, ngettext
from farm.report.text import legal

if TYPE_CHECKING:
    from farm.goldens.approval import Approval


def review(
    results: Annotated[
        Path | None,
        typer.Argument(help="A run's results folder or zip file. By default, the project's."),
    ] = None,
    matrix_file: MatrixOption = None,
    save: Annotated[
        Path | None, typer.Option(help="Write the page to this file, and serve nothing.")
    ] = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1. By default, a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the browser.")] = True,
) -> None:
    """Look at what a run changed, and accept or reject it, in the browser."""
    from farm.goldens.approval import Approval
    from farm.goldens.candidates import images_of
    from farm.goldens.saved_run import open_run
    from farm.matrix.load import find_matrix
    from farm.project import default_results

    matrix, results = find_matrix(matrix_file), results or default_results(Path.cwd())
    with open_run(results) as (summary, folder):
        approval = Approval(matrix, images_of(summary, folder, matrix))
        if save:
            save_page(approval, results, save)
        else:
            _serve(approval, port, browser)


def save_page(approval: Approval, results: Path, path: Path) -> None:
    """The page as one file. It gives the command for the pictures that are accepted in it."""
    from farm.outputs import write_page
    from farm.report.digest import command_for
    from farm.tools.review.changes import find_changes
    from farm.tools.review.page import render

    command = command_for("golden approve", results, approval.matrix.path)
    write_page(path, render(approval, find_changes(approval), command), "review")
    typer.echo(_("Before and after: {path}").format(path=path))


page_writers.append(save_page)


def _serve(approval: Approval, port: int, browser: bool) -> None:
    from farm.signals import stop_like_ctrl_c
    from farm.tools.local_page import LocalPage
    from farm.tools.review.changes import find_changes
    from farm.tools.review.session import ReviewSession

    if not (groups := find_changes(approval)):
        typer.echo(_("Nothing to review: every picture of this run is accepted."))
        return
    for group in groups:
        text = ngettext("{title} ({count} picture)", "{title} ({count} pictures)", len(group.shots))
        reason = f": {group.about}" if group.kind == "refused" else ""
        typer.echo(legal(f"  {text.format(title=group.title, count=len(group.shots))}{reason}"))
    session = ReviewSession(approval, groups)
    with stop_like_ctrl_c(), LocalPage(session.answer, port) as page:
        session.finish = page.finish
        typer.echo(_("Review at {url} (Ctrl+C saves nothing)").format(url=page.url))
        if browser:
            page.open_browser()
        page.wait()
        session.close()
    _say(session.ending)


def _say(ending: dict[str, Any] | None) -> None:
    if not ending or not ending["files"]:
        typer.echo(_("Nothing was saved."))
        return
    for line in (
        *ending["warnings"],
        _("Commit these files:"),
        *ending["files"],
        ending["command"],
    ):
        typer.echo(legal(line))
