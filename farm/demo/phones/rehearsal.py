"""The app that `farm doctor --rehearse` installs. Every virtual phone can run it."""

from __future__ import annotations

from collections.abc import Mapping

from farm.demo.phones.apps import Process, VirtualApp
from farm.demo.phones.views import Views


class Rehearsal(VirtualApp):
    def activity(self, process: Process, name: str, extras: Mapping[str, str]) -> None:
        process.log("V", "dimensity-farm", "rehearsal: the app started")
        button = {"button": "{text}", "set": {"text": "Tapped"}}
        values = {"screen": "main", "text": "Waiting for a tap"}
        Views(process, {"main": [button]}, values, lambda action: None).show()


BUILT_IN = {"dev.dimensityfarm.rehearsal": Rehearsal()}
