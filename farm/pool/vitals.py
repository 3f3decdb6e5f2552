"""A phone's health readings, and what in them would stop a test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from farm.android import health as readings
from farm.android.phone import Phone
from farm.errors import FarmFault, PhoneLost
from farm.facts import Finding
from farm.language import later
from farm.matrix.schema import Health
from farm.sizes import size_text

LEAST_STORAGE = 50 * 1024**2
"""Room for a test's images and logs, when it downloads nothing."""

_T = TypeVar("_T")


@dataclass(frozen=True)
class Vitals:
    """Each is None where the phone does not offer the reading, which is no fault."""

    storage: int | None = None
    battery: readings.Battery | None = None
    thermal: readings.Thermal | None = None
    memory: readings.Memory | None = None


def read_vitals(phone: Phone, *, memory: bool = True) -> Vitals:
    return Vitals(
        _offered(readings.free_storage, phone),
        _offered(readings.battery, phone),
        _offered(readings.thermal, phone),
        _offered(readings.memory, phone) if memory else None,
    )


def _offered(read: Callable[[Phone], _T], phone: Phone) -> _T | None:
    try:
        return read(phone)
    except PhoneLost:
        raise
    except FarmFault:
        return None


def judge_vitals(
    vitals: Vitals, health: Health, storage: int = 0, *, cool: bool = False
) -> list[Finding]:
    found = (
        _storage(vitals.storage, max(storage, LEAST_STORAGE)),
        _battery(vitals.battery, health.battery),
        _heat(vitals.thermal, health, cool),
        _memory(vitals.memory, health.free_memory),
    )
    return [finding for finding in found if finding]


def will_pass(finding: Finding, vitals: Vitals) -> bool:
    """Whether waiting can fix it."""
    if finding.cause == "battery":
        return bool(vitals.battery and vitals.battery.powered)
    return finding.cause != "storage"


def _storage(free: int | None, needed: int) -> Finding | None:
    if free is None or free >= needed:
        return None
    message = f"{size_text(free)} of storage is free, and {size_text(needed)} is needed"
    return Finding("storage", message, later("Delete files or other apps from the phone."))


def _battery(battery: readings.Battery | None, lowest: int) -> Finding | None:
    if battery is None or not battery.present or battery.level >= lowest:
        return None
    message = f"the battery is at {battery.level}%, under {lowest}%"
    if battery.powered:
        fix = later("Let it charge, on a powered hub if it gains nothing.")
        return Finding("battery", message, fix)
    return Finding("battery", f"{message}, and is not plugged in", later("Plug the phone in."))


def _heat(thermal: readings.Thermal | None, health: Health, cool: bool) -> Finding | None:
    if thermal is None:
        return None
    key, limit = ("cool_skin", health.cool_skin) if cool else ("skin", health.skin)
    fix = "Take the phone out of its case and give it air"
    if thermal.skin is not None and thermal.skin > limit:
        message = f"the skin is at {thermal.skin:.1f} °C, over {limit:g} °C"
        return Finding("too-hot", message, f"{fix}, or raise `health.{key}` in the matrix.")
    # Even light throttling, which is status 1, would show in a timed run.
    if thermal.throttled or (cool and (thermal.status or thermal.skin_status)):
        return Finding("too-hot", "the phone is slowing itself down to cool", f"{fix}.")
    return None


def _memory(memory: readings.Memory | None, needed: int) -> Finding | None:
    if memory is None or memory.available >= needed:
        return None
    return Finding(
        "low-memory",
        f"{size_text(memory.available)} of memory is free, under {size_text(needed)}",
        later("Close other apps, or restart the phone. `health.reboot: true` lets the farm do so."),
    )
