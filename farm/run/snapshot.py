"""A run works from copies of the builds, so that a rebuild cannot change what it tests."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from farm.android.apk import Build, program_build, read_build
from farm.app.config import BuildUnderTest
from farm.errors import FarmFault, InputError
from farm.matrix.schema import Matrix


@contextmanager
def snapshot(
    matrix: Matrix, subject: BuildUnderTest, folder: Path
) -> Iterator[tuple[Matrix, BuildUnderTest]]:
    """The same matrix and subject, with every file that reaches a phone copied into `folder`."""
    originals: dict[Path, Path] = {}

    def copy(path: Path) -> Path:
        target = folder / str(len(originals)) / path.name
        try:
            target.parent.mkdir(parents=True)
            (shutil.copytree if path.is_dir() else shutil.copy)(path, target)
        except FileNotFoundError:
            raise _changed(path) from None
        originals[target] = path
        return target

    def copied(build: Build, libraries: Sequence[Path] = ()) -> Build:
        paths = [copy(path) for path in build.paths]
        try:
            same = read_build(paths) if build.package else program_build(paths[0], libraries)
        except InputError:
            raise _changed(build.paths[0]) from None
        if same.sha256 != build.sha256:
            raise _changed(build.paths[0])
        return same

    try:
        command = matrix.app.command if matrix.app.driver == "command" else None
        libraries = tuple(map(copy, command.files if command else ()))
        build = copied(subject.build, libraries)
        helper = subject.helper and copied(subject.helper)
        older = tuple(map(copied, subject.older))
        if command:
            program = copy(command.program) if build.package else build.paths[0]
            files = {"program": program, "files": libraries}
            app = matrix.app.model_copy(update={"command": command.model_copy(update=files)})
            matrix = matrix.model_copy(update={"app": app})
        yield matrix, replace(subject, build=build, helper=helper, older=older, originals=originals)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _changed(path: Path) -> FarmFault:
    return FarmFault(f"{path} changed while the run was starting", cause="input-changed")
