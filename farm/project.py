"""Finds the farm project that a path lies in. Every pytest run imports this, so it stays light."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

RESULTS = "farm-results"
_SWITCH = re.compile(r"""^\ufeff?FARM_MATRIX\s*(?::[^=\n]+)?=\s*["']([^"'\n]+)["']""", re.MULTILINE)
_ROOT_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml")


@dataclass(frozen=True)
class Project:
    root: Path
    matrix: Path


def find_project(start: Path) -> Project | None:
    """The nearest folder, at or above `start`, whose conftest.py sets `FARM_MATRIX`.

    The file is read and not imported, because pytest needs our options before it loads conftests.
    """
    start = start.resolve()
    for folder in (start, *start.parents):
        if switch := _SWITCH.search(_text_of(folder / "conftest.py")):
            return Project(folder, folder / switch[1])
        if any((folder / name).is_file() for name in _ROOT_FILES):
            break
    return None


def default_results(start: Path) -> Path:
    """Where a run that is started in this folder leaves its results."""
    project = find_project(start)
    return (project.root if project else start) / RESULTS


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
