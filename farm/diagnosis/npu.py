"""Proof that the NPU ran, graph by graph. A right picture proves nothing: the CPU draws it too."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from farm.diagnosis.adapter import unexpected_adapter, unusable_adapter
from farm.diagnosis.devices import device_kind
from farm.diagnosis.evidence import Evidence
from farm.facts import Finding, Graph, finding
from farm.language import Phrase, later, phrase
from farm.words import some

_PATH = re.compile(r"(?<![\w/])/\S+|\S+\.(?:so|bin|dla|tflite|onnx|pte|mnn)\b")
_DENIAL = re.compile(
    r"(?i)\b(?:no|not|without|unavailable|unsupported|disabled|failed|off)\b|不可用|不支持|失败|未"
)
_NO_RUNTIME = ("adapter-not-loadable", "dispatch-not-loadable")
_NAME_THEM = later(
    "If that graph is meant to run there, name the graphs with `app.log_facts` and leave it out"
    " of `model.graphs`. Otherwise, find why the NPU refused it."
)
_CHECK_THE_NAMES = later("Check the names in `model.graphs`. Then find why the NPU was refused.")
SHOW_THE_DEVICE = phrase(
    "Set `budgets.cpu_image` to a time that only the NPU can keep, or give each graph's device "
    "with `app.log_facts` or `graph` events."
)


@dataclass(frozen=True)
class Placement:
    """Where one picture's graphs ran."""

    state: Literal["proved", "unproved", "doubted", "failed"]
    examined: Phrase | None = None
    """None for a warm picture with nothing against it: the first one speaks for it."""
    fix: Phrase | None = None
    against: Finding | None = None
    shares_graphs: bool = False
    """It may have used graphs that the process loaded for another tier."""
    others: int = 0
    """How many unnamed graphs ran elsewhere, such as a text encoder on the CPU."""
    on_npu: int = 0


def judge_load(
    evidence: Evidence,
    expected: Sequence[str],
    *,
    loaded_before: Collection[str] = (),
    first: Placement | None = None,
    can_be_timed: bool = False,
    usual: int = 0,
) -> Placement:
    """`evidence` covers one picture. For a warm one, `first` is of the picture that loaded it.

    `usual` is the number of graphs that an earlier run saw on the NPU.
    """
    load = _Load(evidence, expected)
    against = next(load.findings(), None)
    unclear = [graph.device for graph in load.listed if _place(graph.device) == "unclear"]
    if against is None and unclear:
        said = phrase("the device {device} may or may not be the NPU", device=repr(unclear[0]))
        fix = phrase(
            "Make the app, or the pattern in `app.log_facts`, give only the device's name."
        )
        return Placement("doubted", said, fix, others=len(load.elsewhere))
    if first is not None:
        if against is None and len(load.elsewhere) > first.others:
            against = load.ran_elsewhere()
        return Placement("failed" if against else "unproved", against=against)
    against = against or load.incomplete(loaded_before, can_be_timed)
    if against:
        return Placement("failed", against=against)
    proof, lacking = load.proof(), bool(load.missing) or not evidence.loads
    # A graph that moves to the CPU may log in words that no pattern knows.
    if not expected and 0 < proof.on_npu < usual:
        said = phrase(
            "graphs loaded on the NPU: {count}, where an earlier run had {usual}",
            count=proof.on_npu,
            usual=usual,
        )
        fix = phrase(
            "Find where the others ran. If that is meant, set `model.graphs`, or delete "
            "`npu-graphs-1` in the `state` folder."
        )
        # Only shared graphs or the picture's time can answer that, and no other load.
        is_open = loaded_before or can_be_timed
        proof, lacking = Placement("unproved" if is_open else "doubted", said, fix), True
    shares = bool(loaded_before) and lacking
    return replace(proof, shares_graphs=shares, others=len(load.elsewhere))


def loaded_elsewhere(graphs: Iterable[Graph], expected: Sequence[str]) -> Finding | None:
    """For any load, even one that no picture followed."""
    for graph in graphs:
        if _is_listed(graph, expected) and not graph.code and _place(graph.device) == "elsewhere":
            return finding("backend-fallback", f"{graph.name} ran on {graph.device}")
    return None


def too_slow(seconds: float, cpu_budget: float | None) -> Finding | None:
    """`seconds` is a warm image's time."""
    if cpu_budget is None or seconds <= cpu_budget:
        return None
    message = f"a warm image took {seconds:.1f} s, over the {cpu_budget:g} s of `cpu_image`"
    return finding("backend-fallback", message)


