"""Collection: each device test becomes one item for each chip, tier and image that it asks for."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

import pytest

from farm.matrix.cells import ImageRequest, image_requests, main_request, prompt_request
from farm.matrix.schema import Check
from farm.matrix.section import suggest
from farm.plugin.arguments import usage_errors
from farm.pool.jobs import COLD, DOWNLOADED, INSTALLED, UPGRADED
from farm.run.build_under_test import build_under_test
from farm.run.selection import Cell, Selection
from farm.run.sharing import spare_cells

SELECTION = pytest.StashKey[Selection]()
CELL = pytest.StashKey[Cell]()
PROFILE_CELLS = pytest.StashKey[list[Cell]]()
"""All that the profile holds of what was collected, before any option narrows it."""
OTHER_SHARDS = pytest.StashKey[list[Cell]]()
SELECTED = pytest.StashKey[set[str]]()
"""The ids that the options chose, with the shared cells that another chip then took."""
ONLY_CHIP = pytest.StashKey[str]()
"""Set in a worker, which need not collect other phones' items."""

_OLDER = "_farm_older_build"


@dataclass(frozen=True)
class _Marks:
    state: str = DOWNLOADED
    check: str | None = None
    spoils: bool = False
    headline: bool = False
    minutes: float = 1.5
    shared: bool = False


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    selection, names = metafunc.config.stash[SELECTION], metafunc.fixturenames
    matrix = selection.matrix

    def over(name: str, values: Mapping[str, object]) -> None:
        if name in names:
            metafunc.parametrize(name, list(values.values()), ids=list(values), indirect=True)

    if "preflight" in names:
        from farm.model.preflight import CHECKS

        over("preflight", {name: name for name in CHECKS})
    if "chip" not in names:
        return
    only = metafunc.config.stash.get(ONLY_CHIP, None)
    over("chip", {f"chip_{id}": chip for id, chip in matrix.chips.items() if only in (None, id)})
    if _marks_of(metafunc.definition).state == UPGRADED and matrix.app.upgrade_from:
        stems = [paths[0].stem for paths in matrix.app.upgrade_from]
        older = [f"{stem}_{i}" if stems.count(stem) > 1 else stem for i, stem in enumerate(stems)]
        over(_OLDER, {f"from_{name}": index for index, name in enumerate(older)})
    if "image_request" in names:
        over("image_request", {_id_of(each, selection): each for each in _requests(selection)})
    else:
        over("tier", matrix.model.tiers)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None]:
    selection = config.stash[SELECTION]
    tiers = {None, *(tier.name for tier in selection.tiers)}

    def keep(wanted: Callable[[Cell, pytest.Item], object]) -> list[Cell]:
        dropped = [i for i in items if CELL in i.stash and not wanted(i.stash[CELL], i)]
        if dropped:
            gone = set(dropped)
            items[:] = [item for item in items if item not in gone]
            config.hook.pytest_deselected(items=dropped)
        return [item.stash[CELL] for item in dropped]

    def has_chosen_steps(_: Cell, item: pytest.Item) -> bool:
        request = _params(item).get("image_request")
        return not (request and selection.steps) or request.steps in selection.steps

    for item in items:
        if cell := _cell_of(item):
            item.stash[CELL] = cell
    keep(lambda cell, _: cell.check in (None, *selection.profile.checks))
    config.stash[PROFILE_CELLS] = [item.stash[CELL] for item in items if CELL in item.stash]
    keep(lambda cell, item: cell.tier in tiers and has_chosen_steps(cell, item))
    yield  # -k, -m and --lf
    config.stash[OTHER_SHARDS] = keep(lambda cell, _: cell.chip in (None, *selection.chips))
    cells = [item.stash[CELL] for item in items if CELL in item.stash]
    config.stash[SELECTED] = {cell.test for cell in cells}
    if ONLY_CHIP not in config.stash:
        spare = spare_cells(cells, selection, _turn(selection))
        keep(lambda cell, _: cell.test not in spare)


