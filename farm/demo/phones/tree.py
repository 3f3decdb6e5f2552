"""The accessibility tree of a virtual phone, as each toolkit and the system report theirs."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement

from farm.android.hierarchy import Box
from farm.demo.phones.device import KEYBOARD_PACKAGE, SYSTEM_UI, Device
from farm.demo.phones.views import HEIGHT, KEYBOARD, ROW, THUMB, WIDTH, Row, Views, kind_of

SCREEN = Box(0, 0, WIDTH, HEIGHT)
_CLASSES = {
    "field": "EditText", "slider": "SeekBar", "switch": "Switch", "bar": "ProgressBar",
    "button": "Button", "choice": "RadioButton", "menu": "Spinner", "text": "TextView",
}  # fmt: skip


def views_in_front(device: Device) -> Views | None:
    process = device.processes.get(device.front.partition("/")[0])
    views = process.state.get("views") if process else None
    return views if isinstance(views, Views) else None


def tree_of(device: Device) -> Element:
    """Android leaves out the windows under a modal one."""
    root, views, overlay = (
        Element("hierarchy", rotation="0"),
        views_in_front(device),
        device.overlay,
    )
    status_bar = Box(0, 0, WIDTH, 24)
    _node(_node(root, "FrameLayout", status_bar, SYSTEM_UI), "TextView", status_bar, text="12:00")
    if overlay:
        window = _node(root, "FrameLayout", overlay.box, overlay.package)
        for index, (text, name) in enumerate(overlay.buttons.items()):
            top = overlay.box.top + index * ROW
            box = Box(0, top, WIDTH, min(top + ROW, overlay.box.bottom))
            _node(window, "Button", box, text=text, clickable=index > 0, **{"resource-id": name})
    if views and not (overlay and overlay.modal):
        _app(root, views)
    return root


def _app(root: Element, views: Views) -> None:
    package = (views.guest or views.process.package).partition("/")[0]
    window = _node(root, "FrameLayout", SCREEN, package, scrollable=views.scrollable)
    placed, cards = list(views.placed()), dict[object, Element]()
    for row, box in placed:
        if (card := row.get("card")) and card not in cards:
            bottom = max(each.bottom for other, each in placed if other.get("card") == card)
            cards[card] = _node(window, "View", Box(0, box.top, WIDTH, bottom))
        _control(cards.get(card, window), views, row, box)
    if views.keyboard:
        keys = _node(root, "FrameLayout", KEYBOARD, KEYBOARD_PACKAGE)
        _node(keys, "View", KEYBOARD, text="q", clickable=True)


def _control(parent: Element, views: Views, row: Row, box: Box) -> None:
    kind, text, flutter = kind_of(row), views.text(row), views.toolkit == "flutter"
    facts: dict[str, object] = {"enabled": views.enabled(row), "focused": views.focused(row)}
    facts["clickable"] = kind not in ("text", "bar", "slider")
    if "id" in row and not flutter:
        facts["resource-id"] = f"{views.process.package}:id/{row['id']}"
    if kind in ("switch", "choice"):
        facts |= {"checkable": True, "checked": views.values[row[kind]] == row.get("option", True)}
    if kind == "slider":
        text, box = _slider(views, row, box)
    if kind == "field":
        facts["password"] = "password" in row
        _node(parent, "EditText", box, text=text, hint=row.get("hint", ""), **facts)
    elif flutter or row.get("icon"):
        _node(parent, _CLASSES[kind], box, **{"content-desc": text}, **facts)
    elif views.toolkit == "compose" and kind in ("button", "choice", "menu"):
        _node(_node(parent, "View", box, **facts), "TextView", box, text=text)
    else:
        _node(parent, _CLASSES[kind], box, text=text, **facts)


def _slider(views: Views, row: Row, box: Box) -> tuple[str, Box]:
    """A SeekBar counts from 0. Flutter gives a percentage, and only the thumb's place."""
    stops, value = list(views.values[row["stops"]]), views.values[row["slider"]]
    position = stops.index(value) if value in stops else 0
    if views.toolkit != "flutter":
        track = Box(box.left, box.top + 26, box.right, box.bottom - 26)
        return str(float(position if views.toolkit == "views" else value)), track
    share, (_, y) = position / max(len(stops) - 1, 1), box.centre
    x = round(box.left + THUMB + share * (box.width - 2 * THUMB))
    return f"{share:.0%}", Box(x - THUMB, y - THUMB, x + THUMB, y + THUMB)


def _node(parent: Element, kind: str, box: Box, package: object = "", **facts: object) -> Element:
    """As the real server does, this writes a dot for each UTF-16 unit that it takes for unsafe."""
    values = {"class": f"android.widget.{kind}", "package": str(package or parent.get("package"))}
    for key, value in facts.items():
        text = value if isinstance(value, str) else str(value).lower()
        text = re.sub("[\U00010000-\U0010ffff]", "..", text)
        values[key] = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f]", ".", text)
    return SubElement(parent, "node", values, bounds="[{},{}][{},{}]".format(*box))
