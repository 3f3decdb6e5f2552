"""What the demo app's buttons do. Its screens are in screens.yaml."""

from __future__ import annotations

import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from farm.demo.engine import Engine
from farm.demo.published import STEPS, TIERS
from farm.demo.task import AppError, Task
from farm.virtual.apps import Process
from farm.virtual.views import Views

_SCREENS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
# Slow enough that the farm can watch a download, and interrupt one.
_CHUNK_SECONDS = 0.01


class _Spinner:
    """Never the same twice, so its screen is never idle."""

    def __str__(self) -> str:
        return f"{time.monotonic() % 100:.4f}"


class Screens:
    def __init__(self, process: Process) -> None:
        self._process, self._engine = process, Engine.of(process)
        self._image = b""
        self._values: dict[str, Any] = {"screen": "starting", "spinner": _Spinner()}
        self._values |= {"tier": next(iter(TIERS)), "prompt": "", "seed": "42", "steps": STEPS[-1]}

    def open(self) -> None:
        if self._process.state.setdefault("screens", self) is self:
            Views(self._process, _SCREENS, self._values, self._act).show()
            self._act("start")

    def _act(self, action: str) -> None:
        try:
            getattr(self, f"_{action}")()
        except (AppError, OSError) as error:
            self._process.log("E", "FarmDemo", str(error))
            self._values.update(screen="error", error=str(error))

    def _start(self) -> None:
        self._values["notice"] = self._engine.notice()
        if not self._process.files.exists(f"{self._process.no_backup}/downloaded"):
            self._values["screen"] = "welcome"
            return
        with suppress(AppError):  # Offline, the model that is there will do.
            self._engine.download(Task())
        self._choose()

    def _download(self) -> None:
        def show(event: dict[str, Any]) -> None:
            self._values["progress"] = f"{event['done'] / 1e6:.2f} / {event['total'] / 1e6:.2f} MB"
            self._process.sleep(_CHUNK_SECONDS)

        self._engine.download(Task(show))
        self._choose()

    def _choose(self) -> None:
        stops, steps = self._engine.steps(TIERS[self._values["tier"]]), self._values["steps"]
        steps = steps if steps in stops else max(stops, default=0)
        self._values.update(stops=stops, steps=steps, screen="editor")

    def _generate(self) -> None:
        def show(event: dict[str, Any]) -> None:
            if event["event"] == "progress":
                values["progress"] = f"Step {event['done']} of {event['total']}"

        values = self._values
        if not values["seed"].isdecimal():
            raise AppError("The seed must be a whole number.")
        request = TIERS[values["tier"]], values["prompt"], int(values["seed"]), values["steps"]
        self._image = self._engine.generate(*request, Task(show))
        values.update(screen="result", saved="")

    def _save(self) -> None:
        """In two writes, as a large file is, so for a moment it is half there."""
        name, half = f"{uuid.uuid4().hex[:12]}.png", len(self._image) // 2
        path = f"{self._process.shared}/Pictures/FarmDemo/{name}"
        self._process.files.write(path, self._image[:half])
        self._values["saved"] = name
        self._process.sleep(0.1)
        self._process.files.append(path, self._image[half:])

    def _back(self) -> None:
        if self._values["screen"] == "result":
            self._values["screen"] = "editor"
