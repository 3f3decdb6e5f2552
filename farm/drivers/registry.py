"""From the matrix's `driver` to an object."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module

from farm.android.apk import Build
from farm.drivers.base import Driver, DriverContext
from farm.drivers.instrument import InstrumentDriver
from farm.errors import InputError
from farm.matrix.load import locate
from farm.matrix.schema import Matrix

_BUILT_IN = {
    "ui": "farm.drivers.ui:UiDriver",
    "http": "farm.drivers.http:HttpDriver",
    "command": "farm.drivers.command:CommandDriver",
}


def build_driver(context: DriverContext, helper: Build | None) -> Driver:
    if helper is not None:
        return InstrumentDriver(context, helper)
    return driver_class(context.matrix)(context)


def driver_class(matrix: Matrix) -> Callable[[DriverContext], Driver]:
    """Any driver but `instrument`. A user's module may lie beside the matrix."""
    name = matrix.app.driver
    module, _, attribute = _BUILT_IN.get(name, name).partition(":")
    if str(matrix.path.parent) not in sys.path:
        sys.path.append(str(matrix.path.parent))
    try:
        found: Callable[[DriverContext], Driver] = getattr(import_module(module), attribute)
    except Exception as error:
        raise InputError(
            f"{locate(matrix, 'app.driver')}: cannot load the driver {name}: {error}",
            f"put {module}.py beside the matrix, with a class {attribute} in it",
        ) from error
    if missing := [method for method in ("download", "generate") if not hasattr(found, method)]:
        raise InputError(
            f"{locate(matrix, 'app.driver')}: {name} has no {' or '.join(missing)} method",
            "a driver needs both download() and generate(request)",
        )
    return found
