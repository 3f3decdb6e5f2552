"""uiautomator2's server, over the views of the app in front. Only what the farm calls is here."""

from __future__ import annotations

import json
import re
import socket
import threading
import uuid
from contextlib import suppress
from http.client import parse_headers
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from farm.demo.phones.device import Device
from farm.demo.phones.shell import Refusal, ShellCall, applet
from farm.demo.phones.views import HEIGHT, MARGIN, ROW, WIDTH, Row, Views

_OURS, _THEIRS = "app_process / dimensityfarm.ScreenServer", "app_process / com.wetest.uia2.Main"
_REGISTERED = "java.lang.IllegalStateException: UiAutomationService already registered!"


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
        except IndexError:
            name = "androidx.test.uiautomator.UiObjectNotFoundException"
            reply["error"] = {"code": -32001, "message": name}
        except NotImplementedError:
            reply["error"] = {"code": -32601, "message": "method not found"}
        return json.dumps(reply, ensure_ascii=False).encode()

    def _call(self, method: str, params: list[Any]) -> object:
        device = self._device
        process = device.processes.get(device.front.partition("/")[0])
        found = process.state.get("views") if process and not device.error_dialog else None
        views = found if isinstance(found, Views) else None
        match method, params:
            case "dumpWindowHierarchy", [bool(), int()]:
                return tostring(_tree(device, views), "unicode")
            case "getLastToast", []:
                return views.values.get("toast") if views else None
            case "clearLastToast", []:
                return views and views.values.update(toast=None)
            case "getText", [dict(selector)]:
                return views and views.describe(_select(views, selector))[1]
            case "setText", [dict(selector), str(text)] if views:
                row = _select(views, selector)
                views.values[row["field"]] = text[: row.get("limit")]
            case "setText", [dict(), str()]:
                raise IndexError
            case "click", [int(x), int(y)] if views:
                views.tap(x, y)
            case "swipe", [int(), int(), int(), int(), int()] if views:
                views.swipe(*params[:4])
            case "pressKey", ["back"] if views:
                views.back()
            case (("click" | "swipe" | "pressKey"), _) if not views:
                device.error_dialog = ""
            case _:
                raise NotImplementedError
        return True


def _select(views: Views, selector: dict[str, Any]) -> Row:
    rows = [row for row, _ in views.placed() if views.describe(row)[0] == selector["className"]]
    return rows[int(selector["instance"])]


def _tree(device: Device, views: Views | None) -> Element:
    root = Element("hierarchy", rotation="0")
    _node(_window(root, "com.android.systemui"), "android.widget.TextView", 0, text="12:00")
    if device.error_dialog:
        frozen = "Not Responding" in device.error_dialog
        dialog = _window(root, "android")
        title = "The app isn't responding" if frozen else "The app keeps stopping"
        _node(dialog, "android.widget.TextView", 300, text=title, id="android:id/alertTitle")
        button = "android:id/aerr_wait" if frozen else "android:id/aerr_close"
        _node(dialog, "android.widget.Button", 400, id=button, clickable=True)
    elif views:
        window = _window(root, views.process.package, views.scrollable)
        for row, top in list(views.placed()):
            kind, text = views.describe(row)
            name = f"{views.process.package}:id/{row['id']}" if "id" in row else ""
            touchable = "button" in row or "field" in row
            facts = {"id": name, "hint": row.get("hint", ""), "enabled": views.enabled(row)}
            if "switch" in row:
                facts |= {"checkable": True, "checked": views.values[row["switch"]]}
            node = _node(
                window, kind, top, text * ("button" not in row), clickable=touchable, **facts
            )
            if "button" in row:
                _node(node, "android.widget.TextView", top, text)
    return root


def _window(root: Element, package: str, scrollable: bool = False) -> Element:
    values = {"class": "android.widget.FrameLayout", "bounds": f"[0,0][{WIDTH},{HEIGHT}]"}
    return SubElement(root, "node", values, package=package, scrollable=str(scrollable).lower())


def _node(parent: Element, kind: str, top: int, text: str = "", **facts: object) -> Element:
    """As the real server does, this writes a dot for each UTF-16 unit that it takes for unsafe."""
    text = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f]", ".", re.sub("[\U00010000-\U0010ffff]", "..", text))
    values = {"class": kind, "text": text, "resource-id": str(facts.pop("id", ""))}
    values |= {key: v if isinstance(v, str) else str(v).lower() for key, v in facts.items()}
    bounds = f"[{MARGIN},{top}][{WIDTH - MARGIN},{top + ROW}]"
    return SubElement(parent, "node", values, package=parent.get("package", ""), bounds=bounds)
