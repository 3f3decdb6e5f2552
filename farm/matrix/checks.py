"""What must hold between the settings of a matrix whose defaults are filled in."""

from __future__ import annotations

import difflib
import itertools
import json
import re
import string
from collections.abc import Iterator, Mapping

from farm.causes import CAUSES
from farm.matrix.chips import catalogue, platform_for
from farm.matrix.defaults import BUILT_IN_DRIVERS
from farm.matrix.document import Mistake
from farm.matrix.model import Tier
from farm.matrix.schema import Chip, Matrix
from farm.matrix.section import suggest
from farm.matrix.thresholds import NAMES as THRESHOLDS
from farm.matrix.thresholds import mistake_in

MAX_CELLS = 100_000
MAX_CHIPS = 500

_NAME = re.compile(r"\w(?:[\w.+-]{0,62}[\w+])?")
_NAME_FIX = "Use up to 64 letters, digits, and - _ . between them: it names tests and folders."
_TIER_FIELDS = ("tier", "precision", "size", "width", "height")

Where = tuple[str | int, ...]


def mistakes(matrix: Matrix) -> Iterator[Mistake]:
    if too_large := list(_limits(matrix)):
        yield from too_large
        return
    for check in (_app, _model, _chips, _phones, _profiles):
        yield from check(matrix)


def _limits(matrix: Matrix) -> Iterator[Mistake]:
    model = matrix.model
    images = sum(len(tier.steps) + len(model.prompts) - 1 for tier in model.tiers.values())
    if (cells := images * len(matrix.chips)) > MAX_CELLS:
        message = f"{cells:,} images to generate, over the limit of {MAX_CELLS:,}"
        yield Mistake(message, "List fewer step counts, tiers, prompts or chips.", at=("model",))
    if len(matrix.chips) > MAX_CHIPS:
        yield Mistake(f"more than {MAX_CHIPS} chips", "Split the matrix.", at=("chips",))


def _app(matrix: Matrix) -> Iterator[Mistake]:
    app = matrix.app
    if app.driver not in BUILT_IN_DRIVERS:
        if not re.fullmatch(r"[\w./-]+:[\w.]+", app.driver):
            fix = suggest(app.driver, [*BUILT_IN_DRIVERS, "module:Class"])
            yield Mistake(f"{app.driver!r} is not a driver", fix, at=("app", "driver"))
    elif getattr(app, app.driver) is None:
        fix = f"Add app.{app.driver} with its settings, or choose another driver."
        yield Mistake(f"the {app.driver} driver has no settings", fix, at=("app", "driver"))
    elif app.driver == "ui" and app.ui and not (app.ui.generate and app.ui.images):
        key = "images" if app.ui.generate else "generate"
        yield Mistake("missing", f"Add `{key}:`, as in docs/ui.md.", at=("app", "ui", key))
    if app.driver == "command" and app.downloads and not (app.leftovers or "fresh" in matrix.waive):
        message = (
            "no uninstall removes what a native program downloads, so the next run is not fresh"
        )
        fix = "Name the folder that it downloads to in app.leftovers."
        yield Mistake(message, fix, at=("app", "command", "download"))
    if not app.apk and app.driver != "command":
        fix = "Name the APK, or a base APK and its splits. --apk replaces it for one run."
        yield Mistake("missing", fix, at=("app", "apk"))
    for index, build in enumerate(app.upgrade_from):
        if not build:
            yield Mistake("no APK", "Name one, or remove it.", at=("app", "upgrade_from", index))
    for index, rule in enumerate(app.log_patterns):
        at = ("app", "log_patterns", index)
        if not _NAME.fullmatch(rule.cause):
            fix = "Write a short name, such as tokenizer-failed."
            yield Mistake(f"{rule.cause!r} is not a cause's name", fix, at=(*at, "cause"))
        if re.search(rule.pattern, ""):
            fix = "Give words that only the failure's log line holds."
            yield Mistake("this matches an empty line", fix, at=(*at, "pattern"))


