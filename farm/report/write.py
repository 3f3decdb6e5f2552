"""Writes every report of a run."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from farm.errors import FarmFault
from farm.report import allure, html, junit, markdown
from farm.report.scores import add_scores
from farm.results.store import ALLURE, SUMMARY, storable, write_summary
from farm.results.summary import Summary
from farm.results.support import support
from farm.storage import write_atomic


def write_reports(summary: Summary, folder: Path) -> None:
    """Try every report, the summary first. Raises FarmFault if any could not be written."""
    summary = storable(summary)

    def file(name: str, render: Callable[[], str | bytes]) -> dict[str, Callable[[], None]]:
        return {name: lambda: write_atomic(folder / name, render())}

    def summarise() -> None:
        write_summary(summary, folder)  # First, since the scores take a while.
        if add_scores(summary, folder):
            write_summary(summary, folder)

    writers: dict[str, Callable[[], None]] = {
        SUMMARY: summarise,
        **file("junit.xml", lambda: junit.render(summary, folder)),
        **file("summary.md", lambda: markdown.render(summary, folder)),
        **file("support.json", lambda: support(summary).model_dump_json(indent=1) + "\n"),
        "report.html": lambda: html.write(summary, folder),
        ALLURE: lambda: allure.write(summary, folder),
    }
    failed = {}
    for name, write in writers.items():
        try:
            write()
        except OSError as error:
            failed[name] = error.strerror or str(error)
    if failed:
        again = "run the tests again" if SUMMARY in failed else "run `farm report` on that folder"
        raise FarmFault(
            f"could not write {', '.join(failed)} in {folder}: {next(iter(failed.values()))}",
            f"Free some space or fix the folder's permissions, then {again}.",
        )
