"""From the evidence of a failed test to its causes. A result code alone decides nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from farm.causes import CAUSES
from farm.judge import logrules
from farm.judge.facts import DECLARATIONS_SDK, Asset, Finding, Graph, Library, finding
from farm.judge.logrules import Owner, Rule, Sign
from farm.judge.logs import LogLine, parse_log

if TYPE_CHECKING:
    from farm.android.exits import Exit
    from farm.matrix.app import LogPattern
    from farm.matrix.log_facts import LogFacts

MB = 1024**2
FLOOR = 1024 * MB
"""Less `MemAvailable` than this, or than a tenth of the phone's memory, is too little."""
FALL = 2048 * MB
"""So is a fall of this much and of a third: NPU buffers run out with gigabytes still free."""

_LOW_MEMORY, _SIGNALLED, _SIGKILL = 3, 2, 9
_EXIT_CAUSES = {4: "java-crash", 5: "native-crash", 6: "anr", 14: "frozen"}
_CRASH_SIGNALS = (4, 5, 6, 7, 8, 11, 31)
_ASKED_FOR = re.compile(r"userrequested|shell|adb|\bota\b|update|battery(?!,thermal)")


@dataclass(frozen=True)
class Evidence:
    """What is known about one test. None means that nobody looked, or could."""

    package: str = ""
    pids: tuple[int, ...] = ()
    uid: int | None = None
    platform: str = ""
    expected_adapter: str | None = None
    declared_libraries: tuple[str, ...] | None = None
    target_sdk: int | None = None
    phone_adapters: tuple[str, ...] = ()
    library: Library | None = None
    graphs: tuple[Graph, ...] = ()
    assets: tuple[Asset, ...] | None = None
    """The model's files on the phone."""
    published: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The platforms that each compiled graph is published for, by its hash."""
    log: str = ""
    exits: tuple[Exit, ...] = ()
    """Those that are new in this test."""
    start_available: int | None = None
    """`MemAvailable` before the load, in bytes."""
    lowest_available: int | None = None
    total_memory: int | None = None
    rebooted: bool = False
    boot_reason: str = ""
    foreground: str | None = None
    """The package in front, if the app should have been."""
    patterns: tuple[LogPattern, ...] = ()
    log_facts: LogFacts | None = None
    log_gaps: tuple[str, ...] = ()
    """Why lines may be missing from the log, each in a few words."""
    peak_pss: int | None = None
    """The most memory that the app was seen to hold, in bytes."""
    failure: str = ""
    """What the app or the driver said when the test failed."""

    @cached_property
    def lines(self) -> list[LogLine]:
        return list(parse_log(self.log))

    @cached_property
    def owner(self) -> Owner:
        return Owner(self.package, frozenset(self.pids), self.uid).learn(self.lines)

    @cached_property
    def own_lines(self) -> list[LogLine]:
        return [line for line in self.lines if self.owner.may_have_written(line)]

    @cached_property
    def adapter(self) -> str:
        """The file name of the adapter that loaded, by the app's word or by its log."""
        if self.library:
            return self.library.name.rpartition("/")[2]
        return logrules.loaded_adapter(self.own_lines)[0]

    @property
    def failed_graphs(self) -> list[Graph]:
        """Those whose last attempt failed: an app may recompile what it could not restore."""
        return [graph for graph in {g.name: g for g in self.graphs}.values() if graph.code]

    def about_us(self, *rules: Rule) -> list[Sign]:
        return [sign for rule in rules for sign in rule(self.lines) if self.owner.is_victim(sign)]


def diagnose(evidence: Evidence) -> list[Finding]:
    """The causes that the evidence decides, the most decisive first."""
    loading = [*filter(None, [adapter_finding(evidence)]), *_foreign_cache(evidence)]
    ends = list(_ends(evidence))
    found = [
        *_reboot(evidence),
        *(loading or _memory(evidence, crashed=bool(ends))),
        *ends,
        *findings(logrules.apu_errors(evidence.lines), but="out-of-memory"),
        *findings(logrules.empty_kernels(evidence.lines)),
        *user_findings(evidence.patterns, evidence.lines),
    ]
    return first_of_each(found or _kept_from_running(evidence))


def findings(signs: Iterable[Sign], but: str = "") -> Iterator[Finding]:
    return (finding(sign.cause, sign.message) for sign in signs if sign.cause != but)


def first_of_each(found: Iterable[Finding]) -> list[Finding]:
    by_cause: dict[str, Finding] = {}
    for one in found:
        by_cause.setdefault(one.cause, one)
    return list(by_cause.values())


def user_findings(patterns: Iterable[LogPattern], lines: list[LogLine]) -> Iterator[Finding]:
    for rule in patterns:
        search = re.compile(rule.pattern).search
        if line := next((ln for ln in lines if search(ln.text) or search(ln.message)), None):
            usual = CAUSES[rule.cause].fix if rule.cause in CAUSES else ""
            message = Sign(rule.cause, "a line matches the matrix's log pattern", line).message
            yield Finding(rule.cause, message, rule.fix or usual)


def adapter_finding(evidence: Evidence) -> Finding | None:
    """Why the app has no working adapter, if it has none."""
    library = evidence.library
    if library and library.devices:
        return None
    deviceless = library is not None and library.devices == ()
    unloadable = list(logrules.unloadable_adapters(evidence.own_lines))
    expected, loaded = evidence.expected_adapter, evidence.adapter
    others = [name for name in evidence.phone_adapters if name != loaded]
    if expected in others:
        others = [expected]
    in_trouble = deviceless or (not loaded and bool(unloadable or evidence.failed_graphs))
    if (in_trouble or others == [expected]) and (hidden := undeclared(evidence, others)):
        return hidden
    if not (loaded and not deviceless) and (refused := _refused_by_linker(evidence, others)):
        return refused
    if library and deviceless and others:
        version = f" ({library.version})" if library.version else ""
        message = f"{loaded}{version} lists no devices, and the phone also has {', '.join(others)}"
        return finding("wrong-adapter", message)
    return None if loaded else next(findings(unloadable), None)


