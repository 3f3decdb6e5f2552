"""The model's files as the farm itself can read them, whichever driver runs the app."""

from __future__ import annotations

from collections.abc import Sequence

from farm.android import run_as
from farm.android.files import RemoteFile
from farm.android.phone import Phone
from farm.errors import Unsupported
from farm.facts import Asset
from farm.matrix.schema import Matrix
from farm.model.lock import Lock, read_lock

_HASH_SECONDS = 600


def locked_assets(matrix: Matrix) -> tuple[Asset, ...]:
    """Empty while the lock has not been written yet."""
    path = matrix.model.lock
    lock = read_lock(matrix) if path and path.is_file() else None
    return lock.assets if lock else ()


def list_assets(phone: Phone, matrix: Matrix, package: str) -> list[Asset]:
    """Hash `app.assets_dir`. Unsupported if it is not set, or is private in a release build."""
    folder = matrix.app.assets_dir
    if not folder:
        raise Unsupported("the matrix has no app.assets_dir")
    found = run_as.list_files(phone, package, folder)
    return _hashed(phone, package, found, f"{folder}/", matrix.deadlines.download)


def find_compiled(phone: Phone, package: str, lock: Lock | None) -> list[Asset]:
    """The private files that have the size of a published compiled graph, wherever they are."""
    sizes = {asset.bytes for asset in lock.platforms} if lock else set()
    if not sizes or run_as.why_not(phone, package):
        return []
    found = [file for file in run_as.list_files(phone, package, ".") if file.bytes in sizes]
    return _hashed(phone, package, found, "./", _HASH_SECONDS)


def clear_compiled(phone: Phone, matrix: Matrix, package: str) -> None:
    assert matrix.app.compiled_dir
    run_as.remove(phone, package, matrix.app.compiled_dir)


def _hashed(
    phone: Phone, package: str, found: Sequence[RemoteFile], root: str, timeout: float
) -> list[Asset]:
    hashes = run_as.sha256(phone, package, [file.path for file in found], timeout)
    return [Asset(file.path.removeprefix(root), file.bytes, hashes[file.path]) for file in found]
