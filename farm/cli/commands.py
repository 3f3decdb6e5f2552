"""The table of commands."""

from __future__ import annotations

from typing import Annotated

import typer

from farm.cli import (
    assets,
    compare,
    enrol,
    golden,
    history,
    init,
    plan,
    preflight,
    report,
    schema,
)
from farm.demo import command as demo
from farm.tools.bisect import command as bisect
from farm.tools.cache import command as cache
from farm.tools.doctor import command as doctor
from farm.tools.explain import command as explain
from farm.tools.probe import command as probe
from farm.tools.record import command as ui
from farm.tools.support import command as support
from farm.tools.trace import command as trace

app = typer.Typer(
    help="Test on-device image generation across a matrix of phones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"dimensity-farm {version('dimensity-farm')}")
        raise typer.Exit


@app.callback()
def _group(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


# In the order that a new user meets them.
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(enrol.enrol)
app.command(context_settings={"ignore_unknown_options": True})(plan.plan)
app.command()(preflight.preflight)
app.command()(compare.compare)
app.command()(explain.explain)
app.command()(probe.probe)
app.command()(report.report)
app.command()(history.history)
app.command()(support.support)
app.command(context_settings=bisect.SETTINGS)(bisect.bisect)
app.command()(schema.schema)
app.add_typer(ui.app, name="ui")
app.add_typer(assets.app, name="assets")
app.add_typer(cache.app, name="cache")
app.add_typer(golden.app, name="golden")
app.add_typer(trace.app, name="trace")
app.add_typer(demo.app, name="demo")