def undeclared(evidence: Evidence, adapters: list[str]) -> Finding | None:
    """A finding if the phone has these adapters and the manifest lets the app open none."""
    declared = evidence.declared_libraries
    if declared is None or 0 < (evidence.target_sdk or 0) < DECLARATIONS_SDK:
        return None
    if not adapters or set(adapters) & set(declared):
        return None
    message = f"the phone has {', '.join(adapters)}, which the manifest does not declare"
    return finding("undeclared-library", message)


def _refused_by_linker(evidence: Evidence, needed: list[str]) -> Finding | None:
    """A refused adapter is only a name that the loader tried, if a needed one is declared."""
    spare = set(needed) & set(evidence.declared_libraries or ())
    signs = logrules.hidden_libraries(evidence.own_lines)
    return next(findings(s for s in signs if not (spare and "adapter" in s.library)), None)


def _foreign_cache(evidence: Evidence) -> Iterator[Finding]:
    files = {graph.file for graph in evidence.graphs if graph.code or graph.action == "restored"}
    any_file = "" in files or not evidence.graphs
    for asset in evidence.assets or ():
        platforms = evidence.published.get(asset.sha256)
        if not platforms or not evidence.platform or evidence.platform in platforms:
            continue
        if any_file or any(f"/{file}".endswith(f"/{asset.path}") for file in files):
            yield finding(
                "foreign-cache",
                f"{asset.path} has the hash of the graph published for "
                f"{', '.join(sorted(platforms))}, and this phone is {evidence.platform}",
            )


def _memory(evidence: Evidence, *, crashed: bool) -> Iterator[Finding]:
    yield from findings(evidence.about_us(logrules.kills))
    exits = _own_exits(evidence)
    if any(exit_.reason == _LOW_MEMORY for exit_ in exits):
        yield finding("out-of-memory", "Android's exit record says LOW_MEMORY")
    yield from findings(logrules.apu_errors(evidence.lines), but="apusys-open-failed")
    if (lowest := evidence.lowest_available) is None:
        return
    killed = any((exit_.reason, exit_.status) == (_SIGNALLED, _SIGKILL) for exit_ in exits)
    if evidence.failed_graphs:
        event = f"{evidence.failed_graphs[0].name} failed to load"
    elif not evidence.graphs and any(logrules.rejected_networks(evidence.own_lines)):
        event = "a graph failed to load"
    else:
        event = "the app died" if killed or evidence.rebooted else ""
    start = evidence.start_available or 0
    # Every load takes memory, so a fall does not explain a crash that has a cause of its own.
    if event and start - lowest >= max(FALL, start / 3):
        fall = f"from {start // MB:,} to {lowest // MB:,} MB"
        yield finding("out-of-memory", f"{event} after MemAvailable fell {fall}")
    elif (event or crashed) and lowest < max(FLOOR, (evidence.total_memory or 0) / 10):
        event = event or "the app died"
        yield finding("out-of-memory", f"{event} with MemAvailable down to {lowest // MB:,} MB")


def _own_exits(evidence: Evidence) -> list[Exit]:
    """The package's history also lists WebView's sandboxes."""
    return [exit_ for exit_ in evidence.exits if ":sandboxed_process" not in exit_.process]


def _ends(evidence: Evidence) -> Iterator[Finding]:
    yield from findings(evidence.about_us(*logrules.DEATHS), but="frozen")
    for exit_ in _own_exits(evidence):
        cause = _exit_cause(exit_)
        frozen = cause == "anr" and any(_freezes(evidence))
        if cause and cause != "frozen" and not frozen:
            yield finding(cause, _exit_message(exit_))


def recorded_ends(evidence: Evidence) -> Iterator[Finding]:
    """What Android's exit records say by themselves."""
    for exit_ in _own_exits(evidence):
        if cause := "out-of-memory" if exit_.reason == _LOW_MEMORY else _exit_cause(exit_):
            yield finding(cause, _exit_message(exit_))


def _exit_cause(exit_: Exit) -> str | None:
    by_signal = exit_.reason == _SIGNALLED and exit_.status in _CRASH_SIGNALS
    return "native-crash" if by_signal else _EXIT_CAUSES.get(exit_.reason)


def _exit_message(exit_: Exit) -> str:
    return f"Android's exit record for pid {exit_.pid}: {exit_.reason_name}, status {exit_.status}"


def _reboot(evidence: Evidence) -> Iterator[Finding]:
    if evidence.rebooted:
        reason = evidence.boot_reason or "not recorded"
        cause = "phone-lost" if _ASKED_FOR.search(reason) else "phone-rebooted"
        yield finding(cause, f"the phone rebooted during the test (boot reason: {reason})")


def _freezes(evidence: Evidence) -> Iterator[Finding]:
    signs = evidence.about_us(logrules.vendor_freezes, logrules.cached_freezes, logrules.anrs)
    yield from findings(signs, but="anr")
    for exit_ in _own_exits(evidence):
        if _EXIT_CAUSES.get(exit_.reason) == "frozen":
            yield finding("frozen", _exit_message(exit_))


def _kept_from_running(evidence: Evidence) -> Iterator[Finding]:
    """The farm's faults. They earn a retry, so they must never cover for the app's own."""
    if evidence.failed_graphs:
        return
    yield from _freezes(evidence)
    front = evidence.foreground
    if evidence.package and front and front != evidence.package and not evidence.exits:
        yield finding("backgrounded", f"{front} was in front, not {evidence.package}")
