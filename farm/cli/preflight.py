"""`farm preflight`: the checks that need no phone."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import EXIT_FAILED, EXIT_NOT_TESTED, FarmFault, Unsupported

if TYPE_CHECKING:
    from farm.android.apk import Build
    from farm.matrix.schema import Matrix
    from farm.model.preflight import Preflight


def preflight(
    matrix: Annotated[
        Path | None, typer.Option(help="The matrix. By default, the project's.")
    ] = None,
    apk: Annotated[
        list[Path] | None,
        typer.Option(help="The build to check, in place of the matrix's. Repeat it for splits."),
    ] = None,
) -> None:
    """Check the published model and the APK, with no phone."""
    from farm.lab import Lab
    from farm.matrix.load import find_matrix
    from farm.model.preflight import CHECKS, Preflight

    loaded = find_matrix(matrix)
    build = _build(loaded, apk or [])
    with Lab(loaded, phones=False) as lab:
        checks = Preflight(lab.matrix, build)
        outcomes = {_run(name, checks) for name in CHECKS}
    if "failed" in outcomes:
        raise typer.Exit(EXIT_FAILED)
    if "not-tested" in outcomes or "passed" not in outcomes:
        raise typer.Exit(EXIT_NOT_TESTED)


def _build(matrix: Matrix, given: list[Path]) -> Build | None:
    from farm.run.build_under_test import build_under_test

    has_build = given or matrix.app.apk or matrix.app.command
    return build_under_test(matrix, given) if has_build else None


def _run(name: str, checks: Preflight) -> str:
    from farm.model.preflight import CHECKS

    try:
        findings = CHECKS[name](checks)
    except Unsupported as error:
        outcome, lines = "skipped", [error.message]
    except FarmFault as error:
        outcome, lines = "not-tested", [f"{error.cause}: {error.message}", f"  Fix: {error.fix}"]
    else:
        outcome, lines = "failed" if findings else "passed", []
        for finding in findings:
            lines += [f"{finding.cause}: {finding.message}", f"  Fix: {finding.fix}"]
    print(f"{outcome:11}{name}")
    for line in (*lines, *checks.notes[name]):
        print(f"    {line}")
    return outcome
