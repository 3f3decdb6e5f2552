"""`farm demo`: the standard suites against the demo app, healthy or with an incident."""

from __future__ import annotations

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from farm.errors import EXIT_FAILED, InputError
from farm.project import RESULTS

_KEEP_SECONDS = 24 * 3600

app = typer.Typer(help="Reproduce known incidents on virtual phones.", no_args_is_help=True)


@app.command("list")
def list_incidents() -> None:
    """Each incident, the chips that it fails on, and the cause that the farm names."""
    from farm.demo.incidents import ALL_CHIPS, HEALTHY, INCIDENTS

    for incident in INCIDENTS.values():
        chips = "every chip" if incident.chips == ALL_CHIPS else ", ".join(incident.chips)
        typer.echo(f"{incident.name:<20}{incident.cause} on {chips}\n{'':<20}{incident.story}")
    typer.echo(f"{HEALTHY:<20}no failure")


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def run(
    name: Annotated[str, typer.Argument(help="A name from `farm demo list`.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="PYTEST_ARGS", help="Such as --chip 9500.")
    ] = None,
) -> None:
    """Run the standard suites, with the nightly profile, against an incident."""
    from farm.cli.template import demo_project
    from farm.demo import require_runtime
    from farm.demo.incidents import prepare

    require_runtime()
    base, rest = _take_matrix(arguments or [])
    project, code = _new_folder(), 0
    try:
        demo_project(project)
        matrix = prepare(name, project / "build", base or project / "device_matrix.yaml")
        code = _wait_for(_command(project, matrix, rest))
    finally:
        if code != EXIT_FAILED:
            shutil.rmtree(project)
    if code == EXIT_FAILED:
        typer.echo(f"The model's published files are in {project / 'build' / 'published'}")
    raise typer.Exit(code)


def _new_folder() -> Path:
    """A failed run's project is kept for a day, since the commands in its report point there."""
    home = Path.cwd() / ".farm" / "demo"
    try:
        home.mkdir(parents=True, exist_ok=True)
        for old in home.glob("run-*"):
            if time.time() - old.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix="run-", dir=home))
    except OSError as error:
        fix = "Run it in a folder that you can write."
        raise InputError(f"Cannot write {home}: {error.strerror}.", fix) from None


def _take_matrix(arguments: list[str]) -> tuple[Path | None, list[str]]:
    """The user's matrix is the one to start from: in pytest's hands it would undo the incident."""
    base, rest, words = None, [], iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if option != "--matrix":
            rest.append(word)
        elif value := value if equals else next(words, ""):
            base = Path(value)
        else:
            raise InputError("--matrix has no value.", "Write --matrix FILE.")
    return base, rest


def _command(project: Path, matrix: Path, arguments: list[str]) -> list[str]:
    """pytest runs in the caller's folder, so that paths in options mean what the caller meant."""
    chosen = [f"{project}/{word}" for word in arguments if word.startswith("suites/")]
    others = [word for word in arguments if not word.startswith("suites/")]
    return [
        *(sys.executable, "-P", "-m", "pytest", *(chosen or [str(project / "suites")])),
        *(f"--config-file={project / 'pytest.ini'}", f"--rootdir={project}"),
        *("--profile=nightly", f"--matrix={matrix}", f"--results={_results()}"),
        *others,
    ]


def _results() -> Path:
    """A real phone's results may hold pictures that nobody has reviewed yet."""
    from farm.results.store import read_summary

    usual = Path.cwd() / RESULTS
    with suppress(InputError):
        if not read_summary(usual).virtual:
            return usual.with_name(f"{RESULTS}-demo")
    return usual


def _wait_for(command: list[str]) -> int:
    """The project must outlive pytest, which gets the terminal's Ctrl-C by itself."""
    with subprocess.Popen(command) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        code = child.wait()
    return code if code >= 0 else 128 - code
