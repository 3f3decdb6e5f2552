"""Virtual phones behind STF's API unit and adb bridge, and an adb server that knows none."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import requests

from farm.android.binary import find_adb
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import PhoneLost

SCRIPT = Path(__file__).with_suffix(".js")
TOKEN = "f3c1a9e07b5d4c28a6e1d90b7c3f5a12e4d8b6c09a7f1e3d5b2c4a6e8f0d1b3c"


class StfLab:
    def __init__(self, url, server, home):
        self.url, self.server = url, server
        self.env = {"STF_TOKEN": TOKEN, "HOME": str(home)}

    def control(self, path, **body):
        return requests.post(f"{self.url}/test/{path}", json=body, timeout=60).json()["value"]

    def events(self, clear=False):
        return self.control("events", clear=clear)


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
    folder = os.environ.get("FARM_STF")
    if not folder:
        pytest.skip("run `ci/stf FOLDER` and set FARM_STF=FOLDER")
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
    config = {"token": TOKEN, "port": provider.port, "phones": phones}
    with (
        tempfile.TemporaryDirectory() as short,  # A socket's path holds about 100 bytes.
        subprocess.Popen(
            ["node", SCRIPT, json.dumps(config | {"socket": f"{short}/api"})],
            env=os.environ | {"NODE_PATH": f"{folder}/node_modules"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as node,
        empty_server(home) as server,
    ):
        port = node.stdout.readline()
        assert port, f"run `ci/stf {folder}` first"
        url = f"http://127.0.0.1:{int(port)}"
        # Until its routes are loaded, the unit answers 404.
        polls = Deadline(120).polls(0.1)
        assert any(requests.get(f"{url}/api/v1/user", timeout=60).status_code == 401 for _ in polls)
        yield StfLab(url, server, home)
