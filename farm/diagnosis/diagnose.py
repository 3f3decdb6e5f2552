"""From evidence to causes, for a failed test and a user's report alike.

A result code alone decides nothing, and a false diagnosis is worse than none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from farm.causes import CAUSES, cause_of
from farm.diagnosis import adapter, memory
from farm.diagnosis.evidence import Evidence
from farm.diagnosis.matches import RuleMatch, quote
from farm.diagnosis.npu import graphs_on_cpu
from farm.facts import Finding, finding

__all__ = ["Evidence", "diagnose", "possible_causes"]

_ORDER = (
    "phone-rebooted", "phone-lost", "storage", "undeclared-library", "wrong-adapter",
    "foreign-cache", "access-denied", "adapter-not-loadable", "dispatch-not-loadable",
    "library-not-loadable", "download-failed", "missing-asset", "corrupt-asset", "out-of-memory",
    "apusys-open-failed", "compile-failed", "compiled-network-rejected", "empty-kernel",
    "gpu-failed", "native-crash", "java-crash", "anr", "backend-fallback", "app-died",
)  # fmt: skip
"""Root causes before their results. Any other cause comes after these."""
_CRASHES = ("native-crash", "java-crash", "anr")
_DEATHS = (*_CRASHES, "app-died")
_NO_RUNTIME = ("undeclared-library", "adapter-not-loadable", "dispatch-not-loadable", "gpu-failed")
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
    """The causes that the evidence decides, the root cause first."""
    signs = [sign for sign in evidence.counted if not _did_no_harm(evidence, sign)]
    loading = [*filter(None, [adapter.unusable_adapter(evidence)])]
    loading += adapter.foreign_caches(evidence)
    if loading:
        # The driver reports no memory when a graph cannot reach it, too.
        signs = [s for s in signs if (s.rule.cause, s.rule.about) != ("out-of-memory", "phone")]
    strong = [sign for sign in signs if not sign.rule.symptom]
    found = [*_reboot(evidence), *loading, *_from_signs(evidence, strong)]
    found += memory.recorded_ends(evidence)
    if not loading:
        found += _memory(evidence, signs, found)
    found += _from_patterns(evidence)
    unexpected = adapter.unexpected_adapter(evidence)
    if unexpected and not (evidence.loaded and evidence.loaded.devices):
        found, unexpected = [*found, unexpected], None
    if not any(_explains_a_load(one) for one in found):
        found += _symptoms(evidence, [s for s in signs if s.rule.symptom], found)
    found += _fallback(evidence, found)
    # An adapter that works is worth naming, but explains nothing else.
    return _one_each(evidence, [*_ordered(evidence, found), *filter(None, [unexpected])])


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
    if sign.rule.cause in ("compiled-network-rejected", "unknown"):
        # The app's word that its graphs loaded outweighs Neuron's complaints on the way.
        loaded = [graph for graph in evidence.loads if graph.name and graph.action]
        return bool(loaded) and not evidence.failed_graphs and not evidence.signs.failed_after(sign)
    if sign.rule.cause == "adapter-not-loadable" and evidence.loaded and evidence.loaded.devices:
        return True
    return library is not None and adapter.was_not_needed(evidence, library)


def _from_signs(evidence: Evidence, signs: Iterable[RuleMatch]) -> Iterator[Finding]:
    """One finding for each cause and victim, from the line that says the most."""
    groups: dict[tuple[str, int | None], list[RuleMatch]] = {}
    for sign in signs:
        one_app = evidence.live or evidence.package or sign.rule.about != "named"
        groups.setdefault((sign.rule.cause, None if one_app else sign.pid), []).append(sign)
    with_pid = {cause for cause, pid in groups if pid}
    for (cause, pid), same in groups.items():
        if not pid and cause in with_pid and cause in _DEATHS:
            continue  # One more line about the same death.
        best = max(same, key=lambda sign: (bool(sign.rule.fix), len(sign.process)))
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
    said = {sign.rule.cause for sign in signs}
    crashed = any(one.cause in _CRASHES for one in found)
    if evidence.failed_graphs:
        event = f"{evidence.failed_graphs[0].name or 'a graph'} failed to load"
    elif said & {"compiled-network-rejected", "unknown"}:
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
    failed = evidence.failed_graphs
    if failed and not possible_causes(evidence) and all(g.action != "restored" for g in failed):
        free = (evidence.lowest_available or 0) // memory.MB
        message = f"{failed[0].name or 'a graph'} failed to compile with code {failed[0].code}"
        lines = evidence.lines_of(failed[0])
        yield finding("compile-failed", f"{message}, with {free:,} MB still available", lines)
        return
    if any(one.cause in _DEATHS for one in found):
        signs = [sign for sign in signs if sign.rule.cause not in _DEATHS]
    coded = [sign for sign in signs if sign.rule.cause == "unknown"]
    named = list(_from_signs(evidence, (sign for sign in signs if sign not in coded)))
    named.sort(key=_rank)
    if causes := [one for one in named if _explains_a_load(one)]:
        yield causes[0]
        yield from (one for one in named if one.cause == "app-died")
        return
    yield from named
    if graph := next((graph for graph in failed if graph.code == _UNMAPPABLE), None):
        what = f"{graph.name or 'a graph'} failed with code 6"
        yield _narrowed(evidence, what, evidence.lines_of(graph))
    elif coded:
        yield _narrowed(evidence, coded[-1].message, (coded[-1].line.text,))
    kills = evidence.signs.routine_kills()
    if kills and any(one.cause == "app-died" for one in named):
        message = f"before that, {kills[-1].message}"
        fix = "Look for a kill of the app in its exit record. Memory was short at the time."
        yield Finding("memory-pressure", message, fix, (kills[-1].line.text,))


def _fallback(evidence: Evidence, found: list[Finding]) -> list[Finding]:
    """A picture from the CPU does not show that the app got past a runtime that did not load."""
    causes = {one.cause for one in found}
    on_cpu = graphs_on_cpu(evidence) if causes <= {*_NO_RUNTIME} else None
    if not on_cpu and "backend-fallback" not in causes:
        return []
    signs = evidence.signs.of_the_app()
    refusals = (s for s in signs if s.rule.cause in _NO_RUNTIME and "library" not in s.values)
    roots = [] if causes & {*_NO_RUNTIME} else sorted(_from_signs(evidence, refusals), key=_rank)
    return [*roots[:1], *filter(None, [on_cpu])]


def _narrowed(evidence: Evidence, what: str, lines: tuple[str, ...]) -> Finding:
    if not (possible := possible_causes(evidence)):
        return finding("unknown", f"{what}, and its three known causes are ruled out", lines)
    message = f"{what}. The code alone does not decide: it can mean {' or '.join(possible)}"
    return Finding("unknown", message, f"Find out {_TELLS_APART[possible[0]]}.", lines)


def _rank(one: Finding) -> int:
    return _ORDER.index(one.cause) if one.cause in _ORDER else len(_ORDER)


def _ordered(evidence: Evidence, found: list[Finding]) -> list[Finding]:
    if any(one.cause == "frozen" for one in found):
        # An app cannot answer while it is frozen, and an exit record does not say if it was.
        found = [one for one in found if one.cause != "anr" or one.lines]
    if any(one.cause in ("out-of-memory", *_CRASHES) for one in found):
        found = [one for one in found if one.cause != "app-died" or "phantom" in one.message]
    found = sorted(found, key=_rank)
    if not evidence.live:
        return found
    # The farm's faults earn a retry, so they must never cover for the app's own.
    apps = [one for one in found if _is_apps_own(one)]
    if apps or evidence.failed_graphs:
        return [one for one in found if one.cause not in ("frozen", "storage", "install-refused")]
    front = evidence.foreground
    if evidence.package and front and front != evidence.package and not evidence.exits:
        found.append(finding("backgrounded", f"{front} was in front, not {evidence.package}"))
    return sorted(found, key=lambda one: cause_of(one.cause).fault != "farm")


def _is_apps_own(one: Finding) -> bool:
    """A freeze or a full disk can cause a failed download, but not the others."""
    return cause_of(one.cause).fault != "farm" and one.cause != "download-failed"


def _one_each(evidence: Evidence, found: list[Finding]) -> list[Finding]:
    """One finding for each cause. With no app named, one for each of a few victims."""
    by_cause: dict[str, list[Finding]] = {}
    for one in found:
        by_cause.setdefault(one.cause, []).append(one)
    if not (evidence.live or evidence.package):
        return [one for same in by_cause.values() for one in list(dict.fromkeys(same))[:_PER_CAUSE]]
    return [
        replace(same[0], lines=tuple(dict.fromkeys(ln for one in same for ln in one.lines)))
        for same in by_cause.values()
    ]
