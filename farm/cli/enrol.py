"""`farm enrol`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import MatrixOption, matrix_if_any
from farm.errors import FarmFault, InputError

if TYPE_CHECKING:
    from farm.lab import Lab
    from farm.pool.discovery import Roster, SeenPhone


def enrol(
    serial: Annotated[str, typer.Argument(help="The phone's serial, or its id in `farm doctor`.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take the mark off again.")] = False,
    matrix: MatrixOption = None,
) -> None:
    """Mark a phone as meant for tests: runs may wipe the app on it, and confirm its prompts."""
    from farm.android.server import AdbServer
    from farm.lab import Lab
    from farm.pool import consent
    from farm.pool.discovery import discover

    with Lab(matrix_if_any(matrix)) as lab:
        seen = _find(discover(None, lab.servers), serial, lab)
        phone = AdbServer.parse(seen.server).phone(seen.serial)
        if undo:
            consent.unenrol(phone)
            print(f"{seen.id} is not enrolled now.")
        else:
            consent.enrol(phone)
            print(f"{seen.id} is enrolled: runs may wipe the app under test on it, with its data.")


def _find(roster: Roster, name: str, lab: Lab) -> SeenPhone:
    found = [
        seen
        for seen in roster.others
        if name and name in (seen.serial, seen.id, seen.identity and seen.identity.serialno)
    ]
    if len(found) > 1:
        ids = " or ".join(seen.id or seen.serial for seen in found)
        raise InputError(f"{len(found)} phones are called {name}", f"Give an id instead: {ids}.")
    if not found:
        if borrowed := lab.borrow(name):
            return borrowed
        if roster.errors:
            raise next(iter(roster.errors.values()))
        attached = ", ".join(seen.serial for seen in roster.others) or "none"
        raise InputError(f"no phone is called {name!r}", f"Give one of those attached: {attached}.")
    if not found[0].identity:
        raise FarmFault(
            f"{name}: its state is '{found[0].state}'", found[0].fix, cause="phone-lost"
        )
    return found[0]
