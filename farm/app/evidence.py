"""Gathers what a diagnosis needs from the phone, before anything is stopped or uninstalled."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from farm.android import activity, health, npu, packages, screen
from farm.android.exits import Exit
from farm.app.install import Install
from farm.errors import FarmError, FarmFault, PhoneLost
from farm.judge.diagnose import Evidence
from farm.judge.facts import Asset
from farm.matrix.chips import platform_of
from farm.report.results import RuntimeRecord

T = TypeVar("T")


class Witness:
    """Follows one phone from test to test."""

    def __init__(self, install: Install) -> None:
        self._install, self._log = install, install.session.log
        self._seat, self._phone = install.seat, install.phone
        self._mark = 0
        self._boot_id = ""
        self._exits_before: list[Exit] = []

    def begin(self) -> None:
        self._boot_id = self._phone.boot_id()
        self._mark = self._log.mark()
        self._exits_before = self._exit_info()[1]
        heat = health.thermal(self._phone)
        self._install.recorder.sample(health.memory(self._phone).available, heat.skin, heat.npu)

    def end(self) -> None:
        """What every cell keeps, passed or not."""
        recorder, library = self._install.recorder, self._install.session.library
        if library:
            devices = None if library.devices is None else list(library.devices)
            runtime = RuntimeRecord(adapter=library.name, version=library.version, devices=devices)
            recorder.record.runtime = runtime
        if recorder.lowest_available is not None:
            recorder.record.facts["lowest MemAvailable"] = f"{recorder.lowest_available >> 20} MB"
        if "logcat" not in recorder.record.files:
            recorder.attach("logcat", "logcat.txt", self._log.since(self._mark))

    def rebooted(self) -> bool:
        return bool(self._boot_id) and self._phone.boot_id() != self._boot_id

    def so_far(self) -> Evidence:
        """The evidence that costs no more than a look at the log."""
        install, build, lock = self._install, self._install.session.build, self._seat.subject.lock
        return Evidence(
            package=build.package,
            pids=tuple(activity.pids(self._phone, build.package)) if build.package else (),
            platform=platform_of(self._seat.unit.identity),
            expected_adapter=self._seat.unit.chip.adapter,
            declared_libraries=build.native_libraries if build.package else None,
            target_sdk=build.target_sdk,
            phone_adapters=self._adapters,
            library=install.session.library,
            graphs=tuple(install.recorder.graphs),
            published=lock.compiled if lock else {},
            log=self._log.since(self._mark),
            start_available=install.recorder.start_available,
            lowest_available=install.recorder.lowest_available,
            patterns=self._seat.matrix.app.log_patterns,
        )

    def gather(self, list_assets: Callable[[], list[Asset]], hung: bool = False) -> Evidence:
        """Everything, saved with the cell. Listing assets may restart the app, so it comes last."""
        phone, recorder = self._phone, self._install.recorder
        package, facts = self._install.session.build.package, recorder.record.facts
        if shot := _if_possible(lambda: screen.screenshot(phone)):
            recorder.attach("screenshot", "screenshot.png", shot)
        text, exits = self._exit_info()
        exits = [each for each in exits if each not in self._exits_before]
        memory, rebooted = health.memory(phone), self.rebooted()
        info = _if_possible(lambda: packages.info(phone, package)) if package else None
        evidence = self.so_far()
        evidence = replace(
            evidence,
            pids=(*evidence.pids, *(each.pid for each in exits)),
            uid=info.uid if info else None,
            exits=tuple(exits),
            total_memory=memory.total,
            rebooted=rebooted,
            boot_reason=phone.boot_reason() if rebooted else "",
            foreground=_if_possible(lambda: activity.foreground(phone))
            if hung and evidence.pids
            else None,
        )
        recorder.attach("logcat", "logcat.txt", evidence.log)
        if text:
            recorder.attach("exit-info", "exit-info.txt", text)
        facts["memory"] = f"{memory.available >> 20} of {memory.total >> 20} MB available"
        facts["boot id"] = phone.boot_id()
        facts["adapters on the phone"] = ", ".join(self._adapters) or "none"
        if rebooted:
            facts["boot reason"] = evidence.boot_reason
        if exits:
            facts["exit reason"] = exits[0].reason_name
        with suppress(FarmError):
            assets = list_assets()
            lines = (f"{asset.sha256}  {asset.bytes:>12}  {asset.path}\n" for asset in assets)
            recorder.attach("assets", "assets.txt", "".join(lines))
            return replace(evidence, assets=tuple(assets))
        return evidence

    @cached_property
    def _adapters(self) -> tuple[str, ...]:
        return npu.survey(self._phone).adapters

    def _exit_info(self) -> tuple[str, list[Exit]]:
        package = self._seat.subject.build.package
        found = _if_possible(lambda: activity.exit_info(self._phone, package)) if package else None
        return found or ("", [])


def _if_possible(read: Callable[[], T]) -> T | None:
    """A phone that refuses one piece of evidence still gives the rest."""
    try:
        return read()
    except PhoneLost:
        raise
    except FarmFault:
        return None
