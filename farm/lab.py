"""Where a matrix's phones and model are. The one place that chooses the sources of phones."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Self

from farm import optional
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.matrix.schema import Matrix
from farm.pool.adb_source import AdbSource
from farm.pool.discovery import Roster, SeenPhone, Unit
from farm.pool.source import Booking, BookingTerms, PhoneSource

if TYPE_CHECKING:
    from farm.app.tracer import TracerClass

_DEMO = "demo://"
_TRACER = "farm.tools.trace.in_run:RunTracer"


class Lab:
    """A context manager. Inside it, `matrix` has live sources and `servers` hold the phones."""

    def __init__(
        self, matrix: Matrix | None, *, phones: bool = True, chips: Collection[str] | None = None
    ) -> None:
        self._matrix = matrix
        self._chips = chips if phones else ()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def matrix(self) -> Matrix:
        assert self._matrix is not None
        sources = tuple(
            f"{self._demo_host}/{source.removeprefix(_DEMO)}"
            if source.startswith(_DEMO)
            else source
            for source in self._matrix.model.sources
        )
        model = self._matrix.model.model_copy(update={"sources": sources})
        return self._matrix.model_copy(update={"model": model})

    @property
    def servers(self) -> list[AdbServer]:
        return self._attached.servers

    @property
    def tracer(self) -> TracerClass | None:
        return optional.load(_TRACER) if optional.is_installed(_TRACER) else None

    def discover(self) -> Roster:
        roster = Roster([], [], {})
        for source in self._sources:
            source.discover(roster)
        return roster

    def book(
        self,
        unit: Unit,
        deadline: Deadline,
        on_wait: Callable[[str], None] = lambda _: None,
        keep_waiting: Callable[[], bool] = lambda: True,
        avoid: Callable[[str], bool] = lambda _: False,
    ) -> Booking | None:
        """Wait for the phone that a unit stands for. None if `keep_waiting` said no."""
        source = next(each for each in self._sources if each.offers(unit))
        return source.book(unit, BookingTerms(deadline, on_wait, keep_waiting, avoid))

    def borrow(self, name: str) -> SeenPhone | None:
        """A phone that is not attached, by its serial or id, booked until the lab closes."""
        return next(filter(None, (source.borrow(name) for source in self._sources)), None)

    @cached_property
    def _attached(self) -> AdbSource:
        if self._matrix and self._matrix.virtual:
            virtual = optional.load("farm.demo.phones.source:VirtualSource")
            source: AdbSource = virtual(self._matrix, self._chips, lambda: self._demo_host)
        else:
            source = AdbSource(self._matrix)
        return self._stack.enter_context(closing(source))

    @cached_property
    def _sources(self) -> list[PhoneSource]:
        sources: list[PhoneSource] = [self._attached]
        if self._matrix and self._matrix.stf:
            stf = optional.load("farm.tools.stf.source:StfSource")
            lender = stf(self._matrix, self._chips, self.servers[0])
            sources.append(self._stack.enter_context(closing(lender)))
        return sources

    @cached_property
    def _demo_host(self) -> str:
        virtual = self._matrix.virtual if self._matrix else None
        host = optional.load("farm.demo.host:ModelHost")(virtual.publish if virtual else None)
        return str(self._stack.enter_context(host).url)
