"""The private adb server, kept running and connected to the virtual phones."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from farm.demo.phones.adbd import background

START_SECONDS = 30
# Its input closes when we end, even by kill -9. It then ends our process group, and cleans up.
KEEPER = 'read _; kill -s KILL -- "-$1"; sleep 0.1; rm -rf "$2"'


class PrivateServer:
    """We hold the port and hand it to each adb in turn, so nobody else can ever take it."""

    def __init__(self, adb: str, serials: Sequence[str]) -> None:
        self._adb, self._serials = adb, serials
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port: int = self._socket.getsockname()[1]
        self.folder = tempfile.mkdtemp(prefix="farm-virtual-")
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", KEEPER, "keeper", str(os.getpid()), self.folder],
            stdin=subprocess.PIPE,
            env={"PATH": os.defpath},
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in (self._process, self._keeper) if process]

    def ensure(self) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()

    def _start(self) -> None:
        # HOME moves adb's keys; the rest turn off its search for emulators and real phones.
        env = {"HOME": self.folder, "TMPDIR": self.folder}
        env |= {"ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0", "ADB_LIBUSB": "0"}
        self._process = process = subprocess.Popen(
            [self._adb, "-L", f"acceptfd:{self._socket.fileno()}", "server", "nodaemon"],
            env=os.environ | env | {"ADB_VENDOR_KEYS": ""},
            pass_fds=[self._socket.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        with ThreadPoolExecutor(len(self._serials)) as pool:
            list(pool.map(self._connect, self._serials))
        background(self._revive, process)

    def _connect(self, serial: str) -> None:
        """adb answers once the phone has, and keeps trying a phone that is away."""
        request = f"host:connect:{serial}"
        end = time.monotonic() + START_SECONDS
        with socket.create_connection(("127.0.0.1", self.port), START_SECONDS) as link:
            link.sendall(f"{len(request):04x}{request}".encode())
            link.settimeout(0.2)
            while self.running and time.monotonic() < end:
                with suppress(TimeoutError, ConnectionError):
                    if not link.recv(1024):
                        return

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _revive(self, process: subprocess.Popen[bytes]) -> None:
        process.wait()
        time.sleep(0.2)
        self.ensure()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self) -> None:
        self._lock.acquire(timeout=1)  # never released, so that nothing starts it again
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._keeper.kill()
        self._keeper.wait()
