"""A pytest plugin. `--fast` runs only the tests that need no phone and start no process."""

import inspect
import sys

import pytest

STARTERS = {"VirtualFarm", "RealAdbd", "subprocess", "pytester", "sync_playwright"}
"""A fixture that names one of these starts a process."""
_STARTING_EVENTS = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="Leave out `process` and `slow` tests.")


def pytest_configure(config):
    config.addinivalue_line("markers", "process: it starts a phone or another process")
    config.addinivalue_line("markers", "slow: it starts no process, but takes seconds")


def starts_a_process(item):
    used = item._fixtureinfo.name2fixturedefs.values()
    functions = [item.function, *(definitions[-1].func for definitions in used)]
    names = {name for each in functions for name in inspect.unwrap(each).__code__.co_names}
    return bool(STARTERS & {*names, *item.fixturenames})


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in filter(starts_a_process, items):
        item.add_marker("process")
    if config.option.fast:
        left_out = {i for i in items if {"process", "slow"} & {m.name for m in i.iter_markers()}}
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session", autouse=True)
def _skip_at_a_process(request):
    """A helper may start one too, which no fixture shows. The test ends there, as skipped."""
    watching = request.config.option.fast

    def audit(event, _):
        if watching and event in _STARTING_EVENTS:
            pytest.skip("it starts a process")

    if watching:
        sys.addaudithook(audit)
    yield
    watching = False  # An audit hook cannot be removed.
