"""`farm plan`."""

from __future__ import annotations

from typing import Annotated

import typer


def plan(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="PYTEST_ARGS", help="Such as --profile nightly --chip 9500."),
    ] = None,
) -> None:
    """Show the cells, minutes and gigabytes that a run would take."""
    from farm.plugin.plan import plan as show

    raise typer.Exit(show(arguments or []))
