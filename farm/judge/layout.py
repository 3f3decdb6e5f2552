"""What the matrix's path patterns say about the model's files."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from string import Formatter

from farm.matrix.model import Tier
from farm.matrix.schema import Chip, Matrix

_SOC_NAME = r"(?i:[a-z]{2,3}\d{4}[a-z]?)"
_NUMBERS = {"steps": r"\d+", "width": r"\d+", "height": r"\d+", "size": r"\d+x\d+"}


def step_tables(tier: Tier) -> dict[int, str]:
    """Each step count's table."""
    if tier.step_table is None:
        return {}
    return {steps: tier.fill(tier.step_table, steps=steps) for steps in tier.steps}


def other_tables(tier: Tier) -> list[str]:
    return [tier.fill(pattern) for pattern in tier.tables]


def tables(tier: Tier) -> list[str]:
    return list(dict.fromkeys([*step_tables(tier).values(), *other_tables(tier)]))


def all_tables(matrix: Matrix) -> list[str]:
    tiers = matrix.model.tiers.values()
    return list(dict.fromkeys(path for tier in tiers for path in tables(tier)))


def compiled_graphs(matrix: Matrix, chip: Chip) -> list[str]:
    """The compiled graphs that should be published for this chip."""
    model = matrix.model
    if model.compiled is None or not chip.published_cache:
        return []
    graphs = model.graphs or (() if "{graph" in model.compiled else ("",))
    paths = (
        tier.fill(model.compiled, platform=chip.platform, graph=graph)
        for tier in model.tiers.values()
        for graph in graphs
    )
    return list(dict.fromkeys(paths))


def compiled_platform(matrix: Matrix, path: str) -> str | None:
    """The platform that a compiled graph is for (empty if unnamed); None for any other file.

    Graphs of chips and tiers that are not in the matrix count too.
    """
    if matrix.model.compiled is None:
        return None
    platforms = [re.escape(chip.platform) for chip in matrix.chips.values()]
    fields = _fields(matrix.model.compiled, path, platform="|".join([_SOC_NAME, *platforms]))
    return None if fields is None else fields.get("platform", "").lower()


def step_count(matrix: Matrix, path: str) -> int | None:
    """The step count that a step table is for; None for any other file."""
    for tier in matrix.model.tiers.values():
        fields = _fields(tier.step_table, path) if tier.step_table else None
        if fields and "steps" in fields:
            return int(fields["steps"])
    return None


def is_optional(matrix: Matrix, path: str) -> bool:
    return any(fnmatchcase(path, glob) for glob in matrix.model.optional)


def _fields(pattern: str, path: str, **shapes: str) -> dict[str, str] | None:
    """The placeholders' values, if the pattern can give this path."""
    expression = ""
    for literal, field, _, _ in Formatter().parse(pattern):
        expression += re.escape(literal)
        if field:
            shape = (_NUMBERS | shapes).get(field, "[^/]+")
            named = f"(?P<{field}>"
            expression += f"(?:{shape})" if named in expression else f"{named}{shape})"
    match = re.fullmatch(expression, path)
    return match.groupdict() if match else None
