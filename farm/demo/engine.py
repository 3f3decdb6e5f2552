"""What the demo app can do, whichever way it is driven. Failures are AppError."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from typing import cast

from farm.demo.builds import BUILD_FILE, Flaw
from farm.demo.model import Model, open_graph
from farm.demo.neuron import Neuron
from farm.demo.published import GRAPHS, STEPS, SUPPORT_LIST, Tier
from farm.demo.store import Entry, Store, get
from farm.demo.task import AppError, Task
from farm.virtual.apps import Process

_NOTICES = {"verified": "", "failing": "This app is known not to work on this chip."}
_UNVERIFIED = "Nobody has verified this chip."


class Engine:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._flaws = frozenset(
            json.loads(process.apk.entries.get(BUILD_FILE, b"{}")).get("flaws", ())
        )
        self._host = process.env.get("DEMO_HOST", "")
        self._platform = process.props["ro.board.platform"]
        self._store = Store(process, self._flaws)
        self._neuron = Neuron(process, self._flaws, self._store)
        self._loaded: tuple[Tier, Model] | None = None
        self._busy = threading.RLock()
        self.sources = [f"{self._host}/primary", f"{self._host}/fallback"]

    @classmethod
    def of(cls, process: Process) -> Engine:
        """The process's one engine."""
        return cast(Engine, process.state.setdefault("engine", cls(process)))

    def download(self, task: Task) -> None:
        with self._busy:
            self._store.download([source.rstrip("/") for source in self.sources], task)

    def assets(self) -> list[Entry]:
        return [self._store.describe(path) for path in self._store.paths()]

    def steps(self, tier: Tier) -> list[int]:
        """The counts that the slider offers."""
        return [steps for steps in STEPS if self._store.has(tier.step_table(steps))]

    def notice(self) -> str:
        support: dict[str, str] = {}
        if Flaw.EARLY_NOTICE not in self._flaws:
            with suppress(OSError, HTTPException, ValueError):
                support = json.loads(b"".join(get(self._process, f"{self._host}/{SUPPORT_LIST}")))
        return _NOTICES.get(support.get(self._platform, ""), _UNVERIFIED)

    def generate(self, tier: Tier, prompt: str, seed: int, steps: int, task: Task) -> bytes:
        """A PNG."""
        if steps not in self.steps(tier):
            raise AppError(f"There is no table for {steps} steps.")
        if steps == 7 and Flaw.EIGHT_FOR_SEVEN in self._flaws:
            steps = 8
        with self._busy, _phase("total", task):
            model = self.load(tier, task)
            with self._neuron.buffers(), _reading_model():
                with _phase("text_encoder", task):
                    text = model.encode(prompt)
                with _phase("denoise", task):
                    latents = []
                    for latent in model.denoise(text, prompt, seed, steps):
                        latents.append(latent)
                        self._neuron.execute(len(latents))
                        task.report("progress", done=len(latents), total=steps)
                with _phase("vae", task):
                    return model.decode(latents[-1])

    def load(self, tier: Tier, task: Task) -> Model:
        """A tier stays loaded until another is used."""
        with self._busy:
            if self._loaded and self._loaded[0] == tier:
                return self._loaded[1]
            self._unload()
            with _reading_model():
                model = Model(self._store.read, tier, self._platform)
            try:
                adapter = self._neuron.open(task)
                for graph in GRAPHS:
                    self._neuron.load(adapter, tier, graph, task, keep=True)
            except AppError:
                self._unload()
                raise
            self._neuron.free_workspace()
            self._loaded = tier, model
            return model

    def self_check(self, tier: Tier, task: Task) -> dict[str, bool]:
        """Loads each graph alone, so it cannot tell whether they fit in memory together."""
        passed = dict.fromkeys(GRAPHS, False)
        with self._busy:
            self._unload()
            adapter = self._neuron.open(task)
            for graph in GRAPHS:
                with suppress(AppError), _reading_model():
                    open_graph(self._store.read(tier.graph(graph)))
                    self._neuron.load(adapter, tier, graph, task, keep=False)
                    passed[graph] = True
                self._unload()
        return passed

    def clear_cache(self) -> None:
        with self._busy:
            self._unload()
            self._store.remove("compiled")

    def _unload(self) -> None:
        self._loaded = None
        self._neuron.unload()


@contextmanager
def _phase(name: str, task: Task) -> Iterator[None]:
    began = time.perf_counter()
    yield
    task.report("phase", name=name, seconds=time.perf_counter() - began)


@contextmanager
def _reading_model() -> Iterator[None]:
    try:
        yield
    except AppError:
        raise
    # On damaged files, json, numpy and onnxruntime raise errors with no narrower base.
    except Exception as error:
        raise AppError(f"The model could not be run: {error}") from error
