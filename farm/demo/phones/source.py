"""The simulator as a source of phones. Once started, they are phones on an adb server."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import ExitStack

from farm.android.server import AdbServer
from farm.demo.phones.launch import VirtualFarm
from farm.errors import InputError
from farm.matrix.schema import Matrix
from farm.pool.adb_source import AdbSource


class VirtualSource(AdbSource):
    def __init__(
        self, matrix: Matrix, chips: Collection[str] | None, model_host: Callable[[], str]
    ) -> None:
        if matrix.stf or matrix.adb_connect:
            raise InputError(
                f"{matrix.path} has `virtual`, so it cannot also have `stf` or `adb_connect`",
                "Delete `virtual` to use real phones.",
            )
        assert matrix.virtual
        phones = matrix.virtual.phones or tuple(matrix.chips)
        self._needed = [chip for chip in phones if chips is None or chip in chips]
        self._prompts, self._model_host = matrix.virtual.prompts, model_host
        self._stack = ExitStack()
        super().__init__(matrix)

    def _find_servers(self) -> list[AdbServer]:
        if not self._needed:
            return []
        env = {"DEMO_HOST": self._model_host()}
        farm = VirtualFarm(self._needed, env=env, prompts=self._prompts)
        return [AdbServer.parse(self._stack.enter_context(farm).address)]

    def close(self) -> None:
        self._stack.close()
