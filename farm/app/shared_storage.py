"""Looks for model files where an uninstall leaves them, and where people push them by hand."""

from __future__ import annotations

import mimetypes
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from farm.android import files
from farm.android.files import RemoteFile
from farm.android.phone import FARM_DIR, Phone
from farm.matrix.inputs import MODEL_FILE_NAME
from farm.matrix.schema import Matrix
from farm.model import layout
from farm.model.lock import Lock

_ROOTS = ("/sdcard", "/sdcard/Android/media", "/data/local/tmp")
# Android keeps an app out of other apps' folders in Android/data and Android/obb.
_NOT_SEARCHED = ("/sdcard/Android", "/sdcard/DCIM", FARM_DIR)
_TELLING_SIZE = 1 << 20
"""Two files of this size or more seldom have the same size by chance."""
_LARGE = 100 << 20
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst")
_PACKAGES = (".apk", ".apks", ".xapk", *_ARCHIVES)
_TABLE_NAME = re.compile(
    r"(?i)(?<![a-z])(?:(?:time)?steps?|sigmas?)[_-]?\d|\d[_-]?steps?(?![a-z])|\.(?:raw|fp?16|fp?32)$"
)


@dataclass(frozen=True)
class FoundFiles:
    locked: list[RemoteFile]
    """Files of the matrix's model."""
    possible: list[RemoteFile]
    """Files that may be."""
    archives: list[RemoteFile]
    """Any archive may hold a model, but a person's phone has many that do not."""


def find_model_files(
    phone: Phone, matrix: Matrix, lock: Lock | None, skipped: Sequence[str] = ()
) -> FoundFiles:
    found = _files(phone, (*matrix.app.other_files, *skipped))
    assets = lock.assets if lock else ()
    names = {posixpath.basename(path) for path in layout.all_tables(matrix)}
    names |= {posixpath.basename(a.path) for a in assets if MODEL_FILE_NAME.fullmatch(a.path)}
    exact = {(posixpath.basename(asset.path), asset.bytes) for asset in assets}
    sizes = {asset.bytes for asset in assets if asset.bytes >= _TELLING_SIZE}
    locked, possible = [], []
    for file in found:
        name = posixpath.basename(file.path)
        if (name, file.bytes) in exact and (name in names or file.bytes in sizes):
            locked.append(file)
        elif name in names or (file.bytes in sizes if lock else _looks_like_a_model(file)):
            possible.append(file)
    archives = [file for file in found if file.path.lower().endswith(_ARCHIVES)]
    return FoundFiles(locked, possible, archives)


def _looks_like_a_model(file: RemoteFile) -> bool:
    """By its ending; or it is large or named as a table, and no video, archive or document."""
    if MODEL_FILE_NAME.fullmatch(file.path):
        return True
    known = mimetypes.guess_type(file.path)[0] or file.path.lower().endswith(_PACKAGES)
    table = _TABLE_NAME.search(posixpath.basename(file.path))
    return (file.bytes >= _LARGE or bool(table)) and not known


def _files(phone: Phone, others: Sequence[str]) -> list[RemoteFile]:
    places = [f"{root}/{name}" for root in _ROOTS for name in files.scan(phone, root)[0]]
    searched = [place for place in places if place not in (*_NOT_SEARCHED, *others)]
    skipped = tuple(f"{each}/" for each in others)
    found = files.readable_files(phone, searched)
    return [file for file in found if not f"{file.path}/".startswith(skipped)]
