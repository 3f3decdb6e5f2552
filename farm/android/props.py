"""What `getprop` says about a phone."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

KEY = re.compile(r"^[ \t\ufeff]*\[([^\[\]\s]+)\]:[ \t]*\[", re.MULTILINE)
END = re.compile(r"\][ \t]*$", re.MULTILINE)
MARKET_NAMES = ("ro.product.marketname", "ro.vendor.oplus.market.name", "ro.vivo.market.name")


@dataclass(frozen=True)
class Identity:
    platform: str = ""
    soc_model: str = ""
    soc_manufacturer: str = ""
    hardware: str = ""
    part_name: str = ""
    model: str = ""
    manufacturer: str = ""
    market_name: str = ""
    sdk: int = 0
    release: str = ""
    fingerprint: str = ""
    serialno: str = ""
    abis: tuple[str, ...] = ()
    virtual: bool = False


def parse_getprop(text: str) -> dict[str, str]:
    """Values may span lines. Other text, and a value that is cut off, are left out."""
    _, *parts = KEY.split(re.sub(r"\r\r?\n", "\n", text))
    return {
        key: rest[: end.start()]
        for key, rest in zip(parts[::2], parts[1::2], strict=True)
        if (end := END.search(rest))
    }


def identify(props: Mapping[str, str]) -> Identity:
    def first(*keys: str) -> str:
        return next((value for key in keys if (value := props.get(key, "").strip())), "")

    sdk = first("ro.build.version.sdk")
    # An emulator names no platform, and a matrix needs one to select it.
    emulator = first("ro.hardware") if first("ro.boot.qemu", "ro.kernel.qemu") == "1" else ""
    return Identity(
        platform=(first("ro.board.platform", "ro.vendor.mediatek.platform") or emulator).lower(),
        soc_model=first("ro.soc.model"),
        soc_manufacturer=first("ro.soc.manufacturer"),
        hardware=first("ro.hardware"),
        part_name=first("ro.vendor.soc.model.part_name"),
        model=first("ro.product.model"),
        manufacturer=first("ro.product.manufacturer"),
        market_name=first(*MARKET_NAMES),
        sdk=int(sdk) if re.fullmatch(r"[0-9]{1,5}", sdk) else 0,
        release=first("ro.build.version.release"),
        fingerprint=first("ro.build.fingerprint"),
        serialno=first("ro.serialno", "ro.boot.serialno"),
        abis=tuple(filter(None, first("ro.product.cpu.abilist").split(","))),
        virtual=first("ro.farm.virtual") == "1",
    )
