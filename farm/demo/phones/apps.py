"""What an app on a virtual phone is written against.

A phone never runs an APK's code. It looks the package up in a mapping from package name to
`VirtualApp`, and calls that Python instead, each call on a thread of its own. An exception that
escapes is a Java crash. Once a process is dead, whatever it asks of the phone raises `Killed`.
"""

from __future__ import annotations

import http.client
import socket
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn, Protocol


class Killed(BaseException):
    """Unwinds a dead process's thread. `except Exception` does not catch it."""


class DlopenError(Exception):
    """Its text is the linker's."""


@dataclass(frozen=True)
class Adapter:
    """What a Neuron adapter reports once it is loaded."""

    name: str
    version: str
    devices: tuple[str, ...]


@dataclass(frozen=True)
class Apk:
    """An APK's manifest, and its entries as data."""

    package: str
    version_code: int
    version_name: str
    label: str
    split: str
    min_sdk: int
    target_sdk: int
    activities: tuple[str, ...]
    launcher: str
    permissions: tuple[str, ...]
    native_libraries: Mapping[str, bool]  # name: required
    instrumentations: Mapping[str, str]  # class: target package
    allow_backup: bool
    debuggable: bool
    test_only: bool
    signer: str
    entries: Mapping[str, bytes]  # such as "assets/build.json"


class Files(Protocol):
    """The phone's storage, by absolute path. Failures are OSError, ENOSPC on a full phone."""

    def read(self, path: str) -> bytes: ...
    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file, and the folders above it."""

    def append(self, path: str, data: bytes) -> None: ...
    def exists(self, path: str) -> bool: ...
    def size(self, path: str) -> int: ...
    def rename(self, source: str, target: str) -> None: ...
    def remove(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""

    def walk(self, folder: str) -> list[str]:
        """Every file below a folder, as sorted absolute paths; none if it is absent."""


class VirtualListener(Protocol):
    def accept(self) -> socket.socket:
        """Wait for a connection from adb. It is shut down when the process dies."""

    def close(self) -> None: ...


class Process(Protocol):
    """One life of an app."""

    pid: int
    uid: int
    package: str
    version_code: int
    apk: Apk
    env: Mapping[str, str]
    props: Mapping[str, str]
    killed: threading.Event
    files: Files
    private: str  # /data/user/0/PACKAGE/files: kept by an update, backed up, hidden from the shell
    no_backup: str  # /data/user/0/PACKAGE/no_backup
    external: str  # /storage/emulated/0/Android/data/PACKAGE/files
    shared: str  # /storage/emulated/0: what is left in Download or Pictures outlives the app
    state: dict[str, object]  # the app's own, for as long as the process lives

    def check(self) -> None:
        """Raise Killed if the process is dead."""

    def sleep(self, seconds: float) -> None: ...
    def spawn(self, work: Callable[[], object]) -> None:
        """Run `work` on another thread of this process."""

    def log(self, level: str, tag: str, message: str, *, pid: int | None = None) -> None:
        """Write to logcat. `pid` is for a line that a system service writes on the app's behalf."""

    def dlopen(self, name: str) -> Adapter:
        """Open a public library. From target SDK 31 the manifest must declare it."""

    def available_memory(self) -> int:
        """MemAvailable, in bytes."""

    def allocate(self, size: int) -> bool:
        """Hold NPU memory, which MemAvailable shows. False, holding nothing, if there is less.

        It counts as the app's PSS, so HyperOS stops the app above its ceiling.
        """

    def release(self, size: int | None = None) -> None:
        """Give back that much NPU memory, or all of it."""

    def crash(self, signal: int, *, library: str = "libc.so", abort_message: str = "") -> NoReturn:
        """Die of a native crash, with libc's and DEBUG's lines and an exit-info record."""

    def low_memory_kill(self) -> NoReturn:
        """Be killed by lmkd."""

    def panic(self) -> NoReturn:
        """Take the kernel down: the phone reboots, and keeps its storage."""

    def listen(self, address: str) -> VirtualListener:
        """Listen on this phone's own `tcp:PORT` or `localabstract:NAME`."""

    def connect(self, host: str, port: int, timeout: float = 10) -> socket.socket:
        """Connect through the phone's reverse for that port, if it has one.

        Otherwise the host's loopback stands for the internet, and any other host is unreachable.
        """

    def http(
        self, url: str, headers: Mapping[str, str] | None = None, timeout: float = 10
    ) -> http.client.HTTPResponse:
        """GET over `connect`, whatever the status. Raises OSError or http.client.HTTPException."""

    def start_activity(self, name: str = "") -> None:
        """Bring an activity to the front, by default the launcher's.

        HyperOS ignores this, without an error, from an app that is not in front.
        """


Status = Callable[[int, Mapping[str, str]], None]


class VirtualApp:
    """Subclass this. One instance serves every phone, so keep state in `process.state`."""

    def activity(self, process: Process, name: str, extras: Mapping[str, str]) -> None:
        """An activity has come to the front. The process lives on after this returns."""

    def instrument(
        self, process: Process, arguments: Mapping[str, str], status: Status
    ) -> Mapping[str, str]:
        """Run under `am instrument`. `status(code, values)` reports; the result is returned."""
        return {"error": "this app has no instrumentation"}
