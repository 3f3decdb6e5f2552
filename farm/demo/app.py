"""The demo app's entry points on a virtual phone."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing

from farm.demo import PACKAGE, server
from farm.demo.screens import Screens
from farm.demo.session import Session
from farm.virtual.apps import App, Process, Status


class DemoApp(App):
    def activity(self, process: Process, name: str, extras: Mapping[str, str]) -> None:
        server.start(process)
        Screens(process).open()

    def instrument(
        self, process: Process, arguments: Mapping[str, str], status: Status
    ) -> Mapping[str, str]:
        if arguments.get("protocol") != "1" or not arguments.get("socket"):
            return {"error": "This instrumentation needs `-e protocol 1 -e socket NAME`."}
        with closing(process.listen(f"localabstract:{arguments['socket']}")) as listener:
            process.state["screens"] = None  # The session, not a person, says when to download.
            process.start_activity()
            status(2, {"farm": "ready"})
            with listener.accept() as connection:
                Session(process, connection).serve()
        return {}


APPS = {PACKAGE: DemoApp()}
