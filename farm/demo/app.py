"""The demo app's entry points on a virtual phone."""

from __future__ import annotations

from collections.abc import Mapping

from farm.demo import PACKAGE, server, session
from farm.demo.phones.apps import Process, Status, VirtualApp
from farm.demo.screens import Screens


class DemoApp(VirtualApp):
    def activity(self, process: Process, name: str, extras: Mapping[str, str]) -> None:
        server.start(process)
        Screens(process).open()

    def instrument(
        self, process: Process, arguments: Mapping[str, str], status: Status
    ) -> Mapping[str, str]:
        return session.instrument(process, arguments, status)


APPS = {PACKAGE: DemoApp()}
