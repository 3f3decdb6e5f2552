"""Marks where an unexpected exception came from, so that blame never depends on a traceback."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

Origin = Literal["farm", "user"]
C = TypeVar("C", bound=type)

_MARK = "_farm_origin"


def origin_of(error: BaseException) -> Origin | None:
    """None for what a test's own code raised."""
    return getattr(error, _MARK, None)


@contextmanager
def code_of(origin: Origin) -> Iterator[None]:
    """The innermost block counts: the farm calls a user's driver, and a user calls the farm."""
    __tracebackhide__ = True
    try:
        yield
    except BaseException as error:
        vars(error).setdefault(_MARK, origin)
        raise


def methods_of(origin: Origin, *, but: tuple[str, ...] = ()) -> Callable[[C], C]:
    """Run each public method of a class under `code_of`."""

    def marked(method: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(method)

        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            signature.bind(*args, **kwargs)  # a wrong call is the caller's mistake
            with code_of(origin):
                return method(*args, **kwargs)

        return call

    def decorate(cls: C) -> C:
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            if not name.startswith("_") and name not in but:
                setattr(cls, name, marked(method))
        return cls

    return decorate
