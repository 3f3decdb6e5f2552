"""`farm ui`: help with writing the `ui` driver's steps."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm import clock
from farm.cli.doctor import MatrixOption, matrix_if_any
from farm.errors import FarmFault, InputError

if TYPE_CHECKING:
    from farm.android.phone import Phone
    from farm.app.drivers.ui import UiDriver
    from farm.lab import Lab
    from farm.matrix.cells import ImageRequest
    from farm.matrix.schema import Matrix

app = typer.Typer(help="Write and check the ui driver's steps.", no_args_is_help=True)

SerialOption = Annotated[str | None, typer.Option(help="The phone, if there are several.")]
ChipOption = Annotated[str | None, typer.Option(help="A phone with this chip of the matrix.")]
_LAUNCH_SECONDS = 20


class Steps(StrEnum):
    download = "download"
    generate = "generate"
    steps = "steps"
    notice = "notice"


@app.command()
def dump(matrix: MatrixOption = None, serial: SerialOption = None, chip: ChipOption = None) -> None:
    """List what is on the phone's screen now, as selectors to paste into steps."""
    from farm.android.automator import Automator
    from farm.app.drivers.ui.screen import SYSTEM_BARS
    from farm.app.drivers.ui.select import inventory, selector_for, spell

    settings, nodes = matrix_if_any(matrix), None
    with _leased(settings, serial, chip) as phone, closing(Automator(phone)) as screen:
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
) -> None:
    """Play one list of steps on the app as it is: nothing is wiped or installed."""
    from farm.matrix.load import find_matrix

    settings = find_matrix(matrix)
    request = _request(settings, tier, steps, prompt)
    if name in (Steps.steps, Steps.notice) and not getattr(settings.app.ui, name, None):
        raise InputError(f"{settings.path} has no app.ui.{name}", "Add those steps (docs/ui.md).")
    if output and (output.exists() or not output.parent.is_dir()):
        raise InputError(f"cannot save as {output}", "Name a new file in a folder that exists.")
    with _leased(settings, serial, chip) as phone, _driving(phone, settings) as driver:
        if name == Steps.download or (settings.virtual and name != Steps.notice):
            driver.download()  # A virtual phone starts empty each time.
        if name == Steps.generate:
            image = driver.generate(request)
            if output:
                output.write_bytes(image)
            print(f"Got an image of {len(image):,} bytes{f', now in {output}' if output else ''}.")
        elif name == Steps.steps:
            print(f"The slider offers {', '.join(map(str, driver.list_steps(request.tier)))}.")
        elif name == Steps.notice:
            print(f"The notice is: {driver.read_notice() or 'none'}")
        else:
            print("The download is done.")


def _request(
    matrix: Matrix, tier: str | None, steps: int | None, prompt: str | None
) -> ImageRequest:
    from dataclasses import replace

    from farm.matrix.cells import main_request
    from farm.matrix.section import suggest

    tiers = matrix.model.tiers
    if tier is not None and tier not in tiers:
        raise InputError(f"the matrix has no tier {tier!r}", suggest(tier, tiers))
    main = main_request(matrix, tiers[tier or next(iter(tiers))])
    return replace(
        main, steps=steps or main.steps, prompt=main.prompt if prompt is None else prompt
    )


@contextmanager
def _driving(phone: Phone, matrix: Matrix) -> Iterator[UiDriver]:
    from farm.android import packages, screen, settings
    from farm.apk import read_build
    from farm.app.drivers.base import DriverContext
    from farm.app.drivers.ui import UiDriver
    from farm.judge.facts import Event, Progress

    build, began, quiet = read_build(matrix.app.apk), clock.now(), clock.Deadline(0)

    def say(text: str) -> None:
        print(f"{clock.now() - began:6.1f} s  {text}", flush=True)

    def emit(event: Event) -> None:
        nonlocal quiet
        if isinstance(event, Progress) and quiet.expired:
            quiet = clock.Deadline(5)
            say(f"  progress: {event.done:,} of {event.total:,}")

    if packages.info(phone, build.package) is None:
        raise InputError(f"{phone.serial} does not have {build.package}", "Install the app first.")
    context = DriverContext(phone, matrix, build.package, build.activity or "", emit)
    with closing(UiDriver(context, say)) as driver:
        try:
            screen.keep_awake(phone)
            yield driver
        finally:
            settings.restore(phone)


@contextmanager
def _leased(matrix: Matrix | None, serial: str | None, chip: str | None) -> Iterator[Phone]:
    import getpass

    from farm.lab import Lab
    from farm.matrix.schema import Deadlines
    from farm.pool import leases

    chip = _chip(matrix, chip, serial)
    deadlines = matrix.deadlines if matrix else Deadlines()
    with Lab(matrix, chips=[chip] if chip else None) as lab:
        phone = _choose(lab, matrix, serial, chip)
        holder, deadline = f"{getpass.getuser()} (farm ui)", clock.Deadline(deadlines.lease)
        lease = leases.acquire(phone, holder, "person", deadline, lambda s: typer.echo(s, err=True))
        assert lease is not None
        with lease:
            if matrix and matrix.virtual:
                _open_on_virtual(phone, matrix)
            yield phone


def _chip(matrix: Matrix | None, chip: str | None, serial: str | None) -> str | None:
    from farm.matrix.chips import chip_id
    from farm.matrix.section import suggest

    if chip is None:
        return matrix.reference_chip if matrix and matrix.virtual and not serial else None
    if matrix is None:
        raise InputError("--chip needs a matrix", "Pass --matrix, or choose with --serial.")
    if chip_id(chip) not in matrix.chips:
        raise InputError(f"the matrix has no chip {chip!r}", suggest(chip, matrix.chips))
    return chip_id(chip)


def _choose(lab: Lab, matrix: Matrix | None, serial: str | None, chip: str | None) -> Phone:
    from farm.android.server import AdbServer
    from farm.pool.discovery import Sighting, Unit, discover

    roster = discover(matrix, lab.servers)
    if chip and not any(unit.chip.id == chip for unit in roster.units):
        raise FarmFault(roster.why_missing(chip), cause="no-phone")
    ready = [unit for unit in roster.units if chip in (None, unit.chip.id)]
    seen: list[Unit | Sighting] = [
        *ready,
        *([] if chip else [other for other in roster.others if other.identity]),
    ]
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
    from farm.apk import read_build

    build = read_build(matrix.app.apk)
    packages.install(phone, build.paths, timeout=matrix.deadlines.install)
    activity.start(phone, build.package, build.activity or "")
