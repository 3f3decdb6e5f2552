"""Whether the app has the right Neuron adapter, and compiled graphs that are this chip's."""

from __future__ import annotations

from collections.abc import Iterator

from farm.diagnosis.evidence import Evidence
from farm.facts import DECLARATIONS_SDK, Finding, finding


def unusable_adapter(evidence: Evidence) -> Finding | None:
    """Why the app has no adapter that reaches the NPU, where the facts show it."""
    library, expected = evidence.loaded, evidence.expected_adapter
    if library and library.devices:
        return None
    no_devices = library is not None and library.devices == ()
    loaded, others = evidence.adapter, other_adapters(evidence)
    unloadable = any(sign.rule.cause == "adapter-not-loadable" for sign in evidence.counted)
    in_trouble = no_devices or (not loaded and bool(unloadable or evidence.failed_graphs))
    lines = evidence.lines_of(library)
    if (in_trouble or others == [expected]) and (hidden := _undeclared(evidence, others)):
        return hidden
    if library and no_devices and loaded and others:
        version = f" ({library.version})" if library.version else ""
        message = f"{loaded}{version} lists no devices, and the phone also has {', '.join(others)}"
        return finding("wrong-adapter", message, lines)
    return None


def unexpected_adapter(evidence: Evidence) -> Finding | None:
    """The app loaded another library than the chip's `adapter`."""
    expected, loaded = evidence.expected_adapter, evidence.adapter
    if not expected or not loaded or loaded == expected:
        return None
    lines = evidence.lines_of(evidence.loaded)
    if "neuron" not in loaded:
        return finding("backend-fallback", f"the app loaded {loaded} in place of {expected}", lines)
    message = f"the app loaded {loaded}, and the matrix expects {expected}"
    on_phone = [expected] if expected in evidence.phone_adapters else []
    return _undeclared(evidence, on_phone) or finding("wrong-adapter", message, lines)


def was_not_needed(evidence: Evidence, library: str) -> bool:
    """Whether a library that the linker refused was only one name that the loader tried."""
    loaded = evidence.loaded
    if "libOpenCL" in library:
        return False
    if loaded and (loaded.devices or (loaded.name and loaded.devices is None)):
        return "_adapter" in library or bool(loaded.devices)
    declared = set(other_adapters(evidence)) & set(evidence.declared_libraries or ())
    return "_adapter" in library and bool(declared)


def foreign_caches(evidence: Evidence) -> Iterator[Finding]:
    if evidence.assets is None and not evidence.compiled_files:
        yield from _foreign_paths(evidence)
    used = [g for g in evidence.attempts if g.action == "restored" or (g.code and not g.action)]
    any_file = not all(g.file for g in used) or not any(graph.name for graph in evidence.loads)
    for asset in evidence.assets or evidence.compiled_files:
        named = [graph for graph in used if _same_file(graph.file, asset.path)]
        whose = _foreign(evidence, evidence.published.get(asset.sha256))
        if whose and (any_file or named):
            lines = evidence.lines_of(named[0]) if named else ()
            yield finding("foreign-cache", f"{asset.path} has the hash of the graph {whose}", lines)


def _foreign_paths(evidence: Evidence) -> Iterator[Finding]:
    """Where no file can be hashed, the path of one that failed to restore still tells."""
    for graph in evidence.failed_graphs:
        paths = evidence.published_paths.items()
        owners = [each for path, each in paths if f"/{graph.file}".endswith(f"/{path}")]
        if graph.action != "compiled" and (whose := _foreign(evidence, frozenset().union(*owners))):
            message = f"{graph.file} did not restore: that file is {whose}"
            yield finding("foreign-cache", message, evidence.lines_of(graph))


def _foreign(evidence: Evidence, platforms: frozenset[str] | None) -> str:
    if not platforms or not evidence.platform or evidence.platform in platforms:
        return ""
    return f"published for {', '.join(sorted(platforms))}, and this phone is {evidence.platform}"


def _same_file(one: str, other: str) -> bool:
    """Each path may start at another folder."""
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")


def other_adapters(evidence: Evidence) -> list[str]:
    """Those on the phone that the app did not load. If the expected one is there, only that."""
    expected = evidence.expected_adapter
    others = [name for name in evidence.phone_adapters if name != evidence.adapter]
    return [expected] if expected and expected in others else others


def _undeclared(evidence: Evidence, adapters: list[str]) -> Finding | None:
    """A finding if the phone has these adapters and the manifest lets the app open none."""
    declared = evidence.declared_libraries
    if declared is None or 0 < (evidence.target_sdk or 0) < DECLARATIONS_SDK:
        return None
    if not adapters or set(adapters) & set(declared):
        return None
    message = f"the phone has {', '.join(adapters)}, which the manifest does not declare"
    refused = (s for s in evidence.scan.signs if s.values.get("library") in adapters)
    return finding("undeclared-library", message, [sign.line.text for sign in refused][-2:])
