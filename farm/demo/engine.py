"""What the demo app can do, whichever way it is driven. Failures are AppError."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.client import HTTPException
from typing import Any, cast

from farm.demo import extras
from farm.demo.builds import BUILD_FILE, Flaw
from farm.demo.model import Model, open_graph
from farm.demo.neuron import OPS, Neuron
from farm.demo.phones.apps import Process
from farm.demo.published import GRAPHS, STEPS, SUPPORT_LIST, DemoTier
from farm.demo.store import ModelFile, ModelStore, get
from farm.demo.task import AppError, Task
from farm.demo.tracer import TensorWriter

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
        self._store = ModelStore(process, self._flaws)
        self._neuron = Neuron(process, self._flaws, self._store)
        self._loaded: tuple[DemoTier, Model] | None = None
        self._busy = threading.RLock()
        self.sources = [f"{self._host}/primary", f"{self._host}/fallback"]

    @classmethod
    def of(cls, process: Process) -> Engine:
        """The process's one engine."""
        return cast(Engine, process.state.setdefault("engine", cls(process)))

    def download(self, task: Task) -> None:
        with self._busy:
            self._store.download([source.rstrip("/") for source in self.sources], task)

    def assets(self) -> list[ModelFile]:
        return [self._store.describe(path) for path in self._store.paths()]

    def steps(self, tier: DemoTier) -> list[int]:
        """The counts that the slider offers."""
        return [steps for steps in STEPS if self._store.has(tier.step_table(steps))]

    def notice(self) -> str:
        support: dict[str, str] = {}
        if Flaw.EARLY_NOTICE not in self._flaws:
            with suppress(OSError, HTTPException, ValueError):
                support = json.loads(b"".join(get(self._process, f"{self._host}/{SUPPORT_LIST}")))
        return _NOTICES.get(support.get(self._platform, ""), _UNVERIFIED)

    def generate(
        self,
        tier: DemoTier,
        prompt: str,
        seed: int,
        steps: int,
        task: Task,
        options: Mapping[str, Any] | None = None,
        inputs: Mapping[str, bytes] | None = None,
        trace_folder: str | None = None,
    ) -> bytes:
        """A PNG. `extras` has the options and the inputs."""
        task = self._logged(task)
        wishes = extras.Extras.read(options or {}, inputs or {})
        folder = f"{self._process.external}/trace"
        if self._process.files.exists(f"{folder}.on"):
            trace_folder = trace_folder or folder
        if steps not in self.steps(tier):
            raise AppError(f"There is no table for {steps} steps.")
        if steps == 7 and Flaw.EIGHT_FOR_SEVEN in self._flaws:
            steps = 8
        task.report("ran", prompt=prompt, seed=seed, steps=steps, precision=tier.precision)
        with self._busy, _phase("total", task):
            model = self.load(tier, task)
            model.tracer = TensorWriter(
                self._process.files if trace_folder else None, trace_folder or ""
            )
            first_row = int(Flaw.NEXT_ROW in self._flaws)
            with self._neuron.buffers(), _reading_model():
                with _phase("text_encoder", task):
                    text = model.encode(prompt) * wishes.guidance
                with _phase("denoise", task):
                    latents = []
                    for latent in model.denoise(text, prompt, seed, steps, first_row):
                        latents.append(latent)
                        self._neuron.execute(len(latents))
                        task.report("progress", done=len(latents), total=steps)
                with _phase("vae", task):
                    png = wishes.apply(model.decode(latents[-1]))
            model.tracer.finish()
            return png

    def load(self, tier: DemoTier, task: Task) -> Model:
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

    def self_check(self, tier: DemoTier, task: Task) -> dict[str, bool]:
        """Loads each graph alone, so it cannot tell whether they fit in memory together."""
        passed, task = dict.fromkeys(GRAPHS, False), self._logged(task)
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

    def compile_ops(self, graph: str, first: int, last: int, task: Task) -> int:
        if not 0 <= first <= last < OPS[graph]:
            raise AppError(f"{graph} has no ops {first} to {last}.")
        with self._busy:
            self._unload()
            try:
                return self._neuron.compile_ops(
                    self._neuron.open(task), graph, range(first, last + 1)
                )
            finally:
                self._unload()

    def read(self, path: str) -> bytes:
        return self._store.read(path)

    def clear_cache(self) -> None:
        with self._busy:
            self._unload()
            self._store.remove("compiled")

    def _logged(self, task: Task) -> Task:
        def emit(event: dict[str, Any]) -> None:
            if event["event"] != "ran":  # A prompt does not belong in a log.
                self._process.log("I", "FarmDemo", _log_line(event))
            task.emit(event)

        return replace(task, emit=emit)

    def _unload(self) -> None:
        self._loaded = None
        self._neuron.unload()


def _log_line(event: dict[str, Any]) -> str:
    """In the app's own words, which only a matrix's `log_facts` can explain to the farm."""
    lines = {
        "library": "运行库 {name} 版本 {version} 设备 [{names}]",
        "graph": "图 {name} {how} rc={code} 设备={device} 文件={file}",
        "phase": "耗时 {name} {seconds:.3f} 秒",
        "progress": "第 {done}/{total} 步",
    }
    how = "编译" if event.get("action") == "compiled" else "从缓存恢复"
    return lines[event["event"]].format(**event, how=how, names=",".join(event.get("devices", ())))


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
