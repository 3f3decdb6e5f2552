"""An app's process on a virtual phone: `apps.Process`, implemented."""

from __future__ import annotations

import errno
import http.client
import queue
import socket
import threading
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from signal import Signals
from typing import NoReturn
from urllib.parse import urlsplit

from farm.demo.phones.adbd import shut
from farm.demo.phones.apps import Adapter, DlopenError, Files, Killed, VirtualApp
from farm.demo.phones.device import HOME, Device, ExitRecord
from farm.demo.phones.disk import PRIVATE, SHARED, Disk, failure, within
from farm.demo.phones.rehearsal import BUILT_IN

STOPPED = "10 (USER REQUESTED) subreason=21 (FORCE STOP)"
IDLE_PSS = 130 << 20


class AppListener:
    def __init__(self, process: AppProcess, address: str) -> None:
        self.process, self._address = process, address
        self._waiting: queue.SimpleQueue[socket.socket | None] = queue.SimpleQueue()

    def dial(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        self.process.sockets.add(theirs)
        self._waiting.put(theirs)
        return ours

    def accept(self) -> socket.socket:
        connection = self._waiting.get()
        if connection is None:
            self._waiting.put(None)
            self.process.check()
            raise failure(errno.EBADF)
        return connection

    def close(self) -> None:
        with self.process.device.lock:
            if self.process.device.listeners.get(self._address) is self:
                del self.process.device.listeners[self._address]
        self._waiting.put(None)


class AppProcess:
    def __init__(self, device: Device, package: str) -> None:
        installed = device.packages[package]
        installed.launched = True
        self.device, self.package, self.apk = device, package, installed.apk
        self.pid, self.uid = next(device.ids), installed.uid
        self.version_code = self.apk.version_code
        self.env = device.env
        self.props: Mapping[str, str] = device.props
        self.killed = threading.Event()
        self.files: Files = Disk(device.volume, self._may)
        self.private = f"{PRIVATE}/{package}/files"
        self.no_backup = f"{PRIVATE}/{package}/no_backup"
        self.external = f"{SHARED}/Android/data/{package}/files"
        self.shared = SHARED
        self.state: dict[str, object] = {}
        self.held = 0
        self.libraries: list[str] = []
        self._second, self._rows = 0, 0
        self.sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self.outside: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        device.processes[package] = self
        started = f"Start proc {self.pid}:{package}/u0a{self.uid - 10_000} for top-activity"
        device.log.write("I", "ActivityManager", started)

    @property
    def app(self) -> VirtualApp:
        return self.device.apps().get(self.package) or BUILT_IN.get(self.package, VirtualApp())

    @property
    def pss(self) -> int:
        return IDLE_PSS + self.held

    @property
    def offline(self) -> bool:
        return self.device.firewall and self.uid in self.device.denied_uids

    def _may(self, path: str, writing: bool) -> bool:
        self.check()
        if path.startswith(PRIVATE + "/"):
            return within(path, f"{PRIVATE}/{self.package}")
        return not writing or path.startswith(SHARED + "/")

    @contextmanager
    def _alive(self) -> Iterator[None]:
        with self.device.lock:
            self.check()
            yield

    def check(self) -> None:
        if self.killed.is_set():
            raise Killed

    def sleep(self, seconds: float) -> None:
        self.killed.wait(seconds)
        self.check()

    def spawn(self, work: Callable[[], object]) -> None:
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Killed:
            pass
        except Exception:
            with self.device.lock:
                if not self.killed.is_set():
                    head = f"FATAL EXCEPTION: main\nProcess: {self.package}, PID: {self.pid}\n"
                    self.log("E", "AndroidRuntime", head + traceback.format_exc())
                    self._die("4 (APP CRASH(EXCEPTION)) subreason=0 (UNKNOWN)", 0, "crash")

    def log(self, level: str, tag: str, message: str, *, pid: int | None = None) -> None:
        with self._alive():
            if pid or level == "F" or tag == "AndroidRuntime" or self._within_quota():
                uid = self.uid if not pid or tag == "DEBUG" else 1000  # crash_dump is its child
                self.device.log.write(level, tag, message, pid or self.pid, uid)

    def _within_quota(self) -> bool:
        """ColorOS counts a process's lines, and tells of those that it dropped a little later."""
        quota = int(self.props.get("persist.logd.flowctrl.quota.rows") or 1 << 30)
        if (second := int(time.monotonic())) != self._second:
            if self._rows > quota:
                lost = f"QUOTA({quota}), rows({self._rows - quota}) {self.package} DROPPED=="
                notice = f"==LOGS OVER PROC {lost}"
                self.device.log.write("W", "LOG_FLOWCTRL", notice, self.pid, self.uid)
            self._second, self._rows = second, 0
        self._rows += 1
        return self._rows <= quota

    def dlopen(self, name: str) -> Adapter:
        self.check()
        name = name.rpartition("/")[2]
        if name not in self.device.public_libraries:
            raise DlopenError(f'dlopen failed: library "{name}" not found')
        if self.apk.target_sdk >= 31 and name not in self.apk.native_libraries:
            raise DlopenError(
                f'dlopen failed: library "/system_ext/lib64/{name}" needed or dlopened by '
                '"/apex/com.android.art/lib64/libnativeloader.so" is not accessible for the '
                'namespace "clns-7"'
            )
        self.libraries.append(f"/system_ext/lib64/{name}")
        return self.device.adapters.get(name, Adapter(name, "", ()))

    def available_memory(self) -> int:
        return self.device.available_memory

    def allocate(self, size: int) -> bool:
        with self._alive():
            fits = size <= self.device.available_memory
            self.held += size if fits else 0
            used, most = self.pss >> 10, self.props.get("persist.sys.stability.pss_highest_line")
            if most and used > int(most):
                self.stop(f"used too many pss resource,pss used:{used}kb,pss threshold:{most}kb")
                raise Killed
            return fits

    def release(self, size: int | None = None) -> None:
        with self.device.lock:
            self.held = 0 if size is None else max(0, self.held - size)

    def end(self) -> None:
        """Take away all that the process holds. Its threads unwind at their next request."""
        with self.device.lock:
            if self.killed.is_set():
                return
            self.killed.set()
            del self.device.processes[self.package]
            if self.device.front.startswith(self.package + "/"):
                self.device.front = HOME
            for listener in list(self.device.listeners.values()):
                if listener.process is self:
                    listener.close()
            for connection in [*self.sockets, *self.outside]:
                shut(connection)

    def _die(self, reason: str, status: int, description: str) -> None:
        record = ExitRecord(datetime.now(), self.pid, self.uid, reason, status, description)
        self.device.exits.setdefault(self.package, deque(maxlen=16)).appendleft(record)
        if reason != STOPPED:
            died = f"Process {self.package} (pid {self.pid}) has died: fg  TOP"
            self.device.log.write("I", "ActivityManager", died)
        self.end()

    def stop(self, why: str) -> None:
        with self.device.lock:
            if not self.killed.is_set():
                why = f"stop {self.package} due to {why}"
                who = f"{self.pid}:{self.package}/u0a{self.uid - 10_000}"
                self.device.log.write("I", "ActivityManager", f"Killing {who} (adj 0): {why}")
                self._die(STOPPED, 0, why)

    def crash(self, signal: int, *, library: str = "libc.so", abort_message: str = "") -> NoReturn:
        pid, name = self.pid, self.package[-15:]
        what = f"signal {signal} ({Signals(signal).name}), code "
        what += "-1 (SI_QUEUE)" if signal == 6 else "1 (SEGV_MAPERR), fault addr 0x0"
        dump = [
            " ".join(["***"] * 16),
            f"Cmdline: {self.package}",
            f"pid: {pid}, tid: {pid}, name: {name}  >>> {self.package} <<<",
            f"uid: {self.uid}",
            what,
            *([f"Abort message: '{abort_message}'"] if abort_message else []),
            "backtrace:",
            f"      #00 pc 000000000005b7a4  {library}",
        ]
        with self._alive():
            self.log("F", "libc", f"Fatal {what} in tid {pid} ({name}), pid {pid} ({name})")
            self.log("F", "DEBUG", "\n".join(dump), pid=next(self.device.ids))
            self._die("5 (APP CRASH(NATIVE)) subreason=0 (UNKNOWN)", signal, "crash")
        raise Killed

    def low_memory_kill(self) -> NoReturn:
        with self._alive():
            victim = f"Kill '{self.package}' ({self.pid}), uid {self.uid}, oom_score_adj 0"
            why = "to free 140528kB rss, 0kB swap; reason: min watermark is breached"
            self.log("I", "lowmemorykiller", f"{victim} {why}", pid=710)
            self._die("3 (LOW_MEMORY) subreason=0 (UNKNOWN)", 0, "null")
        raise Killed

    def panic(self) -> NoReturn:
        with self._alive():
            self.device.reboot("kernel_panic")
        raise Killed

    def listen(self, address: str) -> AppListener:
        with self._alive():
            if address in self.device.listeners or address in self.device.reverses:
                raise failure(errno.EADDRINUSE)
            listener = self.device.listeners[address] = AppListener(self, address)
            return listener

    def connect(self, host: str, port: int, timeout: float = 10) -> socket.socket:
        self.check()
        if self.offline or not self.device.wifi or host not in ("127.0.0.1", "localhost"):
            raise failure(errno.ENETUNREACH)
        if reverse := self.device.reverses.get(f"tcp:{port}"):
            transport, target = reverse
            connection = transport.dial(target)
            connection.settimeout(timeout)
        else:
            connection = socket.create_connection(("127.0.0.1", port), timeout)
        with self._alive():
            self.outside.add(connection)
        return connection

    def http(
        self, url: str, headers: Mapping[str, str] | None = None, timeout: float = 10
    ) -> http.client.HTTPResponse:
        self.check()
        self.device.note(f"download {url}")
        parts = urlsplit(url)
        client = http.client.HTTPConnection(parts.netloc)
        client.sock = self.connect(client.host, client.port, timeout)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        client.request("GET", target, headers={**(headers or {}), "Connection": "close"})
        return client.getresponse()

    def obey_firewall(self) -> None:
        for connection in list(self.outside) if self.offline else ():
            shut(connection)

    def start_activity(self, name: str = "") -> None:
        name = name or self.apk.launcher
        if "ro.mi.os.version.name" in self.props and self.package not in self.device.front:
            denial = f"MIUILOG- Permission Denied Activity : Intent {{ cmp={self.package}/{name} }}"
            self.device.log.write("D", "ActivityStarterImpl", denial)
        else:
            self.show_activity(name, {})

    def show_activity(self, name: str, extras: Mapping[str, str]) -> None:
        short = name.removeprefix(self.package) if name.startswith(self.package + ".") else name
        with self._alive():
            self.device.front = f"{self.package}/{short}"
        self.device.note(f"activity {self.package}/{short}")
        self.spawn(lambda: self.app.activity(self, name, extras))
