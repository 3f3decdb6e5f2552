"""Remembers the driver's settings with which a run showed that each part of a request arrives.

Each is an empty file in the state folder, named by a hash. Losing one only costs a few images.
"""

from __future__ import annotations

import hashlib
import inspect
from contextlib import suppress
from pathlib import Path

from farm.drivers.registry import driver_class
from farm.matrix.schema import Matrix
from farm.results.summary import Summary

_FOLDER = "requests-shown-1"
_SENDING = {"generate", "generate_with", "labels", "images", "args", "env"}


def shown_tiers(matrix: Matrix) -> list[str]:
    return [tier for tier, mark in _marks(matrix).items() if mark.is_file()]


def remember(matrix: Matrix, summary: Summary) -> None:
    """A failure is forgotten by no later run: that run must show every part again."""
    for tier, mark in _marks(matrix).items():
        states = {row.state for row in summary.ledger if (row.claim, row.tier) == ("request", tier)}
        with suppress(OSError):
            if "failed" in states:
                mark.unlink(missing_ok=True)
            elif states == {"proved"}:
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def _marks(matrix: Matrix) -> dict[str, Path]:
    app = matrix.app
    settings = [app.driver, bool(matrix.virtual), app.settings, app.option_defaults]
    if ":" in app.driver:
        with suppress(OSError, TypeError):
            settings.append(Path(inspect.getfile(driver_class(matrix))).read_bytes())
    else:
        settings.append(getattr(app, app.driver).model_dump(include=_SENDING))
    marks = {}
    for name, tier in matrix.model.tiers.items():
        text = repr([settings, name, tier.size, tier.precision, tier.steps])
        marks[name] = matrix.state / _FOLDER / hashlib.sha256(text.encode()).hexdigest()[:32]
    return marks
