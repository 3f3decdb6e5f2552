"""What the demo app's buttons do. Its screens are in screens.yaml."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from farm.demo.engine import Engine
from farm.demo.phones.apps import Process
from farm.demo.phones.views import Views
from farm.demo.published import STEPS, TIERS
from farm.demo.task import AppError, Task

_SCREENS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
# Slow enough that the farm can watch a download, and interrupt one.
_CHUNK_SECONDS = 0.01
# Slow enough that a finger can reach Cancel.
_STEP_SECONDS = 0.08


def delete_compiled(process: Process) -> None:
    """The user wants to compile on this phone, so later launches do not download the graphs."""
    Engine.of(process).clear_cache()
    process.files.write(f"{process.no_backup}/compile-here", b"")


class _Spinner:
    """Never the same twice, so its screen is never idle."""

    def __str__(self) -> str:
        return f"{time.monotonic() % 100:.4f}"


class Screens:
    def __init__(self, process: Process) -> None:
        self._process, self._engine = process, Engine.of(process)
        self._image, self._task, self._home = b"", Task(), "welcome"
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
        if not self._process.files.exists(f"{self._process.no_backup}/compile-here"):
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
                self._process.sleep(_STEP_SECONDS)

        values = self._values
        if not values["seed"].isdecimal():
            raise AppError("The seed must be a whole number.")
        request = TIERS[values["tier"]], values["prompt"], int(values["seed"]), values["steps"]
        self._task, values["cancellable"] = Task(show), True
        try:
            self._image = self._engine.generate(*request, self._task)
            values.update(screen="result", saved="")
        except AppError:
            if not self._task.cancelled.is_set():
                raise
            values["screen"] = "editor"
        finally:
            values["cancellable"] = False

    def _cancel(self) -> None:
        self._task.cancelled.set()

    def _save(self) -> None:
        """In two writes, as a large file is, so for a moment it is half there."""
        name, half = f"{uuid.uuid4().hex[:12]}.png", len(self._image) // 2
        path = f"{self._process.shared}/Pictures/FarmDemo/{name}"
        self._process.files.write(path, self._image[:half])
        self._values["saved"] = name
        self._process.sleep(0.1)
        self._process.files.append(path, self._image[half:])

    def _settings(self) -> None:
        self._home, sources = self._values["screen"], self._engine.sources
        self._values.update(source=sources[0], fallback=sources[-1], message="", screen="settings")

    def _use_sources(self) -> None:
        self._engine.sources = [self._values["source"], self._values["fallback"]]
        self._values["message"] = "Sources saved"

    def _self_check(self) -> None:
        results = self._engine.self_check(TIERS[self._values["tier"]], Task())
        self._report(f"{graph}: {'OK' if ok else 'FAILED'}" for graph, ok in results.items())

    def _delete_compiled(self) -> None:
        delete_compiled(self._process)
        self._values["message"] = "Deleted"

    def _list_files(self) -> None:
        entries = self._engine.assets()
        self._report(f"{each.path} · {each.size:,} B · {each.sha256[:12]}" for each in entries)

    def _report(self, lines: Iterable[str]) -> None:
        self._values.update(report="\n".join(lines), screen="report")

    def _back(self) -> None:
        before = {"result": "editor", "report": "settings", "settings": self._home}
        self._values["screen"] = before.get(self._values["screen"], self._values["screen"])
