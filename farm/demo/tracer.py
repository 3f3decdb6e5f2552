"""Writes a trace as an app would: one raw file of tensors, and an index."""

from __future__ import annotations

import json
from typing import Any

from numpy.typing import NDArray

from farm.demo.phones.apps import Files


class TensorWriter:
    """With no `files`, tracing is off."""

    def __init__(self, files: Files | None, folder: str = "") -> None:
        self._files, self._folder = files, folder
        self._index: list[dict[str, object]] = []
        self._data = bytearray()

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
        place = {"name": name, "step": step, "graph": graph, "role": role}
        form = {"dtype": values.dtype.name, "shape": values.shape, "scale": scale}
        self._index.append({"file": "tensors.raw", "offset": len(self._data), **place, **form})
        self._data += values.tobytes()

    def finish(self) -> None:
        if self._files is not None:
            self._files.write(f"{self._folder}/tensors.raw", bytes(self._data))
            index = json.dumps({"format": 1, "tensors": self._index})
            self._files.write(f"{self._folder}/trace.json", index.encode())