class _Load:
    def __init__(self, evidence: Evidence, expected: Sequence[str]) -> None:
        self._evidence, self._expected = evidence, expected
        self.listed = [graph for graph in evidence.loads if _is_listed(graph, expected)]
        self.missing = [name for name in expected if name not in {g.name for g in self.listed}]
        self._unnamed = [graph for graph in evidence.loads if not graph.name]
        self._on_npu = [g for g in self._unnamed if _place(g.device) == "npu" and not g.code]
        self.elsewhere = [graph for graph in self._unnamed if _place(graph.device) == "elsewhere"]
        logged = {event for event, _ in evidence.logged}
        from_the_log = all(graph in logged or not graph.action for graph in evidence.loads)
        self._gaps = evidence.gaps if from_the_log else []

    def findings(self) -> Iterator[Finding]:
        evidence = self._evidence
        yield from _adapter(evidence)
        for graph in evidence.attempts:
            if found := loaded_elsewhere([graph], self._expected):
                yield replace(found, lines=evidence.lines_of(graph))
        for graph in self.listed:
            if graph.code:
                message = f"{graph.name} failed with code {graph.code}, yet an image was made"
                yield finding("backend-fallback", message, evidence.lines_of(graph))
        yield from _fallbacks(evidence, self.listed)

    def incomplete(self, loaded_before: Collection[str], can_be_timed: bool) -> Finding | None:
        """What counts against a picture that had to load all of its graphs."""
        # Where the NPU took as many graphs as are missing, the other may be a text encoder.
        may_be_extra = bool(self._expected) and len(self._on_npu) >= len(self.missing)
        if self.elsewhere and not may_be_extra and not (self._gaps and can_be_timed):
            return self.ran_elsewhere()
        never = [name for name in self.missing if name not in loaded_before]
        if never and self._evidence.loads and not self._unnamed and not self._gaps:
            loaded = some(graph.name for graph in self._evidence.loads)
            message = f"the NPU never loaded {', '.join(never)}, and the app names {loaded}"
            return Finding("backend-fallback", message, _CHECK_THE_NAMES)
        return None

    def ran_elsewhere(self) -> Finding:
        graph = self.elsewhere[0]
        message = f"a graph ran on the {graph.device.upper()}, and {len(self._on_npu)} on the NPU"
        return Finding("backend-fallback", message, _NAME_THEM, self._evidence.lines_of(graph))

    def proof(self) -> Placement:
        unproven = [graph.name for graph in self.listed if not _is_proven(self._evidence, graph)]
        others = self.elsewhere if self.missing or not self._expected else []
        if self._expected:
            whole = len(self._on_npu) >= len(self.missing) and not others
        else:
            # With no list of graphs, a dropped line may have been the CPU's.
            loaded = bool(self._evidence.loads) and not self._gaps
            whole = loaded and len(self._on_npu) == len(self._unnamed)
        if whole and not unproven:
            count = len(self.listed) + len(self._on_npu)
            said = phrase("graphs loaded on the NPU: {count}", count=count)
            return Placement("proved", said, on_npu=count)
        reasons = [*self._gaps, *(f"a graph ran on the {g.device.upper()}" for g in others[:1])]
        fields = {"why": f" ({'; '.join(reasons)})" if reasons else ""}
        said = phrase("no evidence of where the graphs ran{why}", **fields)
        if names := some([*unproven, *self.missing]):
            said = phrase("no evidence of where {graphs} ran{why}", graphs=names, **fields)
        return Placement("unproved", said, SHOW_THE_DEVICE)


def _is_listed(graph: Graph, expected: Sequence[str]) -> bool:
    return bool(graph.name) and (not expected or graph.name in expected)


def _place(device: str) -> Literal["npu", "elsewhere", "unclear", "unknown"]:
    """The app writes this text. `cpu (NPU unavailable)` is unclear, and a path says nothing."""
    text = _PATH.sub(" ", device)
    if kind := device_kind(text):
        if _DENIAL.search(text):
            return "unclear"
        return "npu" if kind == "npu" else "elsewhere"
    names_both = any(map(device_kind, re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)))
    return "unclear" if names_both else "unknown"


def _adapter(evidence: Evidence) -> Iterator[Finding]:
    yield from filter(None, [unusable_adapter(evidence), unexpected_adapter(evidence)])
    devices = evidence.loaded.devices if evidence.loaded else None
    if devices is not None and all(_place(device) == "elsewhere" for device in devices):
        message = (
            f"{evidence.adapter or 'the runtime'} lists no NPU: {', '.join(devices) or 'none'}"
        )
        yield finding("backend-fallback", message, evidence.lines_of(evidence.loaded))


def _fallbacks(evidence: Evidence, named: list[Graph]) -> Iterator[Finding]:
    """An image was made, so a runtime that did not load means that something else made it."""
    placed = bool(named) and all(_place(graph.device) == "npu" for graph in named)
    for sign in evidence.signs.of_the_app():
        rule = sign.rule
        no_runtime = rule.cause in _NO_RUNTIME and "library" not in sign.values and not placed
        # Keyboards and cameras use the same runtimes, so an unknown writer is not evidence.
        if (rule.cause == "backend-fallback" or no_runtime) and evidence.owner.wrote(sign.line):
            yield finding(rule.cause, sign.message, [sign.line.text])


def _is_proven(evidence: Evidence, graph: Graph) -> bool:
    """A graph with no device needs other proof, and no log line that shows another device."""
    if graph.device:
        return _place(graph.device) == "npu"
    logged = [event for event, _ in evidence.logged if isinstance(event, Graph)]
    if any(_place(each.device) in ("elsewhere", "unclear") for each in logged):
        return False
    if graph in logged:
        # An app may log the same line after a load on the CPU, so only the runtime's lines count.
        on_npu = [g for g in logged if not g.name and _place(g.device) == "npu" and not g.code]
        return len(on_npu) >= len({g.name for g in logged if g.name and not g.device})
    devices = (evidence.loaded.devices if evidence.loaded else None) or ()
    return any(_place(device) == "npu" for device in devices)
