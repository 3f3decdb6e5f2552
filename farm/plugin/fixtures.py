"""The fixtures. They hold no state: each asks the worker's phone for what the test declared."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest

from farm.android.phone import Phone
from farm.app.app import App
from farm.app.boundary import code_of
from farm.app.expect import Expect, fail_if_any
from farm.errors import require
from farm.matrix.cells import ImageRequest
from farm.matrix.model import Tier
from farm.matrix.schema import Chip
from farm.plugin.cells import CELL
from farm.plugin.run_cell import ATTEMPT, PREFLIGHT, RECORDER


@pytest.fixture
def chip(request: pytest.FixtureRequest) -> Chip:
    """The matrix's entry for the chip. A test that uses it runs once on each chip."""
    value: Chip = _param(request)
    return value


@pytest.fixture
def tier(request: pytest.FixtureRequest) -> Tier:
    """A test that uses it runs once for each tier. Beside `image_request`, it is that one's."""
    if "image_request" in request.fixturenames:
        image: ImageRequest = request.getfixturevalue("image_request")
        return image.tier
    value: Tier = _param(request)
    return value


@pytest.fixture
def image_request(request: pytest.FixtureRequest) -> ImageRequest:
    """A test that uses it runs once for each image of the profile."""
    value: ImageRequest = _param(request)
    return value


@pytest.fixture
def phone(request: pytest.FixtureRequest, chip: Chip) -> Phone:
    """The leased phone."""
    found: Phone = request.node.stash[ATTEMPT].phone()
    return found


@pytest.fixture
def app(request: pytest.FixtureRequest, phone: Phone, _farm_older_build: None) -> App:
    """The app, in the install state that the test's `farm` marker names."""
    found: App = request.node.stash[ATTEMPT].app(request.node.stash[CELL].needs)
    return found


@pytest.fixture
def expect(request: pytest.FixtureRequest, app: App) -> Expect:
    """The judges."""
    found: Expect = request.node.stash[ATTEMPT].expect(app)
    return found


@pytest.fixture
def preflight(request: pytest.FixtureRequest) -> Callable[[], None]:
    """A test that uses it runs once for each check that needs no phone. Call it to check."""
    from farm.model.preflight import CHECKS

    @code_of("farm")
    def check() -> None:
        __tracebackhide__ = True
        shared = request.config.stash[PREFLIGHT]
        try:
            fail_if_any(CHECKS[request.param](shared))
        finally:
            for note in shared.notes.get(request.param, ()):
                request.node.stash[RECORDER].note(note)

    return check


def _param(request: pytest.FixtureRequest) -> Any:
    message = f"`{request.fixturename}` was asked for too late to repeat the test over it"
    fix = "Name the farm's fixtures as arguments of a test function, outside unittest.TestCase."
    require(hasattr(request, "param"), "test-error", message, fix)
    return request.param


@pytest.fixture
def _farm_older_build() -> None:
    """Gives a test of the `upgraded` state a parameter to be repeated over."""
