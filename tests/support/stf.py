"""Virtual phones behind STF's real adb bridge, and an adb server that knows none of them."""

import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
import requests

from farm.android.binary import find_adb
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import PhoneLost

TOKEN = "f3c1a9e07b5d4c28a6e1d90b7c3f5a12e4d8b6c09a7f1e3d5b2c4a6e8f0d1b3c"


class StandInStf:
    def __init__(self, url, server, home):
        self.url, self.server = url, server
        self.env = {"STF_TOKEN": TOKEN, "HOME": str(home)}

    def control(self, path, **body):
        return requests.post(f"{self.url}/test/{path}", json=body, timeout=60).json()

    def events(self, clear=False):
        return self.control("events", clear=clear)["events"]


@contextlib.contextmanager
def empty_server(home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = AdbServer(*probe.getsockname())
    env = {"HOME": str(home), "TMPDIR": str(home), "ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0"}
    argv = [find_adb(), "-L", f"tcp:localhost:{server.port}", "server", "nodaemon"]
    with subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in Deadline(60).polls(0.05):
                with contextlib.suppress(PhoneLost):
                    server.attached()
                    break
            yield server
        finally:
            process.kill()


@contextlib.contextmanager
def stf_over(farm, home):
    """Only an unset variable skips."""
    folder = os.environ.get("FARM_ADBKIT")
    if not folder:
        pytest.skip("run `ci/adbkit FOLDER` and set FARM_ADBKIT=FOLDER")
    provider = AdbServer.parse(farm.address)
    phones = [
        {
            "adb": serial,
            "serial": props["ro.serialno"],
            "model": props["ro.product.model"],
            "platform": props["ro.board.platform"],
        }
        for serial in farm.serials
        for props in [provider.phone(serial).props()]
    ]
    config = json.dumps({"token": TOKEN, "port": provider.port, "phones": phones})
    with (
        subprocess.Popen(
            ["node", Path(__file__).with_suffix(".js"), config],
            env=os.environ | {"NODE_PATH": f"{folder}/node_modules"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as node,
        empty_server(home) as server,
    ):
        port = node.stdout.readline()
        assert port, f"run `ci/adbkit {folder}` first"
        yield StandInStf(f"http://127.0.0.1:{int(port)}", server, home)
