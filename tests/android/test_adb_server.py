import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from farm.android import binary
from farm.android.server import AdbServer, default_server
from farm.errors import FarmFault, InputError, PhoneLost


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    """An `adb` that only notes that it was run."""
    adb = tmp_path / "adb"
    adb.write_text('#!/bin/sh\necho "$@" > "$0.ran"\n')
    adb.chmod(0o755)
    return adb


def test_addresses():
    assert AdbServer.parse("tcp:lab-2.example:5038").address == "lab-2.example:5038"
    assert AdbServer.parse("5038") == AdbServer("127.0.0.1", 5038)


@pytest.mark.parametrize("text", ["", "lab", "lab:", "lab:0", "lab:70000", "http://lab:1"])
def test_a_bad_address_is_an_input_error(text):
    with pytest.raises(InputError, match="host:port"):
        AdbServer.parse(text)


def test_an_absent_server_is_reported_and_never_started(port, recorder, monkeypatch):
    monkeypatch.setattr("farm.android.server.find_adb", lambda: recorder)
    server = AdbServer("127.0.0.1", port)
    for attempt in (server.attached, server.phone("A").props, lambda: server.reconnect("A")):
        with pytest.raises(PhoneLost, match=server.address):
            attempt()
    assert not recorder.with_suffix(".ran").exists()


@pytest.mark.parametrize("reply", [None, b"", b"HTTP/1.1 400", b"FAILzzzz", b"OKAY0040A\tdev"])
def test_a_server_that_is_silent_cut_or_not_adb_is_lost(reply):
    def answer(listener):
        for _ in range(2 if reply is not None else 0):
            with listener.accept()[0] as connection:
                connection.recv(100)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=[listener], daemon=True).start()
        server = AdbServer(*listener.getsockname())
        with pytest.raises(PhoneLost):
            server.attached(timeout=0.3)
        assert not server.phone("A", timeout=0.3).alive()


def environments_of_servers(port):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f":{port}\0fork-server".encode() in (process / "cmdline").read_bytes():
                yield (process / "environ").read_bytes()


@pytest.mark.parametrize("variable", ["ANDROID_ADB_SERVER_PORT", "ADB_SERVER_SOCKET"])
def test_the_default_server_is_started_where_the_user_says(port, variable, tmp_path, monkeypatch):
    for name in ("ANDROID_ADB_SERVER_ADDRESS", "ADB_SERVER_SOCKET"):
        monkeypatch.delenv(name, raising=False)
    private = {"ADB_EMU": 0, "ADB_MDNS": 0, "ADB_USB": 0, "HOME": tmp_path, "TMPDIR": tmp_path}
    private[variable] = port if variable.endswith("PORT") else f"tcp:localhost:{port}"
    private["RUNNER_TRACKING_ID"] = "github_job"
    for name, value in private.items():
        monkeypatch.setenv(name, str(value))
    try:
        server = default_server()
        assert (server.port, server.attached()) == (port, [])
        if sys.platform == "linux":
            (environment,) = environments_of_servers(port)
            assert b"ADB_USB=0" in environment and b"RUNNER_TRACKING_ID" not in environment
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            with pytest.raises(PhoneLost, match="failed to connect"):
                server.connect(f"127.0.0.1:{closed.getsockname()[1]}")
    finally:
        stop = [binary.find_adb(), "-L", f"tcp:localhost:{port}", "kill-server"]
        subprocess.run(stop, timeout=30, check=True)


def test_without_a_bundled_adb_the_path_is_next_then_advice(recorder, tmp_path, monkeypatch):
    arm = SimpleNamespace(origin=str(tmp_path / "adbutils/__init__.py"))
    monkeypatch.setattr(binary.importlib.util, "find_spec", lambda name: arm)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert binary.find_adb() == recorder
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(FarmFault, match="install"):
        binary.find_adb()
