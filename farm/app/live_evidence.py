"""The evidence that costs no more than a look at the log and at the app's process."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from farm.android import activity, npu, packages, run_as
from farm.app.attempt import Attempt
from farm.diagnosis.evidence import Evidence
from farm.diagnosis.own_lines import own_lines
from farm.errors import FarmFault, PhoneLost, Unsupported
from farm.facts import Graph
from farm.matrix.chips import platform_of
from farm.results.summary import Sample


def live_evidence(attempt: Attempt, graphs: Sequence[Graph], log: str) -> Evidence:
    config, installed, recorder = attempt.config, attempt.installed, attempt.recorder
    build, lock = installed.build, config.subject.lock
    if installed.adapters is None:
        installed.adapters = npu.survey(attempt.phone).adapters
    platforms = lock.platforms if lock else {}
    peak = max((sample.pss_mb or 0 for sample in recorder.all(Sample)), default=0)
    return Evidence(
        package=build.package,
        pids=tuple(activity.pids(attempt.phone, build.package)) if build.package else (),
        platform=platform_of(config.unit.identity),
        expected_adapter=config.unit.chip.adapter,
        declared_libraries=build.native_libraries if build.package else None,
        target_sdk=build.target_sdk,
        phone_adapters=installed.adapters,
        loaded_libraries=_loaded_libraries(attempt),
        library=installed.library,
        graphs=tuple(graphs),
        published=lock.compiled if lock else {},
        published_paths={asset.path: frozenset({own}) for asset, own in platforms.items() if own},
        log=without_other_apps(attempt, log),
        uid=installed.uid,
        log_gaps=attempt.log_gaps,
        log_facts=config.matrix.app.log_facts,
        start_available=attempt.start_available,
        lowest_available=recorder.lowest_available,
        peak_pss=peak << 20 or None,
        patterns=config.matrix.app.log_patterns,
    )


def without_other_apps(attempt: Attempt, log: str) -> str:
    """Other apps' lines are neither diagnosed nor saved."""
    installed, app = attempt.installed, attempt.config.matrix.app
    package = installed.build.package
    with suppress(FarmFault):
        if log and package and installed.uid is None:
            info = packages.info(attempt.phone, package)
            installed.uid = info.uid if info else None
    patterns, facts = app.log_patterns, app.log_facts
    return own_lines(
        Evidence(package, uid=installed.uid, log=log, patterns=patterns, log_facts=facts)
    )


def _loaded_libraries(attempt: Attempt) -> tuple[str, ...] | None:
    build, library = attempt.installed.build, attempt.installed.library
    if not build.debuggable or (library and library.name):
        return None
    try:
        return tuple(run_as.loaded_libraries(attempt.phone, build.package))
    except PhoneLost:
        raise
    except (FarmFault, Unsupported):
        return None
