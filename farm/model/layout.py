"""What the matrix's path patterns say about the model's files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from string import Formatter

from farm.facts import Finding
from farm.matrix.chips import family
from farm.matrix.model import TablePath, Tier
from farm.matrix.schema import Chip, Matrix

_SOC_NAME = r"(?i:[a-z]{2,3}\d{4}[a-z]?)"
_NAMED_PLATFORM = re.compile(r"(?<![a-z0-9])(?:mt[68]|sm[678])\d{3}(?!\d)", re.IGNORECASE)
_NUMBERS = {"steps": r"\d+", "width": r"\d+", "height": r"\d+", "size": r"\d+x\d+"}


@dataclass(frozen=True)
class TableUse:
    """What one tier expects of one table."""

    path: str
    tier: str
    dtype: str | None
    allow: tuple[str, ...]


@dataclass(frozen=True)
class CompiledPath:
    """What a compiled graph's path says. A part that the pattern lacks is empty."""

    platform: str
    graph: str
    tier: tuple[str, ...]
    """The values of the tier's placeholders."""
    variant: tuple[str, ...]
    """What each * stands for in the folders that a tier's graphs share, such as the 9 of np9."""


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
    return list(dict.fromkeys(use.path for use in table_uses(matrix)))


def table_uses(matrix: Matrix) -> list[TableUse]:
    uses = []
    for tier in matrix.model.tiers.values():
        paths = [(path, tier.step_table) for path in step_tables(tier).values()]
        for path, pattern in (*paths, *zip(other_tables(tier), tier.tables, strict=True)):
            own = pattern.settings if isinstance(pattern, TablePath) else None
            dtype = (own.dtype if own else None) or tier.table_dtype
            uses.append(TableUse(path, tier.name, dtype, own.allow if own else ()))
    return uses


def compiled_pattern(matrix: Matrix, chip: Chip) -> str | None:
    return chip.compiled or matrix.model.compiled or None


def tier_graphs(matrix: Matrix, chip: Chip, tier: Tier) -> dict[str, str]:
    """Each graph's compiled file for this chip and tier, as a path that may hold *.

    A pattern with no {graph} gives one entry, with an empty name. If the pattern has {graph} and
    the matrix names no graphs, the one entry has * in its place.
    """
    if (pattern := compiled_pattern(matrix, chip)) is None:
        return {}
    names = matrix.model.graphs if "{graph" in pattern else ()
    return {
        name: tier.fill(pattern, platform=chip.platform, graph=name or "*")
        for name in names or ("",)
    }


def compiled_graphs(matrix: Matrix, chip: Chip) -> list[str]:
    """The compiled graphs that should be published for this chip, as paths that may hold *."""
    tiers = matrix.model.tiers.values() if chip.published_cache else ()
    return list(dict.fromkeys(p for t in tiers for p in tier_graphs(matrix, chip, t).values()))


def matching(glob: str, paths: Iterable[str]) -> list[str]:
    """Here * is the only special character, and it does not match a slash."""
    expression = re.compile("[^/]*".join(map(re.escape, glob.split("*"))))
    return [path for path in paths if expression.fullmatch(path)]


def compiled_path(matrix: Matrix, path: str) -> CompiledPath | None:
    """None for any other file. Graphs of chips and tiers that are not in the matrix count too."""
    model = matrix.model
    known = [chip.platform for chip in matrix.chips.values()]
    platforms = "|".join([_SOC_NAME, *map(re.escape, [*known, *model.chip_paths.values()])])
    # Known names come first: in `{tier}_{graph}`, either may hold the separator.
    graphs = "|".join([*map(re.escape, model.graphs), "[^/]+"])
    tiers = "|".join([*map(re.escape, model.tiers), "[^/]+?"])
    for pattern, platform in (*model.chip_paths.items(), (model.compiled, "")):
        shapes = (("platform", platforms), ("graph", graphs), ("tier", tiers))
        if pattern and (match := _expression(pattern, shapes).fullmatch(path)):
            fields = match.groupdict()
            stars = tuple(fields.pop(name) for name in list(fields) if name.startswith("star"))
            platform, graph = fields.pop("platform", platform), fields.pop("graph", "")
            variant = stars[: pattern.partition("{graph")[0].rpartition("/")[0].count("*")]
            return CompiledPath(platform.lower(), graph, tuple(fields.values()), variant)
    return None


def compiled_platform(matrix: Matrix, path: str) -> str | None:
    """The platform that a compiled graph is for; None for any other file."""
    found = compiled_path(matrix, path)
    return found.platform if found else None


def named_platforms(path: str) -> set[str]:
    """The platforms that a path names, such as mt6991, whatever the matrix says of the file."""
    return {family(name) for name in _NAMED_PLATFORM.findall(path)}


def is_for_another_chip(path: str, platform: str) -> bool:
    named = named_platforms(path)
    return bool(named and platform) and family(platform) not in named


def step_count(matrix: Matrix, path: str) -> int | None:
    """The step count that a step table is for; None for any other file."""
    for tier in matrix.model.tiers.values():
        match = _expression(tier.step_table).fullmatch(path) if tier.step_table else None
        if match and "steps" in match.groupdict():
            return int(match["steps"])
    return None


def about_files(
    matrix: Matrix, cause: str, message: str, fix: str, paths: Iterable[str], tier: str = ""
) -> Finding:
    """With the files' step counts, and `tier` or else every tier that has them as tables."""
    files = tuple(dict.fromkeys(paths))
    uses = [use for use in table_uses(matrix) if use.path in files]
    # Any file that is no tier's table may serve every tier.
    users = [use.tier for use in uses] if {use.path for use in uses} == set(files) else []
    tiers = (tier,) if tier else tuple(dict.fromkeys(users))
    steps = tuple(sorted({count for path in files if (count := step_count(matrix, path))}))
    return Finding(cause, message, fix, tiers=tiers, steps=steps, files=files)


def is_optional(matrix: Matrix, path: str) -> bool:
    """By the file's own path. A phone keeps no archive, so `*.zip` says nothing of its files."""
    return any(fnmatchcase(path, glob) for glob in matrix.model.optional)


def matters(matrix: Matrix, path: str) -> bool:
    """Optional files and other chips' graphs do not."""
    platforms = {None, *(chip.platform for chip in matrix.chips.values())}
    return compiled_platform(matrix, path) in platforms and not is_optional(matrix, path)


@cache
def _expression(pattern: str, shapes: tuple[tuple[str, str], ...] = ()) -> re.Pattern[str]:
    """It matches the paths that the pattern can give, with a group for each placeholder and *."""
    expression = ""
    for literal, field, _, _ in Formatter().parse(pattern):
        first, *rest = map(re.escape, literal.split("*"))
        expression += first
        for text in rest:
            expression += f"(?P<star{len(expression)}>[^/]*?){text}"
        if field:
            shape = (_NUMBERS | dict(shapes)).get(field, "[^/]+")
            named = f"(?P<{field}>"
            expression += f"(?:{shape})" if named in expression else f"{named}{shape})"
    return re.compile(expression)
