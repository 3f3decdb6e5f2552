"""Where a matrix's phones are. The one place that starts the virtual ones and their model host."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import ExitStack
from functools import cached_property
from typing import Self

from farm.android.server import AdbServer, default_server
from farm.matrix.schema import Matrix

_DEMO = "demo://"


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

    @cached_property
    def servers(self) -> list[AdbServer]:
        matrix = self._matrix
        if matrix and matrix.virtual:
            return self._start_virtual(matrix.virtual.phones or tuple(matrix.chips))
        if matrix and matrix.adb_servers:
            return [AdbServer.parse(address) for address in matrix.adb_servers]
        return [default_server()]

    @cached_property
    def _demo_host(self) -> str:
        from farm.demo.host import ModelHost

        virtual = self._matrix.virtual if self._matrix else None
        return self._stack.enter_context(ModelHost(virtual.publish if virtual else None)).url

    def _start_virtual(self, phones: tuple[str, ...]) -> list[AdbServer]:
        from farm.virtual.launch import VirtualFarm

        needed = [chip for chip in phones if self._chips is None or chip in self._chips]
        if not needed:
            return []
        farm = self._stack.enter_context(VirtualFarm(needed, env={"DEMO_HOST": self._demo_host}))
        return [AdbServer.parse(farm.address)]