def _model(matrix: Matrix) -> Iterator[Mistake]:
    model = matrix.model
    if not model.tiers:
        yield Mistake("no tiers", "Add one, such as 512x512.", at=("model", "tiers"))
    if not model.prompts:
        yield Mistake("no prompts", "Add one, such as `a red house`.", at=("model", "prompts"))
    seen = set()
    for index, prompt in enumerate(model.prompts):
        asked = (prompt.text, prompt.seed, _unordered(prompt.options), _unordered(prompt.inputs))
        if asked in seen:
            fix = "Remove it, or give it another seed."
            yield Mistake("repeats an earlier prompt", fix, at=("model", "prompts", index))
        seen.add(asked)
    yield from _tables(model.step_table, model.tables, ("model",))
    if model.compiled:
        yield from _compiled(model.compiled, ("model", "compiled"), "platform")
    for index, archive in enumerate(model.archives):
        at: Where = ("model", "archives", index)
        yield from _placeholders(archive.into, ("folder", "name"), (*at, "into"))
        yield from _inside_model(archive.into, (*at, "into"))
        if "{" in archive.path:
            yield Mistake("this takes no placeholder", "Write * in its place.", at=(*at, "path"))
    folders: dict[str, str] = {}
    for name, tier in model.tiers.items():
        at = ("model", "tiers", name)
        if (twin := folders.setdefault(name.lower(), name)) != name:
            yield Mistake(f"differs from {twin} only by letter case", "Rename one.", at=at)
        yield from _tier(tier, at)
        own = None if tier.step_table == model.step_table else tier.step_table
        yield from _tables(own, () if tier.tables == model.tables else tier.tables, at)


def _unordered(settings: Mapping[str, object]) -> str:
    return json.dumps(settings, sort_keys=True, default=str)


def _tier(tier: Tier, at: Where) -> Iterator[Mistake]:
    if not _NAME.fullmatch(tier.name):
        yield Mistake(f"{tier.name!r} cannot name a tier", _NAME_FIX, at=at)
    if not _NAME.fullmatch(tier.precision):
        fix = "Write one word, such as fp16 or w8a16."
        yield Mistake(f"{tier.precision!r} is not a precision", fix, at=(*at, "precision"))
    if not tier.steps:
        yield Mistake("no step counts", "Add `steps: 6-12` to the model or to the tier.", at=at)
    elif tier.default_steps not in tier.steps or not 0 < tier.default_steps <= 1000:
        yield Mistake(
            f"{tier.default_steps} is not one of the tier's step counts",
            "Choose one of `steps`, or add it there.",
            at=(*at, "default_steps"),
        )
    yield from _thresholds(tier.thresholds, (*at, "thresholds"))


def _thresholds(overrides: dict[str, float], at: Where) -> Iterator[Mistake]:
    for name, value in overrides.items():
        if name not in THRESHOLDS:
            yield Mistake("unknown threshold", suggest(name, THRESHOLDS), at=(*at, name))
        elif fix := mistake_in(name, value):
            yield Mistake("this is out of range", fix, at=(*at, name))


def _tables(step_table: str | None, tables: tuple[str, ...], at: Where) -> Iterator[Mistake]:
    if step_table:
        yield from _placeholders(step_table, (*_TIER_FIELDS, "steps"), (*at, "step_table"), "steps")
    for index, table in enumerate(tables):
        yield from _placeholders(table, _TIER_FIELDS, (*at, "tables", index))


def _compiled(pattern: str, at: Where, needed: str = "") -> Iterator[Mistake]:
    yield from _placeholders(pattern, (*_TIER_FIELDS, "platform", "graph"), at, needed)
    yield from _inside_model(pattern, at)
    if "**" in pattern:
        yield Mistake("** is not supported", "Write one * for each folder.", at=at)


def _inside_model(path: str, at: Where) -> Iterator[Mistake]:
    if path.startswith("/") or ".." in path.split("/"):
        yield Mistake("this is outside the model", "Write it from the model's root.", at=at)


def _placeholders(
    pattern: str, allowed: tuple[str, ...], at: Where, needed: str = ""
) -> Iterator[Mistake]:
    """Only `{name}`, and for a number a width such as `{steps:02d}`."""
    try:
        fields = [field[1:] for field in string.Formatter().parse(pattern) if field[1] is not None]
    except ValueError:
        yield Mistake("a brace has no partner", "Close it, or double a literal one.", at=at)
        return
    for name, spec, conversion in fields:
        numeric = name in ("steps", "width", "height")
        if name not in allowed:
            fix = suggest(f"{{{name}}}", [f"{{{field}}}" for field in allowed])
            yield Mistake(f"unknown placeholder {{{name}}}", fix, at=at)
            return
        if conversion or (spec and not (numeric and re.fullmatch("0?[0-9]?d?", spec))):
            fix = "Only a number takes a format, as in {steps:02d}."
            yield Mistake(f"{{{name}}} has a format that does not fit", fix, at=at)
    if needed and needed not in [name for name, *_ in fields]:
        yield Mistake(f"the path has no {{{needed}}}", "Put it where the paths differ.", at=at)


