"""`farm ui`: record, write and check the `ui` driver's steps."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm import clock
from farm.cli.options import MatrixOption, matrix_if_any
from farm.errors import FarmFault, InputError

if TYPE_CHECKING:
    from farm.android.phone import Phone
    from farm.lab import Lab
    from farm.matrix.schema import Matrix
    from farm.pool.discovery import SeenPhone, Unit

app = typer.Typer(help="Record, write and check the ui driver's steps.", no_args_is_help=True)

SerialOption = Annotated[str | None, typer.Option(help="The phone, if there are several.")]
ChipOption = Annotated[str | None, typer.Option(help="A phone with this chip of the matrix.")]
_LAUNCH_SECONDS = 20


class Steps(StrEnum):
    download = "download"
    generate = "generate"
    steps = "steps"
    notice = "notice"
    assets = "assets"
    self_check = "self_check"
    sources = "sources"
    clear_cache = "clear_cache"
    cancel = "cancel"


@app.command()
def record(
    matrix: MatrixOption = None,
    serial: SerialOption = None,
    chip: ChipOption = None,
    port: Annotated[int, typer.Option(help="By default, any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Click through the app once in a browser, and have its steps written into the matrix."""
    from farm.language import _
    from farm.matrix.load import find_matrix
    from farm.tools.local_page import LocalPage
    from farm.tools.record.page import RecorderPage
    from farm.tools.record.session import RecordingSession

    settings = find_matrix(matrix)
    if not settings.app.apk:
        raise InputError(f"{settings.path} names no APK", "Add app.apk.")
    with (
        _leased(settings, serial, chip) as (lab, phone),
        closing(RecordingSession(phone, lab.matrix)) as session,
    ):
        session.start()
        page = RecorderPage(session)
        with LocalPage(page.answer, port) as served:
            page.on_close = served.finish
            typer.echo(_("Record at {url} (Ctrl+C ends it).").format(url=served.url))
            if browser:
                served.open_browser()
            served.wait()
    if session.saved:
        typer.echo(_("The steps are in {path}. Next, run pytest.").format(path=settings.path))
    else:
        typer.echo(_("Nothing was saved."))


@app.command()
def dump(matrix: MatrixOption = None, serial: SerialOption = None, chip: ChipOption = None) -> None:
    """List what is on the phone's screen now, as selectors to paste into steps."""
    from farm.android.automator import Automator
    from farm.drivers.ui.describe import inventory, selector_for, spell
    from farm.drivers.ui.windows import SYSTEM_BARS

    settings, nodes = matrix_if_any(matrix), None
    with _leased(settings, serial, chip) as (_lab, phone), closing(Automator(phone)) as screen:
        # On a virtual phone the app has only just been started.
        for _ in clock.Deadline(_LAUNCH_SECONDS if settings and settings.virtual else 0).polls(1):
            last, nodes = nodes, [node for node in screen.nodes() if node.package != SYSTEM_BARS]
            if nodes and nodes == last:
                break
    assert nodes is not None
    package = None
    for role, node in inventory(nodes):
        if package != (package := node.package):
            print(f"# {package}")
        selector = selector_for(node, nodes)
        notes = [repr(node.words[:60])] if node.words and node.words != selector.text else []
        notes += [] if node.enabled else ["disabled"]
        print(f"{role:<7}{spell((selector,))}{'  # ' if notes else ''}{', '.join(notes)}")
    if any(node.scrollable for node in nodes):
        print("# The screen scrolls: move it and dump again for the rest. Steps do so themselves.")
    if package is None:
        raise FarmFault(
            f"{phone.serial}: the screen shows nothing that has a text, a description or an id",
            "Unlock the phone and open the app.",
        )


