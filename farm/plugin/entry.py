"""The `pytest11` entry point. Outside a farm project it adds no option, fixture or hook."""

from __future__ import annotations

import os
from itertools import pairwise

import pytest

from farm.project import Project, find_project

PROJECT = pytest.StashKey[Project]()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    config = pluginmanager.get_plugin("pytestconfig")
    assert isinstance(config, pytest.Config)
    if project := _project_of(config):
        config.stash[PROJECT] = project
        pluginmanager.import_plugin("farm.plugin.options")


def _project_of(config: pytest.Config) -> Project | None:
    """pytest knows no plugin's options yet, so a path after an option may be a test or a value."""
    start, args = config.invocation_params.dir, config.invocation_params.args
    doubtful = {
        arg for before, arg in pairwise(args) if before.startswith("--") and "=" not in before
    }
    named = {arg: start / arg.partition("::")[0] for arg in config.known_args_namespace.file_or_dir}
    found = {arg: path for arg, path in named.items() if os.path.exists(path)}  # noqa: PTH110
    sure = [path for arg, path in found.items() if arg not in doubtful]
    return next(filter(None, map(find_project, sure or [start, *found.values()])), None)
