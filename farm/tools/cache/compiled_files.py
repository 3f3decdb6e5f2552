"""Finds the files that a compile left on a phone, gives them their paths, and copies them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from farm.android import run_as
from farm.app.attempt import Attempt
from farm.app.driver_handle import DriverHandle
from farm.errors import InputError, Unsupported
from farm.facts import Graph
from farm.model import layout
from farm.model.sources.listings import check_path
from farm.words import some

_NO_WAY = (
    "Set `app.compiled_dir` or `app.assets_dir` (a private folder needs a debuggable build), "
    "or use the drop-in class."
)


class CompiledFiles:
    """A file's name is the app's own: relative to the model's root, or a path on the phone."""

    def __init__(self, attempt: Attempt, driver: DriverHandle) -> None:
        self._driver, self._phone = driver, attempt.phone
        self._matrix, self._package = attempt.config.matrix, attempt.config.subject.build.package
        self._folder = self._matrix.app.compiled_dir or self._matrix.app.assets_dir

    def check_readable(self) -> None:
        """Call it before the long compile. The driver reads the files if the farm cannot."""
        if self._folder and not run_as.is_private(self._folder):
            return
        if not (why := run_as.why_not(self._phone, self._package)):
            return
        try:
            self._driver.method("read_asset")
        except Unsupported:
            message = f"The compiled graphs cannot be taken off the phone: {why}."
            raise InputError(message, _NO_WAY) from None
        self._folder = None

    def snapshot(self) -> dict[str, object]:
        """Each file that may be a compiled graph, with a value that changes when it does."""
        if not self._folder:
            with suppress(Unsupported):
                listed = self._driver.ask("list_assets", limit="download")
                return {asset.path: asset for asset in listed}
        with suppress(Unsupported):
            return dict(self._listed(self._folder or "."))
        return {}

    def pull(self, name: str, target: Path) -> None:
        timeout = self._matrix.deadlines.download
        target.parent.mkdir(parents=True, exist_ok=True)
        if not self._folder:
            with suppress(Unsupported):
                self._driver.ask("read_asset", name, target, limit="download")
                return
        paths = [name] if name.startswith("/") else []
        for folder in filter(None, (self._folder or ".", self._matrix.app.assets_dir)):
            listed = () if paths else self._listed(folder)
            paths += [path for path in listed if f"/{path}".endswith(f"/{name}")]
        if not paths:
            raise InputError(f"The app named {name}, which was not found on the phone.", _NO_WAY)
        run_as.pull(self._phone, self._package, min(paths, key=len), target, timeout)

    def _listed(self, folder: str) -> dict[str, int]:
        found = run_as.list_files(self._phone, self._package, folder)
        return {file.path: file.bytes for file in found}


def lay_out(
    globs: Mapping[str, str], graphs: Sequence[Graph], new: Sequence[str], star: str
) -> dict[str, str]:
    """For each path to publish, the file on the phone. `globs` is `layout.tier_graphs`.

    A file that is already at such a path keeps it. Otherwise `star` stands for each *.
    """
    reported = {graph.name: graph.file for graph in graphs if graph.file}
    paths: dict[str, str] = {}
    for graph, glob in globs.items():
        # A path with no {graph} stands for the files of every graph.
        named = [file for name, file in reported.items() if graph == name or not graph]
        placed = {tail: name for name in (*new, *named) if (tail := _tail(glob, name))}
        paths |= placed or _new_paths(graph, glob, named, new, star)
    if not paths:
        message = f"None of {some(new)} fits {some(globs.values())}."
        raise InputError(message, "Correct `model.compiled`.")
    try:
        return {check_path(path): name for path, name in paths.items()}
    except ValueError as error:
        raise InputError(f"A compiled graph cannot be saved: {error}.", "Check --star.") from None


def _new_paths(
    graph: str, glob: str, named: Sequence[str], new: Sequence[str], star: str
) -> dict[str, str]:
    """For the files that the app `named`, or else the new ones with the graph's name in theirs."""
    word = rf"(?<![A-Za-z0-9]){re.escape(graph)}(?![A-Za-z0-9])"
    names = named or [name for name in new if not graph or re.search(word, name)]
    folder, slash, file = glob.rpartition("/")
    by_own_name = not graph and "*" in file
    if not names or (len(names) > 1 and not by_own_name):
        raise InputError(
            f"No one file on the phone is {glob}. The compile left {some(new) or 'none'}.",
            "Have the app report each graph's `file`, set `app.compiled_dir`, or end "
            "`model.compiled` with /* to keep the files' own names.",
        )
    paths = {}
    for name in names:
        own = name.rpartition("/")[2]
        if not by_own_name or layout.matching(file, [own]):
            paths[f"{folder}{slash}{own if by_own_name else file}".replace("*", star)] = name
    return paths


def _tail(glob: str, name: str) -> str:
    tail = "/".join(name.split("/")[-len(glob.split("/")) :])
    return tail if layout.matching(glob, [tail]) else ""
