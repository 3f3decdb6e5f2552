"""Writes a trace as an app would: one raw file for each tensor, and then an index."""

from __future__ import annotations

import json
from typing import Any

from numpy.typing import NDArray

from farm.virtual.apps import Files


class Tracer:
    """With no `files`, tracing is off."""

    def __init__(self, files: Files | None, folder: str = "") -> None:
        self._files, self._folder = files, folder
        self._index: list[dict[str, object]] = []

    def add(
        self,
        name: str,
        step: int | None,
        graph: str,
        role: str,
        values: NDArray[Any],
        scale: float | None = None,
    ) -> None:
        if self._files is None:
            return
        file = f"{len(self._index)}.raw"
        self._files.write(f"{self._folder}/{file}", values.tobytes())
        place = {"file": file, "name": name, "step": step, "graph": graph, "role": role}
        self._index.append(place | {"dtype": values.dtype.name, "shape": values.shape})
        self._index[-1]["scale"] = scale

    def finish(self) -> None:
        if self._files is not None:
            index = json.dumps({"format": 1, "tensors": self._index})
            self._files.write(f"{self._folder}/trace.json", index.encode())
