"""uiautomator2's server, over the views of the app in front. Only what the farm calls is here."""

from __future__ import annotations

import json
import socket
import threading
import time
import uuid
from contextlib import suppress
from http.client import parse_headers
from typing import Any
from xml.etree.ElementTree import tostring

from farm.demo.phones.applets.display import press_back
from farm.demo.phones.device import Device
from farm.demo.phones.shell import Refusal, ShellCall, applet
from farm.demo.phones.tree import tree_of, views_in_front
from farm.demo.phones.views import ROW, Row, Views

_OURS, _THEIRS = "app_process / dimensityfarm.ScreenServer", "app_process / com.wetest.uia2.Main"
_REGISTERED = "java.lang.IllegalStateException: UiAutomationService already registered!"
_NO_LINK = (
    "java.lang.NullPointerException: Attempt to read from field "
    "'int android.accessibilityservice.AccessibilityServiceInfo.flags' on a null object reference"
)
_NO_TOUCH = "java.lang.SecurityException: Injecting input events requires INJECT_EVENTS permission"
_NO_THEME = "java.io.FileNotFoundException: /data/system/theme_config/theme_compatibility.xml"
_LONG_PRESS_MS = 400


@applet(_OURS)
def serve(call: ShellCall, args: list[str]) -> None:
    _serve(call, _OURS)


@applet(_THEIRS)
def serve_another_tool(call: ShellCall, args: list[str]) -> None:
    _serve(call, _THEIRS)


def _serve(call: ShellCall, program: str) -> None:
    """Android lets only one server have the screen."""
    device, pid = call.device, next(call.device.ids)
    server, killed = _Server(device, f"tcp:{30_000 + pid % 30_000}"), threading.Event()
    if not all(map(call.disk.exists, call.env.get("CLASSPATH", "/absent").split(":"))):
        raise Refusal("Aborted", 134)
    if "ro.mi.os.version.name" in device.props:
        call.send(2, f"{_NO_THEME}\n\tat libcore.io.IoBridge.open\n".encode())
    with device.lock:
        if any(isinstance(other, _Server) for other in device.listeners.values()):
            raise Refusal(_REGISTERED)
        device.listeners[server.address] = server
    device.programs[str(pid)] = (program, killed)
    try:
        call.say(f"listening {server.address.removeprefix('tcp:')} {server.secret}")
        while device.listeners.get(server.address) is server and not killed.is_set():
            call.sleep(0.2)
    finally:
        server.close()
        device.programs.pop(str(pid), None)


class _Server:
    process = None

    def __init__(self, device: Device, address: str) -> None:
        self._device, self.address, self.secret = device, address, str(uuid.uuid4())
        self._born = time.monotonic()

    def dial(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._answer, args=(theirs,), daemon=True).start()
        return ours

    def close(self) -> None:
        with self._device.lock:
            if self._device.listeners.get(self.address) is self:
                del self._device.listeners[self.address]

    def _answer(self, connection: socket.socket) -> None:
        with suppress(OSError, IndexError), connection, connection.makefile("rb") as stream:
            stream.readline()
            headers = parse_headers(stream)
            body = stream.read(int(headers.get("Content-Length", 0)))
            status, reply = b"403 Forbidden", b""
            if headers.get("Authorization") == f"Bearer {self.secret}":
                status, reply = b"200 OK", self._rpc(json.loads(body))
            head = b"HTTP/1.1 %b\r\nContent-Length: %d\r\n\r\n" % (status, len(reply))
            connection.sendall(head + reply)

    def _rpc(self, request: dict[str, Any]) -> bytes:
        reply: dict[str, object] = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            reply["result"] = self._call(request["method"], request["params"])
        except _ServerError as error:
            reply["error"] = {"code": -32001, "message": str(error)}
        except NotImplementedError:
            reply["error"] = {"code": -32601, "message": "method not found"}
        return json.dumps(reply, ensure_ascii=False).encode()

    def _call(self, method: str, params: list[Any]) -> object:
        device, views = self._device, views_in_front(self._device)
        match method, params:
            case "dumpWindowHierarchy", [bool(), int()]:
                return self._dump()
            case "getLastToast", []:
                return views.values.get("toast") if views else None
            case "clearLastToast", []:
                return views and views.values.update(toast=None)
            case "getText", [dict(selector)]:
                return views and views.text(_field(views, selector))
            case "setText", [dict(selector), str(text)]:
                row = _field(views, selector)
                assert views
                views.set_text(row, text)
                return True
            case (("click" | "swipe" | "pressKey"), _):
                if "input" in device.missing:
                    raise _ServerError(_NO_TOUCH)
                device.note(f"touch {method} {' '.join(map(str, params))}")
                _touch(device, method, params)
                return True
        raise NotImplementedError

    def _dump(self) -> str:
        """A server that has lost its link to Android once threw, and now sees no window."""
        self._device.note("look")
        if self._born <= self._device.link_lost_at:
            if self._device.lost_link_throws:
                raise _ServerError(_NO_LINK)
            return '<hierarchy rotation="0" />'
        return tostring(tree_of(self._device), "unicode")


class _ServerError(Exception):
    """A Java exception, as the server reports it."""


def _field(views: Views | None, selector: dict[str, Any]) -> Row:
    fields = [row for row, _ in views.placed() if "field" in row] if views else []
    if selector["instance"] >= len(fields):
        raise _ServerError("androidx.test.uiautomator.UiObjectNotFoundException")
    return fields[int(selector["instance"])]


def _touch(device: Device, method: str, params: list[Any]) -> None:
    overlay, views = device.overlay, views_in_front(device)
    if method == "pressKey":
        press_back(device)
    elif overlay and (overlay.modal or overlay.box.holds(*params[:2])):
        on_button = overlay.box.holds(*params[:2]) and params[1] >= overlay.box.top + ROW
        if method == "click" and (overlay.opens or on_button) and not overlay.stuck:
            device.overlay, device.front = None, overlay.opens or device.front
    elif views and method == "click":
        views.tap(params[0], params[1], long=len(params) > 2 and params[2] >= _LONG_PRESS_MS)
    elif views:
        views.swipe(*params[:4])
