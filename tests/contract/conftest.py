"""The same tests run on a virtual phone and on AOSP's adbd. A bench hides how each is set up."""

import contextlib
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from support.real_adbd import RealAdbd

from farm.android import packages, settings
from farm.android.server import AdbServer
from farm.demo.phones.launch import VirtualFarm

PACKAGE = "dev.dimensityfarm.demo"
APK = Path(__file__).parents[2] / "demo/app-104.apk"
ECHO = """
import socket, sys
kind, name = sys.argv[1].split(":")
family, address = {"tcp": (socket.AF_INET, None)}.get(kind, (socket.AF_UNIX, "\\0" + name))
server = socket.create_server(address or ("127.0.0.1", int(name)), family=family)
connection = server.accept()[0]
while data := connection.recv(65536):
    connection.sendall(data)
"""


class RealBench:
    def __init__(self, rig):
        self.rig, self.phone, self.frozen = rig, rig.phone(), rig.frozen

    def protect(self, folder):
        self.phone.run(["chmod", "555", folder])

    def denied_folder(self):
        self.phone.run(["mkdir", "-p", "-m", "0", "/data/data"])
        return "/data/data"

    def drop(self):
        self.phone.server.reconnect(self.phone.serial)

    @contextlib.contextmanager
    def dialling(self, port):
        # Held open: adb may drop the bytes of a caller that hangs up before the host accepts.
        with self.phone.connect(f"tcp:{port}") as connection:
            connection.sendall(b"hello")
            yield

    @contextlib.contextmanager
    def echoing(self, spec):
        with subprocess.Popen(self.rig.in_namespace([sys.executable, "-c", ECHO, spec])) as echo:
            try:
                yield
            finally:
                echo.kill()

    @contextlib.contextmanager
    def override(self, command, script):
        path = self.rig.root / f"data/system/override-{command}"
        path.write_text(script)
        try:
            yield
        finally:
            path.unlink()


class VirtualBench:
    def __init__(self, farm):
        self.farm = farm
        self.phone = AdbServer.parse(farm.address).phone(farm.serials[0])

    def inject(self, fault, **args):
        self.farm.inject(self.phone.serial, fault, **args)

    def protect(self, folder):
        self.inject("protect", path=folder)

    def denied_folder(self):
        return "/data/data"

    def drop(self):
        self.inject("drop")

    @contextlib.contextmanager
    def dialling(self, port):
        self._launch("dial", str(port))
        yield

    @contextlib.contextmanager
    def echoing(self, spec):
        self._launch("listen", spec)
        yield

    @contextlib.contextmanager
    def frozen(self):
        self.inject("freeze", seconds=60)
        try:
            yield
        finally:
            self.inject("thaw")

    def _launch(self, key, value):
        packages.install(self.phone, [APK], timeout=30, replace=True)
        self.phone.run(["am", "start", "-n", f"{PACKAGE}/.MainActivity", "--es", key, value])


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealAdbd(tmp_path_factory.mktemp("adbd")) as rig:
        yield RealBench(rig)


@pytest.fixture(scope="module")
def virtual():
    with VirtualFarm(["9500"], apps="echo_app:APPS") as farm:
        yield VirtualBench(farm)


@pytest.fixture(params=["virtual", "real"])
def bench(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def phone(bench):
    yield bench.phone
    settings.restore(bench.phone)
    packages.uninstall(bench.phone, PACKAGE)


@pytest.fixture
def folder():
    return f"/data/local/tmp/{uuid.uuid4().hex}"


@pytest.fixture
def package():
    return PACKAGE


@pytest.fixture
def apk():
    return APK
