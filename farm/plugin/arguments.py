"""Paths and mistakes on pytest's command line."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from farm.errors import FarmError


@contextmanager
def usage_errors() -> Iterator[None]:
    """Bad input ends the run with its message, and no traceback."""
    try:
        yield
    except FarmError as error:
        raise pytest.UsageError(str(error)) from None


def path_of(config: pytest.Config, value: str) -> Path:
    return Path(os.path.normpath(config.invocation_params.dir / Path(value).expanduser()))
