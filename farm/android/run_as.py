"""An app's own files and loaded libraries. Android shows the private ones of a debuggable build.

A path is relative to the app's data folder (`files/model`), or absolute. One outside that folder is
read by the shell, so a caller need not know which kind it has.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.android import activity, files
from farm.android.files import RemoteFile
from farm.android.phone import Phone
from farm.android.shell import Output
from farm.errors import FarmFault, InputError, Unsupported

_DATA_FOLDER = re.compile(r"/data/(?:data|user(?:_de)?/\d+)/[^/]+(?:/|$)")
_MAPPED_LIBRARY = re.compile(r" (/\S.*\.so)(?: \(deleted\))?$", re.MULTILINE)
_REMOVE_SECONDS = 300


@dataclass(frozen=True)
class _AsApp(Phone):
    """The phone, with every command run as the app's user."""

    package: str = ""

    def run(
        self, argv: Sequence[str], *, timeout: float | None = None, check: bool = True
    ) -> Output:
        return super().run(["run-as", self.package, *argv], timeout=timeout, check=check)


def is_private(path: str) -> bool:
    """Whether only `run-as` can read it."""
    return not path.startswith("/") or bool(_DATA_FOLDER.match(path))


def why_not(phone: Phone, package: str) -> str:
    """Why the app's private files cannot be read, or ""."""
    try:
        _enter(phone, package, ".")
    except Unsupported as error:
        return error.message
    return ""


def list_files(phone: Phone, package: str, folder: str) -> list[RemoteFile]:
    """Every file below the folder. Each path starts with `folder`, as it was given."""
    user, root = _enter(phone, package, folder)
    return [
        replace(file, path=folder.rstrip("/") + file.path.removeprefix(root.rstrip("/")))
        for file in files.list_files(user, root)
    ]


def sha256(
    phone: Phone, package: str, paths: Iterable[str], timeout: float = 1800
) -> dict[str, str]:
    paths = list(paths)
    hashes = files.sha256(phone, [path for path in paths if not is_private(path)], timeout)
    if private := [path for path in paths if is_private(path)]:
        user, home = _enter(phone, package, ".")
        whole = {path: _join(home, path) for path in private}
        found = files.sha256(user, whole.values(), timeout)
        hashes |= {path: found[whole[path]] for path in private}
    return hashes


def pull(phone: Phone, package: str, path: str, target: Path, timeout: float = 1800) -> None:
    """`target` is replaced by the whole file, or left as it was."""
    if not is_private(path):
        phone.pull(path, target)
        return
    argv = ["run-as", package, "cat", _enter(phone, package, path)[1]]
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        with (scratch := Path(folder, "file")).open("wb") as file:
            phone.run_into(argv, file, timeout=timeout)
        scratch.replace(target)


def remove(phone: Phone, package: str, path: str) -> None:
    """Remove a file or folder of the app's, and prove that it is gone."""
    if not is_private(path):
        files.remove(phone, path)
        return
    user, whole = _enter(phone, package, path)
    if not _DATA_FOLDER.sub("", whole, 1):
        raise InputError(f"{path!r} is all of the app's data", "Name a folder inside it.")
    output = user.run(["rm", "-rf", whole], timeout=_REMOVE_SECONDS, check=False)
    if files.presence(user, whole) != "absent":
        raise FarmFault(f"{phone.serial}: {whole} is still there after `rm -rf`: {output.brief}")


def loaded_libraries(phone: Phone, package: str) -> list[str]:
    """The paths of the libraries in the app's main process. Those inside its APK have none."""
    user, _ = _enter(phone, package, ".")
    paths = [f"/proc/{pid}/maps" for pid in activity.pids(phone, package)]
    # The process may end at any moment, and then it has none.
    maps = user.run(["cat", *paths], check=False).stdout if paths else ""
    return list(dict.fromkeys(_MAPPED_LIBRARY.findall(maps)))


def _enter(phone: Phone, package: str, path: str) -> tuple[Phone, str]:
    """Who can read the path, and its absolute form. Unsupported if nobody can."""
    if not is_private(path):
        return phone, path
    if not package:
        raise Unsupported(f"a native program has no private files, such as {path}")
    user = _AsApp(phone.server, phone.serial, phone.timeout, package=package)
    output = user.run(["pwd"], check=False)
    home = output.stdout.strip()
    if output.code or not home.startswith("/"):
        raise Unsupported(f"the app's private files need a debuggable build ({output.brief})")
    return user, _join(home, path)


def _join(home: str, path: str) -> str:
    if ".." in path.split("/"):
        raise InputError(f"{path!r} holds '..'", "Write the path from the app's data folder.")
    return posixpath.normpath(posixpath.join(home, path))
