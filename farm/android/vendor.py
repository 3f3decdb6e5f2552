"""How vendors' systems differ from Android's own. Each is described by a file in `vendors/`."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import yaml

Need = Literal["install", "input"]
"""`input` is all else that a vendor may deny the shell: taps, grants and settings."""
Props = Mapping[str, str]

VERIFY = "turn off 'Verify apps over USB' (通过 USB 验证应用)"


@dataclass(frozen=True)
class Dialog:
    """A page of an installer. `farm.matrix.phones.InstallDialog` describes the fields."""

    package: str
    activities: Sequence[str] = ()
    confirm: Sequence[str] = ()
    tick: Sequence[str] = ()
    busy: Sequence[str] = ()
    close: Sequence[str] = ()
    names_app: bool = True

    def is_shown(self, component: str) -> bool:
        package, _, activity = component.partition("/")
        full = package + activity if activity.startswith(".") else activity
        return package == self.package and full.endswith(tuple(self.activities) or "")


@dataclass(frozen=True)
class Switch:
    """A developer option that must be on."""

    name: str
    allows: Sequence[Need]
    renamed: Mapping[int, str] = field(default_factory=dict)
    """Its name from each major version of the system."""
    property: str = ""
    on_values: Sequence[str] = ("1", "true")

    def name_in(self, version: str) -> str:
        """With no version, all its names."""
        if major := re.search(r"[0-9]{1,4}", version):
            reached = [since for since in self.renamed if since <= int(major[0])]
            return self.renamed[max(reached)] if reached else self.name
        return " or ".join([self.name, *self.renamed.values()])

    def is_on(self, props: Props) -> bool | None:
        value = props.get(self.property, "").strip().lower()
        return value in self.on_values if value else None


@dataclass(frozen=True)
class Ceiling:
    kilobytes: int
    where: str
    """A property that only the systems with this ceiling have."""
    property: str = ""
    """The phone's own figure, in kilobytes."""


@dataclass(frozen=True)
class System:
    name: str = "Android"
    makers: Sequence[str] = ()
    version: Sequence[str] = ()
    """The properties that may hold it."""
    switches: Sequence[Switch] = ()
    dialogs: Sequence[Dialog] = ()
    ceiling: Ceiling | None = None

    def version_in(self, props: Props) -> str:
        return next((props[key] for key in self.version if props.get(key)), "")

    def memory_ceiling(self, props: Props) -> int | None:
        if self.ceiling is None:
            return None
        stated = props.get(self.ceiling.property, "").strip()
        if stated.isdecimal() and int(stated):
            return int(stated) * 1024
        return self.ceiling.kilobytes * 1024 if props.get(self.ceiling.where) else None


@functools.cache
def systems() -> tuple[System, ...]:
    found = []
    for path in sorted(Path(__file__).with_name("vendors").glob("*.yaml")):
        data = yaml.safe_load(path.read_text("utf-8"))
        data["switches"] = [Switch(**switch) for switch in data.get("switches", ())]
        data["dialogs"] = [Dialog(**dialog) for dialog in data.get("dialogs", ())]
        data["ceiling"] = Ceiling(**data["ceiling"]) if "ceiling" in data else None
        found.append(System(**data))
    return tuple(found)


def system_of(props: Props) -> System:
    maker = props.get("ro.product.manufacturer", "").strip().lower()
    matching = (each for each in systems() if each.version_in(props) or maker in each.makers)
    return next(matching, System())


def advice(props: Props, need: Need) -> str:
    """The developer options that allow this, by their names on this phone."""
    system = system_of(props)
    steps = [
        f"turn on {switch.name_in(system.version_in(props))}"
        for switch in system.switches
        if need in switch.allows
    ]
    steps += [VERIFY] if need == "install" else []
    return f"In Developer options, {', and '.join(steps or ['allow adb to control the phone'])}."
