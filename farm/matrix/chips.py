"""Chips' names, the catalogue, and which entry of a matrix a phone belongs to."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from farm.errors import InputError
from farm.matrix.document import native, parse
from farm.matrix.section import tidy

if TYPE_CHECKING:
    from farm.android.props import Identity
    from farm.matrix.schema import Chip, Matrix

_BRAND = re.compile(
    r"^(?:(?:chip_|mediatek|mtk|联发科|dimensity|天玑|天璣|qualcomm|高通|snapdragon|骁龙)[ _-]*)+"
    r"|^d(?=[0-9]{4})"
)
_PART = re.compile(r"(?:mt|sm)[0-9]{4}")


@dataclass(frozen=True)
class CatalogueChip:
    """A chip of the catalogue."""

    name: str
    platform: str
    bins: tuple[str, ...]
    models: tuple[str, ...]


@dataclass(frozen=True)
class Catalogue:
    chips: dict[str, CatalogueChip]
    aliases: dict[str, str]


@functools.cache
def catalogue() -> Catalogue:
    data = native(parse(Path(__file__).with_name("catalogue.yaml").read_text("utf-8")))
    chips = {
        chip_id(name): CatalogueChip(
            name, entry["platform"], tuple(entry.get("bins", ())), tuple(entry.get("models", ()))
        )
        for name, entry in data["chips"].items()
    }
    return Catalogue(chips, data["aliases"])


def chip_id(text: object) -> str:
    """The id for a chip's name as people write it: `Dimensity 9400+` is `9400plus`."""
    name = _BRAND.sub("", tidy(text).lower())
    return re.sub(r"[_-]?(?:\+|plus)", "plus", "".join(name.split()))


def platform_for(chip: str) -> str | None:
    """The platform of a chip id, which may itself be a platform or a part number."""
    known = catalogue()
    if chip in known.chips:
        return known.chips[chip].platform
    return family(chip) if _PART.fullmatch(chip) or candidates(chip) else None


def family(platform: str) -> str:
    """The platform in lower case, with a tablet's part number replaced by the phone's."""
    return catalogue().aliases.get(platform.lower(), platform.lower())


def platform_of(identity: Identity) -> str:
    """The phone's platform. A partial dump may have only the part number to go by."""
    if identity.platform:
        return family(identity.platform)
    part = family(_part(identity.soc_model))
    return part if candidates(part) else ""


def candidates(platform: str) -> list[str]:
    """The ids of the catalogue's chips on a platform."""
    return [id_ for id_, chip in catalogue().chips.items() if chip.platform == family(platform)]


def possible_chips(identity: Identity) -> list[str]:
    """The catalogue's chips that the phone may have: one, if its bin or its model decides."""
    ids = candidates(platform_of(identity))
    chips = catalogue().chips
    by_bin = [id_ for id_ in ids if _has_bin(identity, chips[id_].bins)]
    return by_bin or [id_ for id_ in ids if _has_model(identity, chips[id_].models)] or ids


def contradiction(chip: Chip, identity: Identity) -> str:
    """The phone's chip, if the catalogue knows it to be a sibling of this entry's.

    An entry that is narrowed is its author's word, and stands.
    """
    if chip.id not in catalogue().chips or chip.models or chip.bins or chip.serials:
        return ""
    possible = possible_chips(identity)
    return describe(identity) if possible and chip.id not in possible else ""


def describe(identity: Identity, matrix: Matrix | None = None) -> str:
    """The chip in words, such as `Dimensity 8300 or 8350 (mt6897)`. Never a guess."""
    platform = platform_of(identity)
    names = [catalogue().chips[id_].name for id_ in possible_chips(identity)]
    if matrix and not names:
        names = [chip.id for chip in matrix.chips.values() if _fits(chip, identity, "")]
    if not names:
        return f"unknown chip ({platform or identity.soc_model or 'no platform reported'})"
    *first, last = names[0], *(name.removeprefix("Dimensity ") for name in names[1:])
    return f"{', '.join(first)} or {last} ({platform})" if first else f"{last} ({platform})"


def match_chip(matrix: Matrix, identity: Identity, serial: str) -> Chip | None:
    """The entry that selects this phone, if any."""
    fitting = [chip for chip in matrix.chips.values() if _fits(chip, identity, serial)]
    if len(fitting) > 1:
        raise InputError(
            f"{matrix.path}: the phone {serial} (model {identity.model}, SoC {identity.soc_model}, "
            f"bin {identity.part_name or 'not reported'}) fits the chips "
            f"{' and '.join(chip.id for chip in fitting)}",
            "Narrow those entries with models, bins or serials, so that only one lists the phone.",
        )
    return fitting[0] if fitting else None


def _fits(chip: Chip, identity: Identity, serial: str) -> bool:
    if family(chip.platform) != platform_of(identity):
        return False
    return (
        not (chip.models or chip.bins or chip.serials)
        or _has_model(identity, chip.models)
        or _has_bin(identity, chip.bins)
        or _among(chip.serials, serial, identity.serialno)
    )


def _has_model(identity: Identity, models: Iterable[str]) -> bool:
    return _among(models, identity.model, identity.soc_model, _part(identity.soc_model))


def _has_bin(identity: Identity, bins: Iterable[str]) -> bool:
    return _among(bins, identity.part_name, identity.soc_model)


def _among(listed: Iterable[str], *values: str) -> bool:
    return bool({item.casefold() for item in listed} & {v.casefold() for v in values if v})


def _part(soc_model: str) -> str:
    """`mt6991` for `MT6991Z/CZB` and `MT6991(ENG)`."""
    match = _PART.match(soc_model.lower())
    return match[0] if match else ""