def _chips(matrix: Matrix) -> Iterator[Mistake]:
    if not matrix.chips:
        yield Mistake("no chips", "List at least one, such as 9500.", at=("chips",))
    elif matrix.reference_chip not in matrix.chips:
        fix = suggest(matrix.reference_chip, matrix.chips)
        yield Mistake(f"{matrix.reference_chip} is not under chips", fix, at=("reference_chip",))
    for chip in matrix.chips.values():
        yield from _chip(matrix, chip, ("chips", chip.id))
    for first, second in itertools.combinations(matrix.chips.values(), 2):
        if first.platform and first.platform == second.platform:
            yield from _told_apart(first, second)


def _chip(matrix: Matrix, chip: Chip, at: Where) -> Iterator[Mistake]:
    if not _NAME.fullmatch(chip.id):
        yield Mistake(f"{chip.id!r} cannot name a chip", _NAME_FIX, at=at)
    elif not chip.platform:
        yield Mistake(
            f"{chip.id} is not in the chip catalogue",
            f"{suggest(chip.id, catalogue().chips)} For a new chip, add `platform:` with what "
            "`adb shell getprop ro.board.platform` prints.",
            at=at,
        )
    elif not _NAME.fullmatch(chip.platform):
        fix = "Write what `adb shell getprop ro.board.platform` prints, such as mt6991."
        yield Mistake(f"{chip.platform!r} is not a platform", fix, at=(*at, "platform"))
    if chip.compiled:
        yield from _compiled(chip.compiled, (*at, "compiled"))
        if "{platform" not in chip.compiled and any(
            other.compiled == chip.compiled and other.platform != chip.platform
            for other in matrix.chips.values()
        ):
            fix = "Each platform needs its own graphs: put {platform} in the path."
            yield Mistake("a chip of another platform has this path too", fix, at=(*at, "compiled"))
    causes = [*CAUSES, *(rule.cause for rule in matrix.app.log_patterns)]
    for index, failure in enumerate(chip.known_failures):
        here = (*at, "known_failures", index)
        if failure.cause not in causes:
            fix = suggest(failure.cause, causes)
            yield Mistake(f"{failure.cause} is not a cause", fix, at=(*here, "cause"))
        if failure.tier and failure.tier not in matrix.model.tiers:
            fix = suggest(failure.tier, matrix.model.tiers)
            yield Mistake(f"{failure.tier} is not a tier", fix, at=(*here, "tier"))


def _told_apart(first: Chip, second: Chip) -> Iterator[Mistake]:
    mine, theirs = (
        {word.upper() for word in (*chip.models, *chip.bins, *chip.serials)}
        for chip in (first, second)
    )
    if mine and theirs and not mine & theirs:
        return
    shared = f"list {min(mine & theirs)}" if mine & theirs else f"have platform {first.platform}"
    yield Mistake(
        f"{first.id} and {second.id} cannot be told apart: both {shared}",
        "Narrow each of the two with its own models, bins or serials, as in `models: [PKC110]`. "
        "`farm doctor` shows them for each phone.",
        at=("chips", first.id if theirs and not mine else second.id),
    )


def _phones(matrix: Matrix) -> Iterator[Mistake]:
    if not matrix.virtual:
        return
    if matrix.adb_servers:
        fix = "Remove `virtual` to use real phones, or `adb_servers` to use virtual ones."
        yield Mistake("virtual phones have their own adb server", fix, at=("adb_servers",))
    for index, id_ in enumerate(matrix.virtual.phones):
        if id_ not in matrix.chips and not platform_for(id_):
            fix = suggest(id_, matrix.chips)
            yield Mistake(f"{id_} is not a chip", fix, at=("virtual", "phones", index))


def _profiles(matrix: Matrix) -> Iterator[Mistake]:
    for name, standard in itertools.product(matrix.profiles, ("build", "nightly")):
        # `build2` is a profile of the user's own, but `biuld` would silently never apply.
        if standard not in name and difflib.get_close_matches(name, [standard], cutoff=0.8):
            fix = f"Did you mean {standard}? If not, give it a name that is less alike."
            yield Mistake(f"{name!r} looks like a slip", fix, at=("profiles", name))
    for name, profile in matrix.profiles.items():
        if not _NAME.fullmatch(name):
            yield Mistake(f"{name!r} cannot name a profile", _NAME_FIX, at=("profiles", name))
        if not profile.checks:
            fix = "List at least one, or remove the key."
            yield Mistake("no checks", fix, at=("profiles", name, "checks"))
