"""The `pytest11` entry point. Outside a farm project it adds no option, fixture or hook."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pytest

from farm.project import Project, find_project

PROJECT = pytest.StashKey[Project]()
VALUE_OPTIONS = ("--matrix", "--apk", "--results", "--chip", "--tier", "--steps", "--profile")


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    config = pluginmanager.get_plugin("pytestconfig")
    assert isinstance(config, pytest.Config)
    if project := _project_of(config):
        config.stash[PROJECT] = project
        pluginmanager.import_plugin("farm.plugin.options")


def _project_of(config: pytest.Config) -> Project | None:
    """pytest does not know our options yet, so it has taken their values for test paths."""
    start, args = config.invocation_params.dir, config.invocation_params.args
    values = _values_in(args)
    named = [arg for arg in config.known_args_namespace.file_or_dir if arg not in values]
    paths = [path for arg in named if _exists(path := start / arg.partition("::")[0])]
    return next(filter(None, map(find_project, paths or [start])), None)


def _values_in(args: Sequence[str]) -> set[str]:
    return {value for option, value in pairwise(args) if option in VALUE_OPTIONS}


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False
