"""Which goldens the matrix needs, which it has, and which it no longer uses."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import Literal

from PIL import Image

from farm.errors import InputError
from farm.goldens.golden import BadGolden, Golden, Key, key_of
from farm.goldens.store import GoldenStore
from farm.goldens.versions import Versions
from farm.matrix.cells import image_requests
from farm.matrix.schema import Matrix

Status = Literal["ok", "custom", "missing", "stale", "unused", "damaged", "unpinned"]


@dataclass(frozen=True)
class InventoryRow:
    status: Status
    key: Key
    golden: Golden | None = None
    note: str = ""


def wanted(matrix: Matrix) -> list[Key]:
    """The requests of every profile."""
    profiles = matrix.profiles.values()
    return list(dict.fromkeys(key_of(r) for p in profiles for r in image_requests(matrix, p)))


def unused(matrix: Matrix) -> list[Golden]:
    _refuse_damaged_inputs(matrix)
    keys = set(wanted(matrix))
    return [
        golden for golden in GoldenStore(matrix.goldens).all() if not _in_use(golden, matrix, keys)
    ]


def _refuse_damaged_inputs(matrix: Matrix) -> None:
    """An input's bytes are part of its request, so a damaged one makes goldens look unused."""
    requests = (each for one in matrix.profiles.values() for each in image_requests(matrix, one))
    for file in {file for request in requests for file in request.inputs.values()}:
        if file.name.lower().endswith((".png", ".jpg", ".jpeg", ".webp")):
            try:
                Image.open(io.BytesIO(file.data)).load()
            except (OSError, SyntaxError):
                message = f"the input {file.name} is not a whole picture"
                raise InputError(message, "Restore the file. Nothing was removed.") from None


def list_entries(matrix: Matrix) -> list[InventoryRow]:
    """Every golden, then every request that leaves some chip of the matrix without one."""
    keys, goldens, versions = wanted(matrix), GoldenStore(matrix.goldens).all(), Versions(matrix)
    entries = [_entry(golden, matrix, set(keys), versions) for golden in goldens]
    gaps = (_gap(key, goldens, matrix, versions) for key in keys)
    return [*entries, *filter(None, gaps)]


def _gap(
    key: Key, goldens: list[Golden], matrix: Matrix, versions: Versions
) -> InventoryRow | None:
    made = [golden.provenance for golden in goldens if golden.provenance.key == key]
    usable = [one for one in made if matrix.virtual or not one.virtual]
    covered = {one.for_chip for one in usable if not one.pin}
    exact = {one.for_chip for one in usable if not versions.differ(one.model, versions.current)}
    if None not in covered and (lacking := [c for c in matrix.chips if c not in covered]):
        return InventoryRow("missing", key, note=f"for {', '.join(lacking)}" if made else "")
    if matrix.pin_goldens and (loose := [chip for chip in matrix.chips if chip not in exact]):
        return InventoryRow("unpinned", key, note=f"for {', '.join(loose)}")
    return None


def _in_use(golden: Golden, matrix: Matrix, keys: set[Key]) -> bool:
    made = golden.provenance
    asked_for = made.key in keys or (made.custom and made.tier in matrix.model.tiers)
    return asked_for and (made.for_chip is None or made.for_chip in matrix.chips)


def _entry(golden: Golden, matrix: Matrix, keys: set[Key], versions: Versions) -> InventoryRow:
    key = golden.provenance.key
    if not _in_use(golden, matrix, keys):
        return InventoryRow("unused", key, golden)
    try:
        golden.read()
        golden.read_trace()
    except BadGolden as error:
        return InventoryRow("damaged", key, golden, f"{error.message}. {error.fix}")
    if versions.differ(golden.provenance.model, versions.current):
        return InventoryRow("stale", key, golden, "from another model version")
    return InventoryRow("ok" if key in keys else "custom", key, golden)
