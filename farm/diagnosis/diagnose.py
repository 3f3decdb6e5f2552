"""From evidence to causes, for a failed test and a user's report alike.

A result code alone decides nothing, and a false diagnosis is worse than none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from farm.causes import CAUSES, cause_of
from farm.diagnosis import adapter, memory
from farm.diagnosis.devices import device_kind
from farm.diagnosis.evidence import Evidence
from farm.diagnosis.matches import RuleMatch, quote
from farm.facts import Finding, finding

__all__ = ["Evidence", "diagnose", "find_causes", "possible_causes"]

_ORDER = (
    "phone-rebooted", "phone-lost", "storage", "undeclared-library", "wrong-adapter",
    "foreign-cache", "access-denied", "adapter-not-loadable", "dispatch-not-loadable",
    "library-not-loadable", "download-failed", "missing-asset", "corrupt-asset", "out-of-memory",
    "apusys-open-failed", "compile-failed", "compiled-network-rejected", "empty-kernel",
    "gpu-failed", "generate-failed", "native-crash", "java-crash", "anr", "backend-fallback",
    "app-died",
)  # fmt: skip
"""Root causes before their results. Any other cause comes after these."""
_CRASHES = ("native-crash", "java-crash", "anr")
_DEATHS = (*_CRASHES, "app-died")
_NO_RUNTIME = ("undeclared-library", "adapter-not-loadable", "dispatch-not-loadable", "gpu-failed")
_FAILED_LOAD = ("compiled-network-rejected", "unknown")
_PER_CAUSE = 5
_UNMAPPABLE = 6
_ASKED_FOR = re.compile(r"userrequested|shell|adb|\bota\b|update|battery(?!,thermal)")
_TELLS_APART = {
    "wrong-adapter": "the loaded adapter's device count: 0 means `wrong-adapter`",
    "foreign-cache": "whether the load works after deleting the compiled graphs: if it does,"
    " the cause is `foreign-cache`",
    "out-of-memory": "whether the graph loads alone just after a reboot: if it does, the cause is"
    " `out-of-memory`",
}


def diagnose(evidence: Evidence) -> list[Finding]:
    """The causes of a failed test. The farm's faults earn a retry, so never cover for the app's."""
    found = find_causes(evidence)
    if evidence.failed_graphs or any(map(_is_apps_own, found)):
        return [one for one in found if one.cause not in ("frozen", "storage", "install-refused")]
    front = evidence.foreground
    if evidence.package and front and front != evidence.package and not evidence.exits:
        found.append(finding("backgrounded", f"{front} was in front, not {evidence.package}"))
    return sorted(found, key=lambda one: cause_of(one.cause).fault != "farm")


def find_causes(evidence: Evidence) -> list[Finding]:
    """The causes that the evidence decides, one finding for each, and the root cause first."""
    counted = [sign for sign in evidence.counted if not _did_no_harm(evidence, sign)]
    signs, behind = [], []
    for sign in counted:
        if not evidence.signs.is_behind(sign, counted):
            signs.append(sign)
        elif sign.about_model and not sign.rule.symptom:
            behind.append(sign)
    found = _roots(evidence, signs)
    unexpected = adapter.unexpected_adapter(evidence)
    if unexpected and not (evidence.loaded and evidence.loaded.devices):
        found, unexpected = [*found, unexpected], None
    if not any(map(_explains_a_load, found)):
        found += _symptoms(evidence, [s for s in signs if s.rule.symptom], found)
    found += _fallback(evidence, found)
    # An adapter that works and an error that the app got past are worth naming, but do not lead.
    return _one_each([*_ordered(found), *_from_signs(behind), *filter(None, [unexpected])])


def _roots(evidence: Evidence, signs: list[RuleMatch]) -> list[Finding]:
    loading = [*filter(None, [adapter.unusable_adapter(evidence)])]
    loading += adapter.foreign_caches(evidence)
    if loading:
        # The driver reports no memory when a graph cannot reach it, too.
        signs = [s for s in signs if (s.rule.cause, s.rule.about) != ("out-of-memory", "phone")]
    strong = [sign for sign in signs if not sign.rule.symptom]
    found = [*_reboot(evidence), *loading, *_from_signs(strong), *memory.recorded_ends(evidence)]
    if not loading:
        found += _memory(evidence, signs, found)
    return [*found, *_from_patterns(evidence)]


def possible_causes(evidence: Evidence) -> list[str]:
    """The known causes of result code 6 that the evidence does not rule out."""
    failed, library = evidence.failed_graphs, evidence.loaded
    compiled = bool(failed) and all(graph.action == "compiled" for graph in failed)
    hashed = evidence.assets is not None and bool(evidence.published)
    ruled_out = {
        "wrong-adapter": bool(library and library.devices)
        or evidence.adapter == evidence.expected_adapter,
        "foreign-cache": compiled or hashed or evidence.cache_files == 0,
        "out-of-memory": memory.is_ample(evidence),
    }
    return [cause for cause, out in ruled_out.items() if not out]


def _did_no_harm(evidence: Evidence, sign: RuleMatch) -> bool:
    library = sign.values.get("library")
    if sign.rule.cause in (*_FAILED_LOAD, "compile-failed"):
        # The app's word that its graphs loaded outweighs Neuron's complaints on the way.
        loaded = [graph for graph in evidence.loads if graph.name and graph.action]
        return bool(loaded) and not evidence.failed_graphs and not evidence.signs.failed_after(sign)
    if sign.rule.cause == "adapter-not-loadable" and evidence.loaded and evidence.loaded.devices:
        return True
    return library is not None and adapter.was_not_needed(evidence, library)


def _from_signs(signs: Iterable[RuleMatch]) -> Iterator[Finding]:
    """One finding for each cause, from the line that says the most."""
    groups: dict[str, list[RuleMatch]] = {}
    for sign in signs:
        groups.setdefault(sign.rule.cause, []).append(sign)
    for cause, same in groups.items():
        best = max(same, key=lambda s: (not s.rule.symptom, bool(s.rule.fix), len(s.process)))
        others = [sign.line.text for sign in same[-_PER_CAUSE:]]
        lines = tuple(dict.fromkeys([best.line.text, *best.shown, *others]))
        yield Finding(cause, best.message, best.rule.fix or CAUSES[cause].fix, lines)


def _from_patterns(evidence: Evidence) -> Iterator[Finding]:
    for place, line in sorted(evidence.scan.matched.items()):
        rule = evidence.patterns[place]
        message = f"a line matches the matrix's log pattern ({quote(line)})"
        usual = CAUSES[rule.cause].fix if rule.cause in CAUSES else ""
        yield Finding(rule.cause, message, rule.fix or usual, (line.text,))


def _reboot(evidence: Evidence) -> Iterator[Finding]:
    if evidence.rebooted:
        reason = evidence.boot_reason or "not recorded"
        cause = "phone-lost" if _ASKED_FOR.search(reason) else "phone-rebooted"
        yield finding(cause, f"the phone rebooted during the test (boot reason: {reason})")


def _memory(evidence: Evidence, signs: list[RuleMatch], found: list[Finding]) -> Iterator[Finding]:
    said = {sign.rule.cause for sign in signs if sign.rule.symptom}
    crashed = any(one.cause in _CRASHES for one in found)
    if evidence.failed_graphs:
        event = f"{evidence.failed_graphs[0].name or 'a graph'} failed to load"
    elif said & {*_FAILED_LOAD, "compile-failed"}:
        event = "a graph failed to load"
    else:
        died = memory.was_killed(evidence) or evidence.rebooted or "app-died" in said
        event = "the app died" if died and not crashed else ""
    if shortage := memory.sampled_shortage(evidence, event, crashed=crashed):
        yield shortage


def _explains_a_load(one: Finding) -> bool:
    """A death or a fallback is a result, and leaves the question of why open."""
    return one.cause not in (*_DEATHS, "backend-fallback", "frozen", "phone-rebooted")


def _symptoms(
    evidence: Evidence, signs: list[RuleMatch], found: list[Finding]
) -> Iterator[Finding]:
    """With no root cause known: the most that the symptoms can say."""
    coded = [sign for sign in signs if sign.rule.cause == "unknown"]
    if compiling := _compile_with_memory(evidence, coded):
        yield compiling
        return
    code_6 = _code_6(evidence, coded)
    # Whatever made Neuron return 6, the runtime above it then says that the graph failed.
    left_out = {"unknown", "compile-failed", "generate-failed"} if code_6 else set()
    if any(one.cause in _DEATHS for one in found):
        left_out.update(_DEATHS)
    elif any(sign.rule.cause in _CRASHES for sign in signs):
        left_out.add("app-died")
    named = sorted(_from_signs(s for s in signs if s.rule.cause not in left_out), key=_rank)
    if causes := list(filter(_explains_a_load, named)):
        yield causes[0]
        yield from (one for one in named if one.cause in ("app-died", "backend-fallback"))
        return
    yield from (*named, *filter(None, [code_6]))
    kills = evidence.signs.routine_kills()
    if kills and any(one.cause == "app-died" for one in named):
        message = f"before that, {kills[-1].message}"
        fix = "Look for a kill of the app in its exit record. Memory was short at the time."
        yield Finding("memory-pressure", message, fix, (kills[-1].line.text,))


def _compile_with_memory(evidence: Evidence, coded: list[RuleMatch]) -> Finding | None:
    """A compile that failed although the known causes of a failed load are ruled out."""
    failed, possible = evidence.failed_graphs, set(possible_causes(evidence))
    compiling = [sign for sign in coded if "compiling" in sign.values]
    if compiling or (failed and all(graph.action == "compiled" for graph in failed)):
        possible.discard("foreign-cache")
        if not adapter.other_adapters(evidence):
            possible.discard("wrong-adapter")
    if possible or any(graph.action == "restored" for graph in failed):
        return None
    free = f"with {(evidence.lowest_available or 0) // memory.MB:,} MB still available"
    if failed:
        message = f"{failed[0].name or 'a graph'} failed to compile with code {failed[0].code}"
        return finding("compile-failed", f"{message}, {free}", evidence.lines_of(failed[0]))
    if compiling:
        line = compiling[-1].line
        return finding("compile-failed", f"a compile failed {free} ({quote(line)})", [line.text])
    return None


def _code_6(evidence: Evidence, coded: list[RuleMatch]) -> Finding | None:
    if graph := next((g for g in evidence.failed_graphs if g.code == _UNMAPPABLE), None):
        what = f"{graph.name or 'a graph'} failed with code 6"
        return _narrowed(evidence, what, evidence.lines_of(graph))
    return _narrowed(evidence, coded[-1].message, (coded[-1].line.text,)) if coded else None


def _fallback(evidence: Evidence, found: list[Finding]) -> list[Finding]:
    """A picture from the CPU does not show that the app got past a runtime that did not load."""
    causes = {one.cause for one in found}
    on_cpu = _graphs_on_cpu(evidence) if causes <= {*_NO_RUNTIME, "compile-failed"} else None
    if not on_cpu and "backend-fallback" not in causes:
        return []
    signs = evidence.signs.of_the_app()
    refusals = (s for s in signs if s.rule.cause in _NO_RUNTIME and "library" not in s.values)
    roots = [] if causes & {*_NO_RUNTIME} else sorted(_from_signs(refusals), key=_rank)
    return [*roots[:1], *filter(None, [on_cpu])]


def _graphs_on_cpu(evidence: Evidence) -> Finding | None:
    """The CPU took every graph, although the NPU was asked for."""
    loads = evidence.loads
    asked = evidence.expected_adapter or evidence.loaded or evidence.signs.meaning("wants-npu")
    if not (asked and loads) or evidence.gaps or any(device_kind(g.device) != "cpu" for g in loads):
        return None
    if evidence.succeeded:
        return None  # The NPU check judges that, with the matrix's list of graphs.
    message = f"the CPU took {', '.join(g.name for g in loads if g.name) or 'every graph'}"
    lines = evidence.lines_of(loads[-1])
    said = "".join(f" ({line[-240:]})" for line in lines)
    return finding("backend-fallback", message + said, lines)


def _narrowed(evidence: Evidence, what: str, lines: tuple[str, ...]) -> Finding:
    if not (possible := possible_causes(evidence)):
        return finding("unknown", f"{what}, and its three known causes are ruled out", lines)
    message = f"{what}. The code alone does not decide: it can mean {' or '.join(possible)}"
    return Finding("unknown", message, f"Find out {_TELLS_APART[possible[0]]}.", lines)


def _rank(one: Finding) -> int:
    return _ORDER.index(one.cause) if one.cause in _ORDER else len(_ORDER)


def _ordered(found: list[Finding]) -> list[Finding]:
    if any(one.cause == "frozen" for one in found):
        # An app cannot answer while it is frozen, and an exit record does not say if it was.
        found = [one for one in found if one.cause != "anr" or one.lines]
    return sorted(found, key=_rank)


def _is_apps_own(one: Finding) -> bool:
    """A freeze or a full disk can cause a failed download, but not the others."""
    return cause_of(one.cause).fault != "farm" and one.cause != "download-failed"


def _one_each(found: list[Finding]) -> list[Finding]:
    by_cause: dict[str, list[Finding]] = {}
    for one in found:
        by_cause.setdefault(one.cause, []).append(one)
    return [
        replace(same[0], lines=tuple(dict.fromkeys(ln for one in same for ln in one.lines)))
        for same in by_cause.values()
    ]
