"""Reads what is under test, so that a bad file stops the run before any phone is touched."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from farm.android.apk import Build, program_build, read_build
from farm.app.config import BuildUnderTest
from farm.drivers.instrument import runner_of
from farm.drivers.registry import driver_class
from farm.drivers.template import reference_path
from farm.drivers.ui.driver import checked_settings
from farm.errors import InputError
from farm.matrix.cells import main_request
from farm.matrix.load import locate
from farm.matrix.schema import Matrix
from farm.model.lock import read_lock
from farm.run.selection import Cell


def read_subject(matrix: Matrix, apk: Sequence[Path], cells: Sequence[Cell]) -> BuildUnderTest:
    """Older builds are read only if a cell upgrades: a runner of other checks may lack them."""
    upgrades = any(cell.older is not None for cell in cells)
    build = build_under_test(matrix, apk)
    older = []
    for index, paths in enumerate(matrix.app.upgrade_from if upgrades else ()):
        key = f"app.upgrade_from.{index}"
        older.append(_read(matrix, key, paths))
        if older[-1].package != build.package:
            raise InputError(
                f"{locate(matrix, key)}: {paths[0]} is {older[-1].package}, not {build.package}",
                "list older builds of the app under test",
            )
    _check_trace_references(matrix, cells)
    return BuildUnderTest(build, _helper(matrix, build), tuple(older), read_lock(matrix))


def build_under_test(matrix: Matrix, apk: Sequence[Path]) -> Build:
    command = matrix.app.command if matrix.app.driver == "command" else None
    if command and not matrix.app.apk:
        return program_build(command.program, command.files)
    return read_build(apk) if apk else _read(matrix, "app.apk", matrix.app.apk)


def _check_trace_references(matrix: Matrix, cells: Sequence[Cell]) -> None:
    tiers = {cell.tier for cell in cells if cell.check == "trace" and cell.tier}
    for name in sorted(tiers) if matrix.trace.reference else ():
        path = reference_path(matrix, main_request(matrix, matrix.model.tiers[name]))
        if not path.exists():
            raise InputError(
                f"{locate(matrix, 'trace.reference')}: {path} does not exist",
                "Make it with `farm trace record`, or remove trace.reference.",
            )


def _helper(matrix: Matrix, build: Build) -> Build | None:
    if matrix.app.ui:
        checked_settings(matrix)
    if matrix.app.driver != "instrument" or not matrix.app.instrument:
        driver_class(matrix)
        return None
    key = "app.instrument.test_apk"
    helper = _read(matrix, key, [matrix.app.instrument.test_apk])
    if not runner_of(helper, build.package):
        raise InputError(
            f"{locate(matrix, key)}: {helper.paths[0]} does not instrument {build.package}, "
            f"the package of {build.paths[0]}",
            "name the app's own APK, and the test APK that was built for it (docs/instrument.md)",
        )
    return helper


def _read(matrix: Matrix, key: str, paths: Sequence[Path]) -> Build:
    try:
        return read_build(paths)
    except InputError as error:
        raise InputError(f"{locate(matrix, key)}: {key}: {error.message}", error.fix) from None
