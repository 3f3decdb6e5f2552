"""The settings that follow from others: names, platforms and inherited values."""

from __future__ import annotations

from pathlib import Path
from typing import Any, get_args

from farm.matrix.chips import chip_id, family, platform_for
from farm.matrix.model import ModelSettings, Tier
from farm.matrix.schema import Check, Chip, Matrix, Profile
from farm.matrix.section import Section, tidy

BUILT_IN_DRIVERS = ("instrument", "ui", "http", "command")
_TABLE_PRECISIONS = ("fp16", "bf16", "int16")


def fill_defaults(matrix: Matrix, path: Path) -> Matrix:
    chips = {id_: _chip(matrix, id_, chip) for id_, chip in matrix.chips.items()}
    tiers = {name: _tier(matrix.model, name, tier) for name, tier in matrix.model.tiers.items()}
    own = {chip.compiled: chip.platform for chip in chips.values() if chip.compiled}
    virtual = matrix.virtual
    if virtual:
        phones = tuple(map(chip_id, virtual.phones or chips))
        virtual = virtual.model_copy(update={"phones": phones})
    return matrix.model_copy(
        update={
            "path": path,
            "app": matrix.app.model_copy(update={"driver": _driver(matrix)}),
            "model": matrix.model.model_copy(update={"tiers": tiers}).with_chip_paths(own),
            "chips": chips,
            "reference_chip": chip_id(matrix.reference_chip or next(iter(chips), "")),
            "adb_servers": tuple(dict.fromkeys(matrix.adb_servers)),
            "virtual": virtual,
            "goldens": path.parent / matrix.goldens,
            "state": path.parent / matrix.state,
            "profiles": _profiles(matrix.profiles),
        }
    )


def _given(section: Section | None) -> dict[str, Any]:
    return {key: getattr(section, key) for key in section.model_fields_set} if section else {}


def _driver(matrix: Matrix) -> str:
    """The driver that is named, else the only one that has settings."""
    given = _given(matrix.app)
    configured = [name for name in BUILT_IN_DRIVERS if given.get(name)]
    if "driver" not in given and len(configured) == 1:
        return configured[0]
    driver = tidy(matrix.app.driver)
    return driver if ":" in driver else driver.lower()


def _tier(model: ModelSettings, name: str, tier: Tier) -> Tier:
    given = _given(tier)
    steps = tier.steps or model.steps or ((tier.default_steps,) if tier.default_steps else ())
    dtype = "int16" if tier.precision in ("w8a16", "w4a16") else tier.precision
    return tier.model_copy(
        update={
            "name": name,
            "steps": steps,
            "default_steps": given.get("default_steps", max(steps, default=0)),
            "step_table": given.get("step_table", model.step_table) or None,
            "tables": given.get("tables", model.tables),
            "table_dtype": tier.table_dtype or (dtype if dtype in _TABLE_PRECISIONS else None),
        }
    )


def _chip(matrix: Matrix, id_: str, chip: Chip) -> Chip:
    tiers = {name.lower(): name for name in matrix.model.tiers}
    known = tuple(
        failure.model_copy(update={"tier": tiers.get(failure.tier.lower(), failure.tier)})
        if failure.tier
        else failure
        for failure in chip.known_failures
    )
    return chip.model_copy(
        update={
            "id": id_,
            "platform": family(chip.platform or platform_for(id_) or ""),
            "notice": "none" if (chip.notice or "").lower() == "none" else chip.notice,
            "budgets": matrix.budgets.model_copy(update=_given(chip.budgets)),
            "known_failures": known,
        }
    )


def _profiles(given: dict[str, Profile]) -> dict[str, Profile]:
    build = Profile().model_copy(update=_given(given.get("build")))
    nightly = Profile().model_copy(
        update={
            "checks": get_args(Check),
            "steps": "all",
            "prompts": "all",
            "priority": "nightly",
        }
    )
    bases = {"build": build, "nightly": nightly}
    return {
        name: bases.get(name, build).model_copy(update={**_given(given.get(name)), "name": name})
        for name in {**bases, **given}
    }
