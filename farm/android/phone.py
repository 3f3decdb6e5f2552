"""One phone. Each call makes its own connection, so threads may share a Phone."""

from __future__ import annotations

import contextlib
import io
import shlex
import socket
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Protocol

from farm.android import shell, sync
from farm.android.link import CHECK_THE_LINK, Link, Refused
from farm.android.paths import FARM_DIR
from farm.android.props import parse_getprop
from farm.android.replies import parse_paths
from farm.android.shell import Output, Stream
from farm.android.sync import DeniedFile, MissingFile
from farm.clock import Deadline
from farm.errors import FarmFault, InputError, PhoneLost

__all__ = ["FARM_DIR", "DeniedFile", "MissingFile", "Output", "Phone", "Stream"]

PROBE_SECONDS = 10
RECONNECT_SECONDS = 5


class PhoneServer(Protocol):
    """What a phone needs of its adb server."""

    @property
    def host(self) -> str: ...
    @property
    def port(self) -> int: ...
    def reconnect(self, serial: str, timeout: float = ...) -> None: ...


@dataclass(frozen=True)
class Phone:
    server: PhoneServer
    serial: str
    timeout: float = 30

    def run(
        self, argv: Sequence[str], *, timeout: float | None = None, check: bool = True
    ) -> Output:
        """Run a command to its end. Each argument arrives as written."""
        stdout = io.BytesIO()
        stderr, code = self._collect(argv, timeout, stdout)
        output = Output(stdout.getvalue().decode(errors="replace"), stderr, code)
        if check and code:
            raise self._failed(argv, output)
        return output

    def run_bytes(self, argv: Sequence[str], *, timeout: float | None = None) -> bytes:
        stdout = io.BytesIO()
        self.run_into(argv, stdout, timeout=timeout)
        return stdout.getvalue()

    def run_into(
        self, argv: Sequence[str], file: BinaryIO, *, timeout: float | None = None
    ) -> None:
        """Write a command's output to the file as it comes."""
        stderr, code = self._collect(argv, timeout, file)
        if code:
            raise self._failed(argv, Output("", stderr, code))

    def stream(self, argv: Sequence[str]) -> Stream:
        return Stream(self._shell(argv, None))

    def connect(self, spec: str) -> socket.socket:
        """A socket to `tcp:8081` or `localabstract:name` on the phone. It needs no forward."""
        link = self._select(spec, None)
        try:
            link.request(spec)
        except BaseException as error:
            link.close()
            # adb refuses in the same words when the phone drops off in mid-request.
            if isinstance(error, Refused) and self.alive():
                raise ConnectionRefusedError(f"{self.serial}: nothing listens on {spec}") from None
            raise
        link.socket.settimeout(self.timeout)
        return link.socket

    def reverse(self, host_port: int) -> int:
        """A port on the phone that leads to one on the adb server's host, until the link drops."""
        with self._open(f"reverse:forward:tcp:0;tcp:{host_port}") as link:
            link.expect_okay()
            port = int(link.read_text())
        # The server keeps its permits by the port asked for, so the next "tcp:0" would revoke
        # this one, and a connection without a permit aborts the server. So ask again by number.
        with self._open(f"reverse:forward:tcp:{port};tcp:{host_port}") as link:
            link.expect_okay()
        return port

    def remove_reverse(self, port: int) -> None:
        """Quiet when a reconnect has removed it already."""
        with self._open(f"reverse:killforward:tcp:{port}") as link, contextlib.suppress(Refused):
            link.expect_okay()

    def push(self, source: Path | str | bytes, remote: str, mode: int = 0o644) -> None:
        """Write a file, and the folders above it."""
        source = Path(source) if isinstance(source, str) else source
        try:
            file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}", "Check the path.") from None
        with file, self._open("sync:", f"writing {remote}") as link:
            sync.send(link, file, remote, mode)

    def pull(self, remote: str, target: Path | str) -> None:
        """`target` is replaced by the whole file, or left as it was."""
        target = Path(target)
        scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with scratch.open("wb") as file, self._open("sync:", f"reading {remote}") as link:
                sync.receive(link, remote, file)
            scratch.replace(target)
        except FarmFault:
            raise
        except OSError as error:
            raise FarmFault(
                f"{self.serial}: cannot save {remote} as {target}: {error.strerror}",
                "Check that folder's free space and permissions.",
            ) from error
        finally:
            with contextlib.suppress(OSError):
                scratch.unlink()

    def read(self, remote: str) -> bytes:
        data = io.BytesIO()
        with self._open("sync:", f"reading {remote}") as link:
            sync.receive(link, remote, data)
        return data.getvalue()

    def props(self) -> Mapping[str, str]:
        return parse_getprop(self.run(["getprop"]).stdout)

    def boot_id(self) -> str:
        """Changes with every boot, and only then."""
        return self.run(["cat", "/proc/sys/kernel/random/boot_id"]).stdout.strip()

    def uptime(self) -> float:
        text = self.run(["cat", "/proc/uptime"]).stdout
        try:
            return float(text.partition(" ")[0])
        except ValueError:
            raise FarmFault(f"{self.serial}: /proc/uptime holds {text!r}") from None

    def boot_reason(self) -> str:
        return self._prop("sys.boot.reason") or self._prop("ro.boot.bootreason")

    def alive(self) -> bool:
        """Whether a command runs. A frozen phone stays listed as `device`."""
        try:
            self.run(["true"], timeout=min(self.timeout, PROBE_SECONDS), check=False)
        except PhoneLost:
            return False
        return True

    def wait_until_booted(self, deadline: Deadline) -> None:
        """Wait until Android and its package manager answer, reconnecting as needed."""
        pause = Deadline(0)  # Grows, since each reconnect starts adb's handshake again.
        why = ""
        for _ in deadline.polls(0.25):
            seconds = min(self.timeout, PROBE_SECONDS, max(deadline.left, 1))
            try:
                if replace(self, timeout=seconds)._booted():
                    return
                why = "Android has not finished booting"
            except PhoneLost as error:
                why = error.message.removeprefix(f"{self.serial}: ")
                if pause.expired and not deadline.expired:
                    with contextlib.suppress(PhoneLost):
                        self.server.reconnect(self.serial, seconds)
                    pause = Deadline(min(2 * pause.seconds + 0.2, RECONNECT_SECONDS))
        raise PhoneLost(
            f"{self.serial}: not ready after {deadline.seconds:.0f} s: {why}", CHECK_THE_LINK
        )

    def reboot(self) -> None:
        """Return once the old boot is over, so that `wait_until_booted` waits for the new one."""
        before = self.boot_id()
        try:
            with self._open("reboot:"):
                for _ in Deadline(max(self.timeout, 60)).polls(0.1):
                    if self.boot_id() != before:
                        return
        except PhoneLost:
            return
        raise FarmFault(f"{self.serial}: ignored the request to reboot", "Restart it by hand.")

    def _booted(self) -> bool:
        if self._prop("sys.boot_completed") != "1":
            return False
        return bool(parse_paths(self.run(["pm", "path", "android"], check=False).stdout))

    def _prop(self, name: str) -> str:
        return self.run(["getprop", name], check=False).stdout.strip()

    def _failed(self, argv: Sequence[str], output: Output) -> FarmFault:
        full = "No space left" in output.stderr
        return FarmFault(
            f"{self.serial}: {_quoted(argv)} exited {output.code}: {output.brief}",
            "Free some storage on the phone." if full else "",
            cause="storage" if full else None,
        )

    def _collect(
        self, argv: Sequence[str], timeout: float | None, stdout: BinaryIO
    ) -> tuple[str, int]:
        with self._shell(argv, timeout) as link:
            stderr, code = shell.collect(link, stdout)
        return stderr.decode(errors="replace"), code

    def _shell(self, argv: Sequence[str], timeout: float | None) -> Link:
        if isinstance(argv, str) or not argv:  # An empty command would open a login shell.
            raise ValueError(f"a command is a list of one or more words, not {argv!r}")
        link = self._open(f"shell,v2,raw:{shlex.join(argv)}", _quoted(argv), timeout)
        shell.close_stdin(link)
        return link

    def _open(self, service: str, doing: str = "", timeout: float | None = None) -> Link:
        return _requesting(self._select(doing or service, timeout), service)

    def _select(self, doing: str, timeout: float | None) -> Link:
        deadline = Deadline(self.timeout if timeout is None else timeout)
        label = f"{self.serial}: {doing}"
        link = Link(self.server.host, self.server.port, label, deadline, self.timeout, self.alive)
        return _requesting(link, f"host:transport:{self.serial}")


def _requesting(link: Link, service: str) -> Link:
    try:
        link.request(service)
    except BaseException:
        link.close()
        raise
    return link


def _quoted(argv: Sequence[str]) -> str:
    command = shlex.join(argv)
    return f"`{command[:120]}...`" if len(command) > 120 else f"`{command}`"
