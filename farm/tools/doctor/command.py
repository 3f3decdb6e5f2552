"""`farm doctor`."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm import language
from farm.cli.options import MatrixOption, matrix_if_any
from farm.errors import EXIT_NOT_TESTED, InputError
from farm.language import _
from farm.signals import stop_like_ctrl_c

if TYPE_CHECKING:
    from farm.matrix.schema import Matrix
    from farm.tools.doctor.steps import RehearsalStep


def doctor(
    matrix: MatrixOption = None,
    release: Annotated[
        str | None, typer.Option(metavar="ID", help="First take this phone out of quarantine.")
    ] = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Make a whole run, with a tiny app of ours.")
    ] = False,
    phone: Annotated[
        str | None, typer.Option(metavar="ID", help="Rehearse only on this phone, or this chip.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Save the rehearsal's commands and replies, for a bug report."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check the phones and the matrix, and show what would keep a run from being green.

    It exits 75 if it finds any such thing.
    """
    from farm.lab import Lab
    from farm.tools.doctor.checkup import check_up
    from farm.tools.doctor.sheet import render

    if (phone or save) and not rehearse:
        raise InputError("--phone and --save belong to a rehearsal", "Add --rehearse.")
    settings = matrix_if_any(matrix)
    if as_json:
        language.use("en")
    if release is not None:
        _release(settings, release)
    if rehearse:
        _rehearse(settings, phone, save, as_json)
        return
    with Lab(settings) as lab:
        checkup = check_up(settings, lab)
    if as_json:
        report = {"format": 1, "ready": checkup.ready, **asdict(checkup)}
        print(json.dumps(report, indent=2))
    else:
        print(render(checkup, has_matrix=settings is not None))
    if not checkup.ready:
        raise typer.Exit(EXIT_NOT_TESTED)


def _rehearse(matrix: Matrix | None, only: str | None, save: Path | None, as_json: bool) -> None:
    from farm.lab import Lab
    from farm.tools.doctor import saved
    from farm.tools.doctor.rehearse_all import rehearse_all
    from farm.tools.doctor.sheet import render_rehearsals

    if save:
        saved.check_target(save)
    typer.echo(_("Rehearsing. This takes about three minutes; watch the phone's screen."), err=True)
    with stop_like_ctrl_c(), Lab(matrix) as lab:
        phones = rehearse_all(matrix, lab, only)
    ready = all(phone.ready for phone in phones)
    if as_json:
        listed = [{"id": p.id, "steps": list(map(_step_as_json, p.steps))} for p in phones]
        print(json.dumps({"format": 1, "ready": ready, "phones": listed}, indent=2))
    else:
        print(render_rehearsals(phones))
    if save and (records := [phone.record for phone in phones if phone.record]):
        saved.save(save, records)
        typer.echo(_("Saved {path}. Read it before you share it.").format(path=save), err=True)
    if not ready:
        raise typer.Exit(EXIT_NOT_TESTED)


def _step_as_json(step: RehearsalStep) -> dict[str, str]:
    detail, fix = str(step.detail), str(step.fix or "")
    return {"name": step.name, "result": step.result, "detail": detail, "fix": fix}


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
    typer.echo(_("Released {phone} from quarantine.").format(phone=unit_id), err=True)
