"""A pytest device farm for apps that generate images on a phone.

These names, the fixtures and the command line are the public API. Submodules are private.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from farm.errors import AppFailure, FarmError, FarmFault, Unsupported, require

if TYPE_CHECKING:
    from farm.android.phone import Phone
    from farm.app.app import App
    from farm.app.expect import Expect
    from farm.app.picture import Picture
    from farm.drivers.base import Cancelled, Driver, DriverContext
    from farm.drivers.replies import HttpResponse
    from farm.facts import Asset, Graph, Library, Phase, Progress, Ran
    from farm.matrix.cells import ImageRequest, InputFile
    from farm.matrix.model import Tier
    from farm.matrix.schema import Chip

__all__ = [
    "App", "AppFailure", "Asset", "Cancelled", "Chip", "Driver", "DriverContext", "Expect",
    "FarmError", "FarmFault", "Graph", "HttpResponse", "ImageRequest", "InputFile", "Library",
    "Phase", "Phone", "Picture", "Progress", "Ran", "Tier", "Unsupported", "require",
]  # fmt: skip

# Loaded on first use: every pytest run on the machine imports this package.
_HOMES = {
    "android.phone": ("Phone",),
    "app.app": ("App",),
    "drivers.base": ("Cancelled", "Driver", "DriverContext"),
    "drivers.replies": ("HttpResponse",),
    "app.expect": ("Expect",),
    "app.picture": ("Picture",),
    "facts": ("Asset", "Graph", "Library", "Phase", "Progress", "Ran"),
    "matrix.cells": ("ImageRequest", "InputFile"),
    "matrix.model": ("Tier",),
    "matrix.schema": ("Chip",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"farm.{module}"), name)
        raise AttributeError(f"module 'farm' has no attribute {name!r}")
