"""The first bad build in a folder of APKs, found by running one cell with pytest."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from farm.android.apk import Build, read_build
from farm.errors import EXIT_USAGE, FarmError, FarmFault, InputError
from farm.results import store
from farm.results.summary import CellRecord
from farm.signals import stop_like_ctrl_c
from farm.words import some


@dataclass(frozen=True)
class FirstBad:
    good: Build
    bad: Build
    cell: CellRecord
    notes: list[str]


def read_series(folder: Path) -> list[Build]:
    """The app's builds in the folder, oldest first. Test APKs and copies are ignored."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder", "Name a folder that holds one APK a build.")
    files = [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".apk"]
    found = [read_build([path]) for path in files if not path.name.startswith(".")]
    apps = {
        build.sha256: build
        for build in found
        if all(target == build.package for _, target in build.instrumentations)
    }
    builds = sorted(apps.values(), key=lambda build: build.version_code)
    if len(packages := {build.package for build in builds}) > 1:
        raise InputError(f"{folder} holds several apps: {some(sorted(packages))}", "Keep one.")
    if len(builds) < 2:
        raise InputError(f"{folder} holds fewer than two builds", "Add a good APK and a bad one.")
    for one, other in pairwise(builds):
        if one.version_code == other.version_code:
            raise InputError(
                f"{one.paths[0]} and {other.paths[0]} both have version code {one.version_code}",
                "Builds are ordered by version code: remove one of the two.",
            )
    return builds


def bisect(builds: Sequence[Build], run: Callable[[Build], CellRecord]) -> FirstBad:
    """Check both ends, then halve. Only a pass is good, and only a failure is bad."""
    good, bad = 0, len(builds) - 1
    failures: dict[int, CellRecord] = {}

    def fails(index: int) -> bool:
        cell = run(builds[index])
        if cell.outcome not in ("passed", "failed"):
            raise FarmFault(
                f"build {builds[index].version_code} ended {cell.outcome} ({cell.message}), which "
                f"is neither good nor bad. Builds {builds[good].version_code} to "
                f"{builds[bad].version_code} are still in question.",
                cell.fix or "Clear that, then bisect those builds again.",
            )
        if cell.outcome == "failed":
            failures[index] = cell
        return index in failures

    if not fails(bad):
        raise FarmError(
            f"the newest build, {builds[bad].version_code}, passes, so there is nothing to find",
            "Check the test and the chip. `farm history` shows whether the cell is flaky.",
        )
    if fails(good):
        raise FarmError(
            f"the oldest build, {builds[good].version_code}, fails too ({failures[good].cause})",
            "If it once passed, the model, the goldens or the phone has changed: see "
            "`farm history`. Otherwise add older builds.",
        )
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if fails(middle) else (middle, bad)
    sought = failures[len(builds) - 1].cause
    notes = [
        f"Build {builds[index].version_code} failed with {cell.cause}, and the newest with "
        f"{sought}: there may be two faults. Bisect the builds after it for the second."
        for index, cell in sorted(failures.items())
        if cell.cause != sought
    ]
    return FirstBad(builds[good], builds[bad], failures[bad], notes)


class CellRunner:
    """Runs one cell in a pytest of its own. Each build's results stay under `results`."""

    def __init__(self, test: str, args: Sequence[str], results: Path, newest: Build) -> None:
        for arg in args:
            if arg.partition("=")[0] in ("--apk", "--reuse"):
                raise InputError(f"{arg} does not go with bisect", "Each build is installed fresh.")
        self._selection = [test, *args, "--fresh"]
        self._results = results
        self.test = self._only_cell(newest)

    def _only_cell(self, build: Build) -> str:
        code, output = self._pytest(build, "--collect-only", "--verbosity=-1", "--color=no")
        listing = output.partition("\n\n")[0] if code == 0 else ""
        cells = [line for line in listing.splitlines() if ".py::" in line]
        if len(cells) == 1:
            return cells[0]
        found = "\n  ".join(cells[:12]) if cells else output.strip()[-1500:]
        raise InputError(
            f"bisect runs one cell, and that selects {len(cells)}:\n  {found}",
            "Give one node id, as `pytest --collect-only -q` prints it, or narrow with --chip.",
        )

    def __call__(self, build: Build) -> CellRecord:
        folder = self.folder(build)
        store.prepare_folder(folder)  # A summary from an earlier bisection must never be read.
        code, output = self._pytest(build)
        if (folder / store.SUMMARY).exists():
            for cell in store.read_summary(folder).cells:
                if cell.test == self.test:
                    return cell
        raise (InputError if code == EXIT_USAGE else FarmFault)(
            f"pytest exited {code} with no result for build {build.version_code}:\n{output[-1500:]}"
        )

    def folder(self, build: Build) -> Path:
        return self._results / str(build.version_code)

    def _pytest(self, build: Build, *more: str) -> tuple[int, str]:
        ours = [f"--apk={build.paths[0]}", f"--results={self.folder(build)}", *more]
        # The run has its own deadlines. If we are stopped, it is given time to free its phone.
        with (
            subprocess.Popen(
                [sys.executable, "-m", "pytest", *self._selection, *ours],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                process_group=0,  # Or Ctrl-C would reach it twice: from the terminal, and from us.
            ) as process,
            stop_like_ctrl_c(),
        ):
            try:
                output, _ = process.communicate()
            except KeyboardInterrupt:
                process.terminate()
                process.communicate()
                raise
        return process.returncode, output
