"""`farm init`: a new project, for the demo or for an APK and the attached phones."""

from __future__ import annotations

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.errors import FarmError, InputError

if TYPE_CHECKING:
    from farm.android.apk import Build
    from farm.cli.starter_chips import AttachedPhone

_FILES = ("conftest.py", "suites/*.py", "android/*.java")
_SURVEY_SECONDS = 10
_FILL_IN = {
    "ui": [("farm ui record", "click through your app once; it fills in the matrix")],
    "instrument": [("", "build the test APK from android/FarmInstrumentation.java")],
}


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
    demo: Annotated[bool, typer.Option("--demo", help="The demo app, on virtual phones.")] = False,
    apk: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Your app; repeat it for splits.")
    ] = None,
    driver: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="ui (default), instrument, http, command, module:Class."),
    ] = None,
) -> None:
    """Write a project: the matrix, the standard suites and a folder for goldens."""
    from farm.cli.template import demo_project

    if demo and (apk or driver):
        raise InputError("--demo brings its own app and driver.", "Leave out --apk and --driver.")
    if demo:
        demo_project(folder)
        commands = [("pytest -k chip_9500", "one virtual phone"), ("farm demo list", "incidents")]
        if not find_spec("onnxruntime"):
            commands.insert(0, ("pip install onnxruntime", "the demo app draws with it"))
    else:
        commands = _own_project(folder, apk or [], driver or "ui")
    typer.echo(f"Wrote {folder / 'device_matrix.yaml'} and the standard suites. Next:\n")
    if folder.resolve() != Path.cwd():
        typer.echo(f"  cd {shlex.quote(str(folder))}")
    for command, why in commands:
        typer.echo(f"  {command:<23} # {why}" if command else f"  # {why}")


def _own_project(folder: Path, apk: list[Path], driver: str) -> list[tuple[str, str]]:
    """Returns the commands to run next, each with its reason."""
    from farm.android.apk import program_build, read_build
    from farm.cli.starter import driver_name, matrix_text
    from farm.cli.template import write_project

    driver = driver_name(driver)
    build = None
    if apk and driver == "command":
        if len(apk) > 1:
            raise InputError("The command driver runs one program.", "Give --apk once.")
        build = program_build(apk[0])
    elif apk:
        build = read_build(apk)
    phones = _attached(build)
    text = matrix_text(folder, build, driver, phones)
    write_project(folder, _FILES, {"device_matrix.yaml": text})
    enrol = [
        (f"farm enrol {shlex.quote(phone.serial)}", "let the farm wipe the app that is on it now")
        for phone in phones
        if phone.holds_the_app
    ]
    by_hand = [("", "fill in the lines marked TODO in device_matrix.yaml")]
    return [
        *([] if driver == "ui" and build else by_hand),
        ("farm doctor", "what would stop a run on each phone"),
        *enrol,
        ("farm doctor --rehearse", "a whole run with a tiny app of ours, in three minutes"),
        *_FILL_IN.get(driver, []),
        ("", "set budgets.cpu_image, which proves the NPU"),
        ("pytest", "install, download, generate; the images have no golden yet"),
        ("farm review", "look at them, and approve them as goldens"),
    ]


def _attached(build: Build | None) -> list[AttachedPhone]:
    """The phones that answer. It is no error to have none, or no adb."""
    from farm.android import npu, packages
    from farm.android.props import identify
    from farm.cli.starter_chips import AttachedPhone
    from farm.lab import Lab

    try:
        with Lab(None) as lab:
            listed = [(server, each) for server in lab.servers for each in server.attached()]
    except FarmError as error:
        typer.echo(f"No phone was read: {error}")
        return []
    phones = []
    for server, each in listed:
        if each.state != "device":
            typer.echo(f"{each.serial} is left out, as it is {each.state}: see `farm doctor`.")
            continue
        phone = server.phone(each.serial, _SURVEY_SECONDS)
        try:
            holds = bool(build and build.package and packages.present(phone, build.package))
            phones.append(
                AttachedPhone(each.serial, identify(phone.props()), npu.survey(phone), holds)
            )
        except FarmError as error:
            typer.echo(f"{each.serial} is left out: {error.message}")
    if not listed:
        typer.echo("No phone is attached, so the matrix names a chip for you to change.")
    return phones
