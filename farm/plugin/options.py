"""The command-line options, and the choice of this process's role."""

from __future__ import annotations

import gc
import os
import pickle
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from farm.plugin import refusals
from farm.plugin.arguments import path_of, usage_errors
from farm.plugin.entry import PROJECT

pytest_plugins = ["farm.plugin.rootdir"]

_MARKER = (
    "farm(state='downloaded', check=None, spoils=False, headline=False, minutes=1.5, "
    "shared=False): the install state that a device test needs, and how to schedule it"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("farm", "dimensity-farm").addoption
    add("--matrix", metavar="FILE", help="the device matrix (default: the project's)")
    add("--apk", metavar="FILE", action="append", help="the build to test; repeat it for splits")
    add("--chip", metavar="ID", action="append", help="only this chip, exactly; may be repeated")
    add("--tier", metavar="NAME", action="append", help="only this tier; may be repeated")
    add("--steps", metavar="N", action="append", help="judge images at these step counts: 8, 6-12")
    add(
        "--profile", metavar="NAME", default="build", help="a profile of the matrix: build, nightly"
    )
    add("--reuse", action="store_true", help="install over the app, and keep its download")
    add(
        "--fresh",
        action="store_true",
        help="install fresh on every chip, even with `fresh: rotate`",
    )
    add("--preflight-gate", action="store_true", help="use no phone if a preflight check fails")
    add("--results", metavar="DIR", help="the results folder (default: farm-results)")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """pytest-cov decides from these early options whether it must gather data from workers."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        early_config.known_args_namespace.distload = True
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Take `-n` for ourselves: xdist's own session would start its workers before we collect."""
    with usage_errors():
        if not hasattr(config, "workerinput"):
            refusals.check_options(config)
    config.option.farm_workers = getattr(config.option, "numprocesses", None)
    config.option.numprocesses, config.option.dist, config.option.tx = None, "no", []
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)
    if config.option.help or config.option.markers:
        return
    with _without_garbage_collection():
        _take_role(config)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Imports make many objects and no garbage. Scanning them took a tenth of a short run."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_on:
            gc.enable()


def _take_role(config: pytest.Config) -> None:
    from farm.plugin import cells, fixtures, run_cell

    for module in (cells, fixtures, run_cell):
        config.pluginmanager.register(module, module.__name__)
    if orders := getattr(config, "workerinput", {}).get("farm"):
        from farm.plugin.worker import Worker

        config.stash[cells.SELECTION], settings = pickle.loads(orders)
        config.pluginmanager.register(Worker(config, settings), "farm-worker")
    else:
        from farm.matrix.load import load_matrix
        from farm.plugin.controller import Controller
        from farm.run.selection import select

        option = config.option
        with usage_errors():
            file = path_of(config, option.matrix) if option.matrix else config.stash[PROJECT].matrix
            config.stash[cells.SELECTION] = select(
                load_matrix(file),
                profile=option.profile,
                chips=option.chip or (),
                tiers=option.tier or (),
                steps=option.steps or (),
                apk=[path_of(config, value) for value in option.apk or ()],
                reuse=option.reuse,
                fresh=option.fresh,
            )
        config.pluginmanager.register(Controller(config), "farm-controller")
