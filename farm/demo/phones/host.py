"""The process that the virtual phones live in. It obeys JSON lines until its input closes."""

from __future__ import annotations

import functools
import importlib
import json
import os
import pkgutil
import re
import resource
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from farm.demo.phones import adbd, applets, services
from farm.demo.phones.apps import VirtualApp
from farm.demo.phones.device import Device
from farm.demo.phones.faults import Faults, inject
from farm.demo.phones.server import PrivateServer

OPEN_FILES = 8192  # macOS starts at 256, which 64 phones exceed


class PhoneHost:
    def __init__(self, config: Mapping[str, Any]) -> None:
        applets.load()
        self.apps = functools.cache(lambda: _load_apps(config["apps"]))
        devices = [Device(spec, self.apps, config["env"]) for spec in config["phones"]]
        self.devices = {adbd.listen(device, services.route): device for device in devices}
        self.server = PrivateServer(config["adb"], list(self.devices))
        self.faults = {
            serial: Faults(device, self.server.kill) for serial, device in self.devices.items()
        }

    def warm_up(self) -> None:
        with suppress(Exception):  # an app that cannot be imported crashes when it is started
            importlib.import_module("pyaxmlparser")
            self.apps()

    def answer(self, op: str, serial: str = "", **args: Any) -> object:
        if op == "inject":
            inject(self.faults[serial], **args)
        if op == "journal":
            return list(self.devices[serial].journal)
        if op == "ensure":
            self.server.ensure()
        return {
            "running": self.server.running,
            "address": f"127.0.0.1:{self.server.port}",
            "serials": list(self.devices),
            "folder": self.server.folder,
            "pids": [os.getpid(), *self.server.pids],
        }


def _load_apps(name: str) -> Mapping[str, VirtualApp]:
    apps: Mapping[str, VirtualApp] = pkgutil.resolve_name(name) if name else {}
    return apps


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that an app's print() cannot pass for a reply
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))
    config = json.loads(sys.stdin.readline() or "{}")
    if not config:
        return
    sys.path += [path for path in config["path"] if path not in sys.path]
    host = PhoneHost(config)
    try:
        adbd.background(host.warm_up)
        for line in sys.stdin:
            try:
                reply = {"value": host.answer(**json.loads(line))}
            except (LookupError, TypeError, ValueError, OSError, re.error) as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=replies, flush=True)
    finally:
        host.server.stop()
        os._exit(0)  # apps' threads may be in native code


if __name__ == "__main__":
    main()
