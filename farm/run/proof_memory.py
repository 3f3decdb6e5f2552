"""What a run's proofs leave for later runs. Each is a small file in the state folder."""

from __future__ import annotations

import hashlib
import inspect
from collections import defaultdict
from contextlib import suppress
from itertools import product
from pathlib import Path

from farm.drivers.registry import driver_class
from farm.matrix.schema import Matrix
from farm.results.summary import Summary
from farm.storage import write_atomic

_SHOWN, _FAILED, _GRAPHS = "requests-shown-1", "steps-failed-1", "npu-graphs-1"
_SENDING = {"generate", "generate_with", "labels", "images", "args", "env"}


def shown_tiers(matrix: Matrix) -> list[str]:
    """Those for which a run with the driver's present settings showed that each part arrives."""
    return [tier for tier, mark in _marks(matrix).items() if mark.is_file()]


def failed_counts(matrix: Matrix, package: str) -> list[tuple[str, int]]:
    """Each tier and step count that failed, and has not drawn a sound picture since."""
    return [place for place, mark in _count_marks(matrix, package).items() if mark.is_file()]


def usual_graphs(
    matrix: Matrix, package: str, model: str, chip: str
) -> dict[tuple[str, bool], int]:
    """How many graphs were last seen on the chip's NPU: for each tier, alone and after another."""
    found = {}
    for load in product(matrix.model.tiers, (False, True)):
        with suppress(OSError, ValueError):
            found[load] = int(_graphs_mark(matrix, package, model, (chip, *load)).read_text())
    return found


def remember(matrix: Matrix, summary: Summary) -> None:
    with suppress(OSError):
        _remember_requests(matrix, summary)
        _remember_counts(matrix, summary)
        _remember_graphs(matrix, summary)


def _remember_requests(matrix: Matrix, summary: Summary) -> None:
    """After a failure, a later run must show every part again."""
    for tier, mark in _marks(matrix).items():
        states = {row.state for row in summary.ledger if (row.claim, row.tier) == ("request", tier)}
        if "failed" in states:
            mark.unlink(missing_ok=True)
        elif states == {"proved"}:
            write_atomic(mark, "")


def _remember_counts(matrix: Matrix, summary: Summary) -> None:
    states = {(row.tier, row.steps): row.state for row in summary.ledger if row.claim == "steps"}
    drawn = {(image.tier, image.steps) for cell in summary.cells for image in cell.images}
    for place, mark in _count_marks(matrix, summary.build.package).items():
        if states[place] == "failed":
            write_atomic(mark, "")
        elif states[place] == "proved" and place in drawn:
            mark.unlink(missing_ok=True)


def _remember_graphs(matrix: Matrix, summary: Summary) -> None:
    """The fewest that a proof saw, since a runtime may log a graph twice when it compiles."""
    counts = defaultdict(list)
    for cell in summary.cells:
        for proof in cell.proofs:
            if proof.graphs:
                counts[cell.chip, proof.tier, proof.shared].append(proof.graphs)
    for place, seen in counts.items():
        write_atomic(
            _graphs_mark(matrix, summary.build.package, summary.model, place), str(min(seen))
        )


def _graphs_mark(matrix: Matrix, package: str, model: str, place: tuple[object, ...]) -> Path:
    patterns = matrix.app.log_facts.model_dump_json()
    name = _hash([package, bool(matrix.virtual), model, patterns, *place])
    return matrix.state / _GRAPHS / name


def _count_marks(matrix: Matrix, package: str) -> dict[tuple[str, int], Path]:
    return {
        (name, count): matrix.state / _FAILED / _hash([package, bool(matrix.virtual), name, count])
        for name, tier in matrix.model.tiers.items()
        for count in tier.steps
    }


def _marks(matrix: Matrix) -> dict[str, Path]:
    app = matrix.app
    settings = [app.driver, bool(matrix.virtual), app.settings, app.option_defaults]
    if ":" in app.driver:
        with suppress(OSError, TypeError):
            settings.append(Path(inspect.getfile(driver_class(matrix))).read_bytes())
    else:
        settings.append(getattr(app, app.driver).model_dump(include=_SENDING))
    return {
        name: matrix.state / _SHOWN / _hash([settings, name, tier.size, tier.precision, tier.steps])
        for name, tier in matrix.model.tiers.items()
    }


def _hash(parts: list[object]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
