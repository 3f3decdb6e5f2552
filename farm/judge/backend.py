"""Proof that the NPU ran. A right picture proves nothing: the CPU draws the same one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from farm.errors import Unsupported
from farm.judge import logrules
from farm.judge.diagnose import Evidence, adapter_finding, findings, undeclared
from farm.judge.facts import Finding, Graph, finding

_NPU = re.compile("mdla|npu|apu|htp|tpu", re.IGNORECASE)
_ELSEWHERE = re.compile("cpu|xnnpack|reference|gpu|opencl|vulkan|dsp", re.IGNORECASE)


def judge_backend(
    evidence: Evidence,
    expected_graphs: Sequence[str],
    seconds: float | None,
    cpu_budget: float | None,
) -> Finding | None:
    """None if the NPU is shown to have run. `seconds` is a warm image's time, if there was one."""
    graphs, lines = _judged(evidence, expected_graphs), _written_by_app(evidence)
    against = [
        *_adapter(evidence),
        *_graphs(evidence, graphs, expected_graphs),
        *findings(logrules.fallbacks(lines)),
    ]
    if seconds is not None and cpu_budget is not None and seconds > cpu_budget:
        message = f"a warm image took {seconds:.1f} s, over the {cpu_budget:g} s of `cpu_image`"
        against.append(finding("backend-fallback", message))
    if against:
        return against[0]
    placed = bool(graphs) and all(_NPU.search(graph.device) for graph in graphs)
    if placed or logrules.npu_delegated(lines):
        return None
    if on_cpu := next(findings(logrules.cpu_delegations(lines)), None):
        return on_cpu
    devices = evidence.library.devices if evidence.library else None
    timed = seconds is not None and cpu_budget is not None
    if timed or (graphs and any(_NPU.search(device) for device in devices or ())):
        return None
    raise Unsupported(
        "nothing shows where the graphs ran",
        "Report `graph` events with their device, or set `budgets.cpu_image` for the chip.",
    )


def _written_by_app(evidence: Evidence) -> logrules.Lines:
    """Keyboards and cameras use the same runtimes, so an unknown pid's line is not evidence."""
    own = {None, *evidence.owner.pids}
    return [ln for ln in evidence.lines if ln.pid in own or ln.tag == "farm-command"]


def _judged(evidence: Evidence, expected: Sequence[str]) -> list[Graph]:
    """The last word on each graph that must run on the NPU."""
    last = {graph.name: graph for graph in evidence.graphs}
    return [graph for graph in last.values() if not expected or graph.name in expected]


def _adapter(evidence: Evidence) -> Iterator[Finding]:
    if unusable := adapter_finding(evidence):
        yield unusable
    expected, loaded = evidence.expected_adapter, evidence.adapter
    if expected and "neuron" in loaded and loaded != expected:
        on_phone = [expected] if expected in evidence.phone_adapters else []
        message = f"the app loaded {loaded}, and the matrix expects {expected}"
        yield undeclared(evidence, on_phone) or finding("wrong-adapter", message)
    elif expected and loaded and loaded != expected:
        yield finding("backend-fallback", f"the app loaded {loaded} in place of {expected}")
    devices = evidence.library.devices if evidence.library else None
    if devices is not None and not any(map(_may_be_npu, devices)):
        yield finding("backend-fallback", f"{loaded} lists no NPU: {', '.join(devices) or 'none'}")


def _graphs(evidence: Evidence, graphs: list[Graph], expected: Sequence[str]) -> Iterator[Finding]:
    for graph in graphs:
        if graph.code:
            message = f"{graph.name} failed with code {graph.code}, yet an image was made"
            yield finding("backend-fallback", message)
        elif not _may_be_npu(graph.device):
            yield finding("backend-fallback", f"{graph.name} ran on {graph.device}")
    unseen = [name for name in expected if name not in {graph.name for graph in graphs}]
    if evidence.graphs and unseen:
        yield finding("backend-fallback", f"the NPU never loaded {', '.join(unseen)}")


def _may_be_npu(device: str) -> bool:
    return bool(_NPU.search(device)) or not _ELSEWHERE.search(device)
