"""`farm history`: what broke, since which build, and what else has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import MatrixOption
from farm.errors import InputError
from farm.report.text import legal, moment, plural
from farm.words import some

if TYPE_CHECKING:
    from farm.history.trends import Failure, Overview

_MOST_LINES = 10


def history(
    state: Annotated[
        Path | None, typer.Argument(help="A state folder. By default, the matrix's.")
    ] = None,
    matrix_file: MatrixOption = None,
    virtual: Annotated[
        bool | None,
        typer.Option("--virtual/--real", help="Which runs. By default, the matrix's kind."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show new failures, first bad builds, flaky cells, unreliable phones and what changed."""
    from farm.history.store import History
    from farm.matrix.load import find_matrix

    if state is None:
        matrix = find_matrix(matrix_file)
        state = matrix.state
        virtual = matrix.virtual is not None if virtual is None else virtual
    elif not state.is_dir():
        raise InputError(f"{state} is not a folder", "Name the folder that holds history.sqlite.")
    view = History(state).overview(virtual)
    typer.echo(view.model_dump_json(indent=1) if as_json else legal("\n".join(_lines(view, state))))


def _lines(view: Overview, state: Path) -> Iterator[str]:
    from farm.report.digest import describe_change

    phones = "virtual phones" if view.virtual else "real phones"
    if not view.build:
        yield f"No run on {phones} is recorded in {state}."
        return
    runs = plural(view.runs, "run")
    yield f"Build {view.build.label}, {moment(view.started)}; {runs} on {phones}"
    if not view.failures:
        yield "No failures."
    yield from _failures("New failures", [failure for failure in view.failures if failure.new])
    yield from _failures("Still failing", [failure for failure in view.failures if not failure.new])
    yield from _section("Not tested", view.not_tested)
    if view.green and view.failures:
        yield from _section(
            f"Changed since the last green run ({moment(view.green_started)})",
            [describe_change(change) for change in view.changes] or ["nothing on record"],
        )
    yield from _section(
        "Flaky cells", [f"{c.test}: {c.passed} passed, {c.failed} failed" for c in view.flaky]
    )
    yield from _section(
        "Unreliable phones",
        [
            f"{p.phone} ({p.chip}): faults in {p.faulty_runs} of {p.runs} runs: {some(p.causes)}"
            for p in view.unreliable
        ],
    )


def _failures(title: str, failures: list[Failure]) -> Iterator[str]:
    alike = defaultdict(list)
    for failure in failures:
        good = f"last good {failure.last_good.label}" if failure.last_good else "no pass before it"
        if failure.other_causes:
            good += f" (before this it failed with {some(failure.other_causes)})"
        cause = f"{failure.cause} (excused)" if failure.excused else failure.cause
        alike[f"{cause}: first bad build {failure.first_bad.label}, {good}"].append(failure.test)
    if alike:
        yield f"\n{title}"
    for story, tests in alike.items():
        yield f"  {story}"
        yield from _items(tests, "    ")


def _section(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield f"\n{title}"
        yield from _items(items, "  ")


def _items(items: list[str], indent: str) -> Iterator[str]:
    yield from (indent + item for item in items[:_MOST_LINES])
    if len(items) > _MOST_LINES:
        yield f"{indent}and {len(items) - _MOST_LINES} more (--json lists all)"
