"""The app's use of Neuron, simulated: adapters, compiled graphs, NPU memory and their logs."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from farm.demo.builds import ADAPTERS, Flaw
from farm.demo.phones.apps import Adapter, DlopenError, Process
from farm.demo.published import DemoTier, compile_graph
from farm.demo.store import ModelStore
from farm.demo.task import AppError, Task

_UNMAPPABLE = 6
_RELEASE = "ro.build.version.release"
_PART = "ro.vendor.soc.model.part_name"
_MIB = 1024**2
_COMPILE_SECONDS = 0.15
_STEP_SECONDS = 0.004
_APUSYS_PID = 1370
# As many as a full-size model has. The demo's own graphs are far smaller.
OPS = {"dit0": 3398, "dit1": 3846, "dit2": 3800, "dit3": 3512, "vae": 277}
_FUSED_GELU = "dit2", 2417
_NO_DEVICE = ("Found an unsupported target: APUSYS_2_0", "Cannot prepare execution.")
_WRONG_BYTES = (
    "The header of DLA is invalid",
    "Cannot set a nullptr compiled network.",
    "NeuronModel_restoreFromCompiledNetwork - Failed to load compiled network",
)
_BAD_OP = ("Fail to compile the model.", "Cannot prepare execution.")
_NO_MEMORY = ("APUSysEngine::createInstance() failed", "Cannot prepare execution.")


class Neuron:
    def __init__(self, process: Process, flaws: frozenset[str], store: ModelStore) -> None:
        self._process = process
        self._flaws = flaws
        self._store = store
        self._platform = process.props["ro.board.platform"]
        blocked = Flaw.OLD_BLOCKLIST in flaws and process.props["ro.product.model"] == "2311DRK48G"
        self._device = "cpu" if blocked else "mtk-mdla"
        self._workspace = 0

    def open(self, task: Task) -> Adapter:
        """An adapter may be a shim with no devices, so look on until one has some."""
        adapter = None
        for name in ADAPTERS:
            try:
                adapter = self._process.dlopen(name)
            except DlopenError as error:
                self._process.log("E", "AdapterShimApi", str(error))
                self._process.log("E", "AdapterShimApi", f"Unable to open library {name}")
                continue
            self._process.log("I", "litert", f"Loading MediaTek NeuronAdapter .so from: {name}")
            self._process.log("I", "litert", f"Neuron api version: {adapter.version}")
            if adapter.devices or Flaw.FIRST_ADAPTER in self._flaws:
                break
        if adapter is None:
            raise AppError("No Neuron adapter could be opened.")
        task.report("library", name=adapter.name, version=adapter.version, devices=adapter.devices)
        if self._device == "cpu":
            self._process.log("I", "tflite", "Created TensorFlow Lite XNNPACK delegate for CPU.")
        return adapter

    def load(self, adapter: Adapter, tier: DemoTier, graph: str, task: Task, *, keep: bool) -> None:
        """Restores the graph, or compiles it and, with `keep`, caches the result."""
        own = tier.compiled(self._platform, graph)
        cached = self._store.cached(own)
        compiled = compile_graph(self._platform, tier, graph)
        errors: tuple[str, ...]
        if not adapter.devices:
            errors = _NO_DEVICE
        elif cached and self._store.read(cached) != compiled:
            errors = _WRONG_BYTES
        elif cached:
            errors = () if self._occupy(graph, compiling=False) else _NO_MEMORY
        else:
            errors = self._compile(graph, range(OPS[graph]))
        for line in errors:
            self._process.log("E", "neuron", line)
        if keep and not cached and not errors:
            self._store.write(own, compiled)
        code, device = (_UNMAPPABLE, "") if errors else (0, self._device)
        action = "restored" if cached else "compiled"
        task.report(
            "graph", name=graph, action=action, code=code, file=cached or own, device=device
        )
        if errors:
            raise AppError(f"{graph} did not load: rc={code}", code)

    def compile_ops(self, adapter: Adapter, graph: str, ops: range) -> int:
        """The result code for a part of a graph."""
        errors = self._compile(graph, ops) if adapter.devices else _NO_DEVICE
        for line in errors:
            self._process.log("E", "neuron", line)
        return _UNMAPPABLE if errors else 0

    def free_workspace(self) -> None:
        self._process.release(self._workspace)
        self._workspace = 0

    def unload(self) -> None:
        self.free_workspace()
        self._process.release()

    @contextmanager
    def buffers(self) -> Iterator[None]:
        """These are DMA-BUF memory, which no kill can reclaim: without it, the kernel dies."""
        size = (4000 if Flaw.HUGE_BUFFERS in self._flaws else 200) * _MIB
        if not self._process.allocate(size):
            self._process.panic()
        if Flaw.COPIES_WEIGHTS in self._flaws and self._process.props[_RELEASE] == "14":
            for _ in range(10):
                size += 430 * _MIB * self._process.allocate(430 * _MIB)
                self._process.sleep(0.05)
        try:
            yield
        finally:
            self._process.release(size)

    def execute(self, step: int) -> None:
        self._process.sleep(_STEP_SECONDS)
        if step == 3 and Flaw.MT6899_FAST_PATH in self._flaws and self._platform == "mt6899":
            library = "/vendor/lib64/mt6899/libneuron_runtime.8.so"
            self._process.crash(signal.SIGSEGV, library=library)

    def _compile(self, graph: str, ops: range) -> tuple[str, ...]:
        """The lines that a failure logs."""
        fused = Flaw.FUSED_GELU in self._flaws and self._process.props.get(_PART) == "MT6897Z_B/ZA"
        if fused and graph == _FUSED_GELU[0] and _FUSED_GELU[1] in ops:
            self._process.sleep(_COMPILE_SECONDS)
            return _BAD_OP
        return () if self._occupy(graph, compiling=True) else _NO_MEMORY

    def _occupy(self, graph: str, *, compiling: bool) -> bool:
        """Takes the graph's memory, and a workspace for as long as it compiles."""
        weights, workspace = (25 * _MIB, 900 * _MIB) if graph == "vae" else (444 * _MIB, 680 * _MIB)
        if not self._process.allocate(weights + workspace * compiling):
            line = "| open apusys device node fail, errno(12/Out of memory)|"
            self._process.log(
                "E", "apusys", f"apusysSession_createInstance: {line}", pid=_APUSYS_PID
            )
            return False
        if compiling:
            self._process.sleep(_COMPILE_SECONDS)
            self._workspace += workspace
            if Flaw.KEEPS_WORKSPACE not in self._flaws:
                self.free_workspace()
        return True
