"""A reference that is small enough to commit: a sample of each tensor, in one .npz file."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Sequence

import numpy as np

from farm.errors import InputError
from farm.tools.trace.formats import INDEX
from farm.tools.trace.measure import SAMPLE, scan
from farm.tools.trace.tensor import Tensor

_BUDGET = 1 << 20
_FEWEST = 128


@np.errstate(all="ignore")
def shrink(tensors: Sequence[Tensor]) -> bytes:
    """The same tensors always give the same bytes."""
    count = max(_FEWEST, min(SAMPLE, _BUDGET // (4 * len(tensors))))
    entries, saved = [], io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:

        def add(name: str, data: bytes) -> None:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)

        for number, tensor in enumerate(tensors):
            if tensor.damage:
                raise InputError(f"`{tensor.name}`: {tensor.damage}.", "Record the trace again.")
            sample = scan(tensor, count).sample
            add(f"{number}.raw", sample.astype("<f4").tobytes())
            entry = {"file": f"{number}.raw", "name": tensor.name, "shape": tensor.shape}
            if not tensor.by_file_name:
                entry |= {"step": tensor.step, "graph": tensor.graph, "role": tensor.role}  # type: ignore[dict-item]
            entries.append({**entry, "sampled": len(sample)})
        add(INDEX, json.dumps({"format": 1, "tensors": entries}).encode())
    return saved.getvalue()
