"""Starts uiautomator2's server on a phone, and sends it calls."""

from __future__ import annotations

import hashlib
import json
import re
import threading
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from farm.android import files
from farm.android.phone import FARM_DIR, Phone, Stream
from farm.android.replies import ALLOW_SHELL
from farm.clock import Deadline
from farm.errors import FarmFault, PhoneLost

JAR = f"{FARM_DIR}/u2.jar"
PORT = 9018  # Not uiautomator2's own 9008: a server there is someone else's.
START_SECONDS = 30
CLOSE_SECONDS = 2
_DISCONNECTED = re.compile(
    r"UiAutomation not connected|DeadObjectException|DeadSystem|AccessibilityServiceInfo\.flags"
)
_REINSTALL = "Reinstall dimensity-farm, which brings a version of uiautomator2 that fits."
_OTHER_TOOL = "Stop any other UI Automator on the phone, such as Appium's or uiautomator2's."


class ServerBroken(FarmFault):
    """The server has stopped working, but the phone still answers."""


class AutomatorServer:
    """Starts the server when first used. The caller holds the phone's lease."""

    def __init__(self, phone: Phone) -> None:
        self._phone = phone
        self._stream: Stream | None = None
        self._closed = threading.Event()

    def close(self) -> None:
        """Safe from any thread."""
        self._closed.set()
        self.stop()

    def call(self, method: str, *params: object) -> Any:
        """LookupError if the call's selector finds nothing."""
        # ASCII JSON, since the server's HTTP library does not assume UTF-8.
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        try:
            try:
                reply = json.loads(self._request("/jsonrpc/0", body))
            except ConnectionRefusedError:
                self._start()
                reply = json.loads(self._request("/jsonrpc/0", body))
        except (OSError, HTTPException, ValueError) as error:
            if not self._phone.alive():
                raise PhoneLost(f"{self._phone.serial}: lost while using its screen") from error
            raise ServerBroken(
                f"{self._phone.serial}: UI Automator broke off: {error!r}"
            ) from error
        if "error" in reply:
            raise self._error(method, json.dumps(reply["error"], ensure_ascii=False))
        return reply.get("result")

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

    def _request(self, path: str, body: str | None = None, phone: Phone | None = None) -> bytes:
        with closing(HTTPConnection("127.0.0.1", PORT)) as connection:
            connection.sock = (phone or self._phone).connect(f"tcp:{PORT}")
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body, headers)
            return connection.getresponse().read()

    def _start(self) -> None:
        self._refuse_if_closed()
        self._push()
        argv = ["env", f"CLASSPATH={JAR}", "app_process", "/", "com.wetest.uia2.Main"]
        # Android takes a moment to forget the last server.
        for _ in Deadline(CLOSE_SECONDS).polls(0.5):
            self._hang_up()
            self._stream = stream = self._phone.stream([*argv, "-p", str(PORT)])
            said = self._await(stream)
            self._refuse_if_closed()
            if said is None:
                return
            if "already registered" not in said:
                break
        self._hang_up()
        raise FarmFault(f"{self._phone.serial}: UI Automator did not start: {said}", _OTHER_TOOL)

    def _await(self, stream: Stream) -> str | None:
        """None once the server answers; otherwise what it printed."""
        lines = []
        with suppress(EOFError):
            for _ in Deadline(START_SECONDS).polls(0):
                if (line := stream.readline(0.05)) is not None:
                    lines += [] if line.lstrip().startswith("at ") else [line]
                    continue
                with suppress(OSError, HTTPException):
                    if self._request("/ping") == b"pong":
                        return None
        return " ".join(lines)[-600:] or "it printed nothing"

    def _push(self) -> None:
        data = _jar().read_bytes()
        held = files.presence(self._phone, JAR) == "present"
        if not held or files.sha256(self._phone, [JAR])[JAR] != hashlib.sha256(data).hexdigest():
            self._phone.push(data, JAR)

    def _refuse_if_closed(self) -> None:
        if self._closed.is_set():
            self._hang_up()
            raise FarmFault(f"{self._phone.serial}: the screen's session is over")

    def stop(self) -> None:
        """The next call starts a new server. This also ends one that a killed run left behind."""
        with suppress(FarmFault, OSError, HTTPException):
            self._request("/stop", phone=replace(self._phone, timeout=CLOSE_SECONDS))
        self._hang_up()

    def _hang_up(self) -> None:
        if stream := self._stream:
            stream.close()


def _jar() -> Path:
    """The package has no public name for its server. Importing it is slow, and not needed."""
    spec = find_spec("uiautomator2")
    jar = Path(spec.origin).parent / "assets" / "u2.jar" if spec and spec.origin else None
    if jar is None or not jar.is_file():
        raise FarmFault("uiautomator2 is not installed, or has no assets/u2.jar", _REINSTALL)
    return jar
