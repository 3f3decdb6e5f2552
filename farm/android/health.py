"""Memory, storage, battery and heat. Each parser gives None for text without its figures."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from farm.android.phone import Phone
from farm.errors import FarmFault

CPU, SKIN, NPU = 0, 3, 9
SEVERE = 3
SENSOR = re.compile(
    r"Temperature\{mValue=(-?[0-9]{1,4}(?:\.[0-9]+)?), mType=(-?[0-9]{1,3}), "
    r"mName=.*?, mStatus=([0-9])"
)

T = TypeVar("T")


@dataclass(frozen=True)
class Memory:
    total: int
    available: int


@dataclass(frozen=True)
class Battery:
    level: int  # Percent.
    celsius: float | None
    powered: bool
    millivolts: int | None = None
    faked: bool = False  # Someone ran `dumpsys battery set`.
    present: bool = True  # Development boards have none, and report level 0.


@dataclass(frozen=True)
class Thermal:
    status: int | None
    skin: float | None
    skin_status: int | None
    npu: float | None
    cpu: float | None
    throttled: bool


def memory(phone: Phone) -> Memory:
    return _read(phone, ["cat", "/proc/meminfo"], parse_meminfo)


def free_storage(phone: Phone) -> int:
    return _read(phone, ["df", "-k", "/data"], parse_df)


def battery(phone: Phone) -> Battery:
    return _read(phone, ["dumpsys", "battery"], parse_battery)


def thermal(phone: Phone) -> Thermal:
    return parse_thermal(phone.run(["dumpsys", "thermalservice"], check=False).stdout)


def page_size(phone: Phone) -> int | None:
    text = phone.run(["getconf", "PAGE_SIZE"], check=False).stdout.strip()
    return int(text) if text.isdecimal() else None


def parse_meminfo(text: str) -> Memory | None:
    total, available = _number(text, "MemTotal"), _number(text, "MemAvailable")
    return None if total is None or available is None else Memory(total * 1024, available * 1024)


def parse_df(text: str) -> int | None:
    """Free bytes on /data, whose mount point may be shown under another name."""
    rows = re.findall(r"\s([0-9]{1,19}) +[0-9]+% +(/\S*)", text)
    free = [kib for kib, mount in rows if mount == "/data" or len(rows) == 1]
    return int(free[0]) * 1024 if free else None


def parse_battery(text: str) -> Battery | None:
    # ColorOS prints a block of its own first, with some of the same keys.
    text = text.rpartition("Current Battery Service state:")[2]
    level, tenths = _number(text, "level"), _number(text, "temperature")
    if level is None:
        return None
    return Battery(
        level=level * 100 // (_number(text, "scale") or 100),
        celsius=None if tenths is None else tenths / 10,
        powered=bool(re.search(r"^ *\w+ powered: true", text, re.MULTILINE)),
        millivolts=_number(text, "voltage"),
        faked="UPDATES STOPPED" in text,
        present=not re.search(r"^ *present: false", text, re.MULTILINE),
    )


def parse_thermal(text: str) -> Thermal:
    # The cached block comes first, and can be tens of degrees out of date.
    current = text.partition("Current temperatures from HAL:")[2]
    sensors = [(int(kind), float(value), int(s)) for value, kind, s in SENSOR.findall(current)]

    def hottest(wanted: int) -> float | None:
        return max((value for kind, value, _ in sensors if kind == wanted), default=None)

    status = _number(text, "Thermal Status")
    # The overall status has stayed 0 on a phone that ran at a third of its speed.
    statuses = [status or 0, *(s for kind, _, s in sensors if kind in (CPU, SKIN, NPU))]
    return Thermal(
        status=status,
        skin=hottest(SKIN),
        skin_status=max((s for kind, _, s in sensors if kind == SKIN), default=None),
        npu=hottest(NPU),
        cpu=hottest(CPU),
        throttled=max(statuses) >= SEVERE,
    )


def _number(text: str, key: str) -> int | None:
    found = re.search(rf"^ *{key}: *(-?[0-9]{{1,19}})\b", text, re.MULTILINE)
    return int(found[1]) if found else None


def _read(phone: Phone, argv: list[str], parse: Callable[[str], T | None]) -> T:
    output = phone.run(argv)
    value = parse(output.stdout)
    if value is None:
        raise FarmFault(
            f"{phone.serial}: `{' '.join(argv)}` gave no figures: {output.brief}",
            "Check that the phone has finished booting.",
        )
    return value