@app.command("try")
def try_steps(
    name: Annotated[Steps, typer.Argument(help="The list of steps to play.")],
    matrix: MatrixOption = None,
    serial: SerialOption = None,
    chip: ChipOption = None,
    tier: Annotated[str | None, typer.Option(help="By default, the first.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="By default, the tier's.")] = None,
    prompt: Annotated[str | None, typer.Option(help="By default, the first.")] = None,
    output: Annotated[Path | None, typer.Option(help="Save the image in this new file.")] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An option; repeat for more.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=FILE", help="An input file; repeat for more."),
    ] = None,
) -> None:
    """Play one list of steps on the app as it is: nothing is wiped or installed."""
    from farm.matrix.load import find_matrix
    from farm.tools.record.trial import StepTrial, build_request

    settings = find_matrix(matrix)
    request = build_request(settings, tier, steps, prompt, option or [], inputs or [])
    if name != Steps.download and not getattr(settings.app.ui, name, None):
        raise InputError(f"{settings.path} has no app.ui.{name}", "Add those steps (docs/ui.md).")
    if output and (output.exists() or not output.parent.is_dir()):
        raise InputError(f"cannot save as {output}", "Name a new file in a folder that exists.")
    with _leased(settings, serial, chip) as (lab, phone):
        print(StepTrial(phone, lab.matrix, request, output).play(name))


@contextmanager
def _leased(
    matrix: Matrix | None, serial: str | None, chip: str | None
) -> Iterator[tuple[Lab, Phone]]:
    import getpass

    from farm.lab import Lab
    from farm.matrix.schema import Deadlines
    from farm.pool import leases

    chip = _chip(matrix, chip, serial)
    deadlines = matrix.deadlines if matrix else Deadlines()
    with Lab(matrix, chips=[chip] if chip else None) as lab:
        phone = _choose(lab, serial, chip, deadlines.lease)
        holder, deadline = f"{getpass.getuser()} (farm ui)", clock.Deadline(deadlines.lease)
        lease = leases.acquire(phone, holder, "person", deadline, lambda s: typer.echo(s, err=True))
        assert lease is not None
        with lease:
            if matrix and matrix.virtual:
                _open_on_virtual(phone, matrix)
            yield lab, phone


def _chip(matrix: Matrix | None, chip: str | None, serial: str | None) -> str | None:
    from farm.run.one_phone import chip_of

    if chip is None:
        return matrix.reference_chip if matrix and matrix.virtual and not serial else None
    if matrix is None:
        raise InputError("--chip needs a matrix", "Pass --matrix, or choose with --serial.")
    return chip_of(matrix, chip)


def _phones(lab: Lab, serial: str | None, chip: str | None, wait: float) -> list[Unit | SeenPhone]:
    roster = lab.discover()
    if chip and not any(unit.chip.id == chip for unit in roster.units):
        raise FarmFault(roster.why_missing(chip), cause="no-phone")
    ready = [unit for unit in roster.units if chip in (None, unit.chip.id)]
    if chip and not serial and (booking := lab.book(ready[0], clock.Deadline(wait))):
        ready = [booking.unit]
    ready = [unit for unit in ready if not unit.slot]  # A slot is a phone that STF has not lent.
    return [*ready, *([] if chip else [other for other in roster.others if other.identity])]


def _choose(lab: Lab, serial: str | None, chip: str | None, wait: float) -> Phone:
    from farm.android.server import AdbServer

    seen = _phones(lab, serial, chip, wait)
    found = [each for each in seen if serial in (None, each.serial, each.id)]
    serials = ", ".join(each.serial for each in seen)
    if not seen:
        raise FarmFault("no phone answers", "Attach one, and run `farm doctor`.", cause="no-phone")
    if not found or (len(found) > 1 and not chip):
        problem = f"{len(found)} phones are attached" if found else f"no phone is {serial!r}"
        raise InputError(problem, f"Pass --serial with one of: {serials}.")
    return AdbServer.parse(found[0].server).phone(found[0].serial)


def _open_on_virtual(phone: Phone, matrix: Matrix) -> None:
    from farm.android import activity, packages
    from farm.android.apk import read_build

    build = read_build(matrix.app.apk)
    packages.install(phone, build.paths, timeout=matrix.deadlines.install)
    activity.start(phone, build.package, build.activity or "")
