"""Proof that the NPU ran, graph by graph. A right picture proves nothing: the CPU draws it too."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from farm.diagnosis.adapter import unexpected_adapter, unusable_adapter
from farm.diagnosis.evidence import Evidence
from farm.errors import Unsupported
from farm.facts import Finding, Graph, finding

_NPU = re.compile("mdla|npu|apu|htp|tpu|neuron", re.IGNORECASE)
_ELSEWHERE = re.compile("cpu|xnnpack|reference|gpu|opencl|vulkan|dsp", re.IGNORECASE)
_NO_RUNTIME = ("adapter-not-loadable", "dispatch-not-loadable")
_NAME_THEM = (
    "If that graph is meant to run there, name the graphs with `app.log_facts` and leave it out"
    " of `model.graphs`. Otherwise, find why the NPU refused it."
)


def judge_backend(
    evidence: Evidence,
    expected_graphs: Sequence[str],
    seconds: float | None,
    cpu_budget: float | None,
) -> Finding | None:
    """None if the NPU is shown to have run. `seconds` is a warm image's time, if there was one.

    Raises Unsupported if there is no evidence either way.
    """
    expected, loads = expected_graphs, evidence.loads
    named = [g for g in loads if g.name and (not expected or g.name in expected)]
    unnamed = [graph for graph in loads if not graph.name]
    against = [*_adapter(evidence), *_named_graphs(evidence, named), *_fallbacks(evidence, named)]
    timed = seconds is not None and cpu_budget is not None
    if seconds is not None and cpu_budget is not None and seconds > cpu_budget:
        message = f"a warm image took {seconds:.1f} s, over the {cpu_budget:g} s of `cpu_image`"
        against.append(finding("backend-fallback", message))
    if against:
        return against[0]

    missing = [name for name in expected if name not in {graph.name for graph in named}]
    on_npu = [graph for graph in unnamed if _NPU.search(graph.device) and not graph.code]
    elsewhere = [graph for graph in unnamed if not _may_be_npu(graph.device)]
    if expected and not missing:
        elsewhere = []
    # Where the NPU took as many graphs as are missing, the other may be a text encoder.
    may_be_extra = bool(expected) and len(on_npu) >= len(missing)
    gaps = evidence.gaps if _from_the_log(evidence) else []
    if elsewhere and not may_be_extra and not (gaps and timed):
        graph = elsewhere[0]
        message = f"a graph ran on the {graph.device.upper()}, and {len(on_npu)} on the NPU"
        return Finding("backend-fallback", message, _NAME_THEM, evidence.lines_of(graph))
    if missing and any(graph.name for graph in loads) and not unnamed and not gaps:
        return finding("backend-fallback", f"the NPU never loaded {', '.join(missing)}")

    unproven = [graph.name for graph in named if not _is_proven(evidence, graph)]
    if expected:
        whole = len(on_npu) >= len(missing) and not elsewhere
    else:
        # With no list of graphs, a dropped line may have been the CPU's.
        whole = bool(loads) and len(on_npu) == len(unnamed) and not gaps
    if timed or (whole and not unproven):
        return None
    raise Unsupported(
        f"no evidence of where {', '.join([*unproven, *missing]) or 'the graphs'} ran"
        + "".join(f"; {gap}" for gap in gaps)
        + (f"; an unnamed graph ran on the {elsewhere[0].device.upper()}" if elsewhere else ""),
        "Set `budgets.cpu_image` for the chip, or give each graph's device with `app.log_facts`"
        " or `graph` events.",
    )


def graphs_on_cpu(evidence: Evidence) -> Finding | None:
    """A fallback that needs no matrix to see: the CPU took every graph."""
    loads = evidence.loads
    if not loads or evidence.gaps or not all(_is_cpu(graph.device) for graph in loads):
        return None
    if evidence.succeeded and evidence.live:
        return None  # The NPU check judges that, with the matrix's list of graphs.
    message = f"the CPU took {', '.join(g.name for g in loads if g.name) or 'every graph'}"
    lines = evidence.lines_of(loads[-1])
    said = "".join(f" ({line[-240:]})" for line in lines)
    return finding("backend-fallback", message + said, lines)


def _adapter(evidence: Evidence) -> Iterator[Finding]:
    yield from filter(None, [unusable_adapter(evidence), unexpected_adapter(evidence)])
    devices = evidence.loaded.devices if evidence.loaded else None
    if devices is not None and not any(map(_may_be_npu, devices)):
        message = (
            f"{evidence.adapter or 'the runtime'} lists no NPU: {', '.join(devices) or 'none'}"
        )
        yield finding("backend-fallback", message, evidence.lines_of(evidence.loaded))


def _named_graphs(evidence: Evidence, graphs: list[Graph]) -> Iterator[Finding]:
    for graph in graphs:
        lines = evidence.lines_of(graph)
        if graph.code:
            message = f"{graph.name} failed with code {graph.code}, yet an image was made"
            yield finding("backend-fallback", message, lines)
        elif not _may_be_npu(graph.device):
            yield finding("backend-fallback", f"{graph.name} ran on {graph.device}", lines)


def _fallbacks(evidence: Evidence, named: list[Graph]) -> Iterator[Finding]:
    """An image was made, so a runtime that did not load means that something else made it."""
    placed = bool(named) and all(_NPU.search(graph.device) for graph in named)
    for sign in evidence.signs.of_the_app():
        rule = sign.rule
        no_runtime = rule.cause in _NO_RUNTIME and "library" not in sign.values and not placed
        # Keyboards and cameras use the same runtimes, so an unknown writer is not evidence.
        if (rule.cause == "backend-fallback" or no_runtime) and evidence.owner.wrote(sign.line):
            yield finding(rule.cause, sign.message, [sign.line.text])


def _from_the_log(evidence: Evidence) -> bool:
    logged = {event for event, _ in evidence.logged}
    return all(graph in logged or not graph.action for graph in evidence.loads)


def _is_proven(evidence: Evidence, graph: Graph) -> bool:
    """A graph with no device needs other proof, and no log line that shows another device."""
    if graph.device:
        return bool(_NPU.search(graph.device))
    logged = [event for event, _ in evidence.logged if isinstance(event, Graph)]
    if not all(_may_be_npu(each.device) for each in logged):
        return False
    if graph in logged:
        # An app may log the same line after a load on the CPU, so only the runtime's lines count.
        on_npu = [g for g in logged if not g.name and _NPU.search(g.device) and not g.code]
        return len(on_npu) >= len({g.name for g in logged if g.name and not g.device})
    devices = (evidence.loaded.devices if evidence.loaded else None) or ()
    return any(map(_NPU.search, devices))


def _may_be_npu(device: str) -> bool:
    return bool(_NPU.search(device)) or not _ELSEWHERE.search(device)


def _is_cpu(device: str) -> bool:
    return not _may_be_npu(device) and bool(re.search("(?i)cpu|xnnpack|reference", device))
