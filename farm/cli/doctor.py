"""`farm doctor`."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import EXIT_NOT_TESTED, InputError

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix

MatrixOption = Annotated[
    Path | None, typer.Option("--matrix", help="The matrix. By default, the project's, if any.")
]


def doctor(
    matrix: MatrixOption = None,
    release: Annotated[
        str | None, typer.Option(metavar="ID", help="First take this phone out of quarantine.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show each phone, its chip and NPU stack, and what would stop a run (exit code 75)."""
    from farm.doctor.checkup import check_up
    from farm.doctor.sheet import render
    from farm.lab import Lab

    settings = matrix_if_any(matrix)
    if release is not None:
        _release(settings, release)
    with Lab(settings) as lab:
        checkup = check_up(settings, lab.servers)
    if as_json:
        report = {"format": 1, "ready": not checkup.problems, **asdict(checkup)}
        print(json.dumps(report, indent=2))
    else:
        print(render(checkup, has_matrix=settings is not None))
    if checkup.problems:
        raise typer.Exit(EXIT_NOT_TESTED)


def matrix_if_any(path: Path | None) -> Matrix | None:
    from farm.matrix.load import find_matrix
    from farm.project import find_project

    return find_matrix(path) if path or find_project(Path.cwd()) else None


def _release(matrix: Matrix | None, unit_id: str) -> None:
    from farm.pool.quarantine import Quarantine

    if matrix is None:
        raise InputError(
            "a quarantine belongs to a project, and there is none here",
            "Run this in the project's folder, or pass --matrix.",
        )
    if not Quarantine(matrix.state, matrix.health).release(unit_id):
        raise InputError(
            f"{unit_id} is not in quarantine", "Give the id with which `farm doctor` heads a phone."
        )
    typer.echo(f"Released {unit_id} from quarantine.", err=True)
