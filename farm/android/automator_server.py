"""Starts the server that reads and touches the screen, and sends it calls.

The calls are uiautomator2's. The listener is ours (screen_server/): it is on the phone's loopback
only, and refuses a caller without the secret that it printed when it started.
"""

from __future__ import annotations

import hashlib
import json
import re
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from farm.android import files, private_screen
from farm.android.phone import FARM_DIR, Phone, Stream
from farm.android.replies import ALLOW_SHELL
from farm.clock import Deadline
from farm.errors import FarmFault, PhoneLost
from farm.redaction import holds_secret

MAIN_CLASS = "dimensityfarm.ScreenServer"
OWN_DEX = Path(__file__).parent / "screen_server" / "screen_server.dex"
DEX, JAR = f"{FARM_DIR}/{OWN_DEX.name}", f"{FARM_DIR}/u2.jar"
START_SECONDS = 30
FORGET_SECONDS = 3
"""How long Android may take to forget the last server."""
_DISCONNECTED = re.compile(
    r"UiAutomation not connected|DeadObjectException|DeadSystem|AccessibilityServiceInfo\.flags"
)
_REINSTALL = "Reinstall dimensity-farm, which brings a version of uiautomator2 that fits."
_OTHER_TOOL = "Stop any other UI Automator on the phone, such as Appium's or uiautomator2's."


class ServerBroken(FarmFault):
    """The server has stopped working, but the phone still answers."""


@dataclass(frozen=True)
class Listener:
    """Where a running server listens, and what it asks of a caller."""

    port: int
    secret: str = field(repr=False)

    @classmethod
    def announced_in(cls, line: str) -> Self | None:
        found = re.fullmatch(r"listening ([0-9]{1,5}) ([0-9a-f-]{36})", line.strip())
        return cls(int(found[1]), found[2]) if found else None

    def post(self, link: socket.socket, method: str, *params: object) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.secret}"}
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.sock = link
            connection.request("POST", "/jsonrpc/0", body, headers)
            reply = connection.getresponse()
            if reply.status != 200:
                raise HTTPException(f"it answered {reply.status}")
            return json.loads(reply.read())


class AutomatorServer:
    """Starts the server when first used. The caller holds the phone's lease."""

    def __init__(self, phone: Phone) -> None:
        self._phone = phone
        self._stream: Stream | None = None
        self._listener: Listener | None = None
        self._closed = threading.Event()

    def close(self) -> None:
        """Safe from any thread."""
        self._closed.set()
        self.stop()

    def call(self, method: str, *params: object) -> Any:
        """LookupError if the call's selector finds nothing."""
        try:
            try:
                reply = self._post(self._listener or self._start(), method, params)
            except ConnectionRefusedError:
                reply = self._post(self._start(), method, params)
        except (OSError, HTTPException, ValueError) as error:
            if not self._phone.alive():
                raise PhoneLost(f"{self._phone.serial}: lost while using its screen") from error
            raise ServerBroken(
                f"{self._phone.serial}: UI Automator broke off: {error!r}"
            ) from error
        if "error" in reply:
            raise self._error(method, json.dumps(reply["error"], ensure_ascii=False))
        result = reply.get("result")
        if isinstance(result, str) and (method == "dumpWindowHierarchy" or holds_secret(result)):
            private_screen.notice(self._phone, result)
        return result

    def _error(self, method: str, said: str) -> Exception:
        if "UiObjectNotFoundException" in said:
            return LookupError(said)
        message = f"{self._phone.serial}: UI Automator's {method} failed: {said[:400]}"
        if "-32601" in said or "-32602" in said:  # JSON-RPC: no such method, or other parameters
            return FarmFault(message, _REINSTALL)
        if "INJECT_EVENTS" in said:
            return FarmFault(message, ALLOW_SHELL)
        return (
            ServerBroken(message, _OTHER_TOOL) if _DISCONNECTED.search(said) else FarmFault(message)
        )

    def _post(self, listener: Listener, method: str, params: tuple[object, ...]) -> Any:
        return listener.post(self._phone.connect(f"tcp:{listener.port}"), method, *params)

    def _start(self) -> Listener:
        self._refuse_if_closed()
        self._push()
        argv = ["env", f"CLASSPATH={DEX}:{JAR}", "app_process", "/", MAIN_CLASS]
        said, fix = "", _REINSTALL
        for _ in Deadline(FORGET_SECONDS).polls(0.5):
            self.stop()
            self._end_leftovers()
            self._stream = stream = self._phone.stream(argv)
            listener, said = _await_listener(stream)
            self._refuse_if_closed()
            if listener:
                self._listener = listener
                return listener
            if "already registered" not in said:
                break
            fix = _OTHER_TOOL
        self.stop()
        raise FarmFault(f"{self._phone.serial}: UI Automator did not start: {said}", fix)

    def _end_leftovers(self) -> None:
        """A server of ours that outlived its run holds the screen, and its secret is lost."""
        found = self._phone.run(["pgrep", "-f", MAIN_CLASS], check=False).stdout.split()
        if pids := [pid for pid in found if pid.isdecimal()]:
            self._phone.run(["kill", "-KILL", *pids], check=False)

    def _push(self) -> None:
        for path, source in ((DEX, OWN_DEX), (JAR, library_jar())):
            data = source.read_bytes()
            digest = hashlib.sha256(data).hexdigest()
            held = files.presence(self._phone, path) == "present"
            if not held or files.sha256(self._phone, [path])[path] != digest:
                self._phone.push(data, path)

    def _refuse_if_closed(self) -> None:
        if self._closed.is_set():
            self.stop()
            raise FarmFault(f"{self._phone.serial}: the screen's session is over")

    def stop(self) -> None:
        """Hanging up ends the server. The next call starts a new one, with a new secret."""
        self._listener = None
        if stream := self._stream:
            stream.close()


def _await_listener(stream: Stream) -> tuple[Listener | None, str]:
    """The server's listener, or else what it printed."""
    lines = []
    with suppress(EOFError):
        for _ in Deadline(START_SECONDS).polls(0):
            line = stream.readline(0.2) or ""
            if listener := Listener.announced_in(line):
                return listener, ""
            if line and not line.lstrip().startswith("at "):
                lines.append(line)
    return None, " ".join(lines)[-600:] or "it printed nothing"


def library_jar() -> Path:
    """The package has no public name for its server. Importing it is slow, and not needed."""
    spec = find_spec("uiautomator2")
    jar = Path(spec.origin).parent / "assets" / "u2.jar" if spec and spec.origin else None
    if jar is None or not jar.is_file():
        raise FarmFault("uiautomator2 is not installed, or has no assets/u2.jar", _REINSTALL)
    return jar