def _turn(selection: Selection) -> int:
    """The APK is read only if its version code chooses the chip that installs fresh."""
    if selection.profile.fresh != "rotate":
        return 0
    with usage_errors():
        return build_under_test(selection.matrix, selection.apk).version_code


def pytest_report_collectionfinish(
    config: pytest.Config, items: Sequence[pytest.Item]
) -> list[str]:
    selection = config.stash[SELECTION]
    chosen = {item.stash[CELL].chip for item in items if CELL in item.stash}
    chips = ", ".join(id for id in selection.matrix.chips if id in chosen) or "none"
    kind = "virtual phones" if selection.matrix.virtual else "phones"
    line = f"farm: profile {selection.profile.name}, {kind} for chips: {chips}"
    return [line] if config.get_verbosity() >= 0 else []


def _requests(selection: Selection) -> list[ImageRequest]:
    """`--steps` may ask for images that the profile does not."""
    matrix = selection.matrix
    asked = [
        replace(main_request(matrix, tier), steps=steps)
        for tier in selection.tiers
        for steps in selection.steps
        if steps in tier.steps
    ]
    return [*image_requests(matrix, selection.profile), *asked]


def _id_of(request: ImageRequest, selection: Selection) -> str:
    prompts = selection.matrix.model.prompts
    number = [prompt_request(p, request.tier, request.steps) for p in prompts].index(request) + 1
    name = f"{request.tier.name}-{request.steps}steps"
    return f"{name}-prompt{number}" if number > 1 else name


def _cell_of(item: pytest.Item) -> Cell | None:
    params = _params(item)
    if "preflight" in params:
        return Cell(item.nodeid, None, item.name, "preflight")
    if "chip" not in params:
        return None
    chip, marks = params["chip"], _marks_of(item)
    tier = params["image_request"].tier if "image_request" in params else params.get("tier")
    row = item.name.replace(f"[chip_{chip.id}]", "").replace(f"chip_{chip.id}-", "", 1)
    needs, ruled_out = marks.state, ""
    if needs == UPGRADED and _OLDER in params:
        needs += f":{params[_OLDER]}"
    elif needs == UPGRADED:
        ruled_out = "the matrix lists no app.upgrade_from"
    if marks.check == "notice" and chip.notice is None:
        ruled_out = f"the matrix expects no particular notice on chip {chip.id}"
    if skip := item.get_closest_marker("skip"):
        ruled_out = skip.kwargs.get("reason", skip.args[0] if skip.args else "marked skip")
    return Cell(
        item.nodeid,
        chip.id,
        row.replace(f"-chip_{chip.id}]", "]"),
        marks.check,
        tier.name if tier else None,
        needs,
        marks.spoils,
        marks.headline,
        marks.minutes * 60,
        ruled_out,
        params["image_request"].steps if "image_request" in params else None,
        marks.shared,
    )


def _params(item: pytest.Item) -> Mapping[str, Any]:
    return getattr(getattr(item, "callspec", None), "params", {})


def _marks_of(node: pytest.Item) -> _Marks:
    """A test's own marker adds to its module's."""
    given: dict[str, Any] = {}
    for marker in reversed(list(node.iter_markers("farm"))):
        given.update(zip(["state"], marker.args, strict=False), **marker.kwargs)
    for key in given:
        _one_of(node, "argument", key, [field.name for field in fields(_Marks)])
    marks = _Marks(**given)
    _one_of(node, "state", marks.state, [INSTALLED, DOWNLOADED, COLD, UPGRADED])
    if marks.check is not None:
        _one_of(node, "check", marks.check, get_args(Check))
    return marks


def _one_of(node: pytest.Item, what: str, value: object, known: Sequence[str]) -> None:
    if value not in known:
        hint = suggest(str(value), known)
        pytest.fail(
            f"{node.nodeid}: the farm marker has no {what} {value!r}. {hint}", pytrace=False
        )
