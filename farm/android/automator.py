"""Reads and touches the screen through uiautomator2's server, which never waits for idleness.

`uiautomator dump` gives up on a moving progress bar, and `input text` types only ASCII.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from farm.android.automator_server import AutomatorServer
from farm.android.hierarchy import Node, parse_hierarchy
from farm.android.phone import Phone
from farm.errors import FarmFault, PhoneLost

# The server's default of 50 cuts off deep Compose and web trees.
DEPTH = 200
SWIPE_STEPS = 40
LONG_PRESS_MS = 1200  # Android's own limit is 400, and a person can raise it to 1000.
# A step is 5 ms or more. A quicker swipe flings a list on, past rows that are then never seen.
SCROLL_STEPS = 120
# The selector's keys that count: className, packageName and instance.
FIELD_MASK = 0x10 | 0x80000 | 0x1000000


class Automator:
    """Starts the server when first used. The caller holds the phone's lease."""

    def __init__(self, phone: Phone) -> None:
        self._server = AutomatorServer(phone)

    def nodes(self) -> list[Node]:
        xml = self._read("dumpWindowHierarchy", False, DEPTH)
        return parse_hierarchy(xml) if xml else []

    def take_toast(self) -> str:
        """The newest toast, once. Toasts are not in the tree."""
        if text := self._read("getLastToast"):
            self._read("clearLastToast")
        return str(text or "")

    def tap(self, x: int, y: int) -> None:
        # The result is false too when the touched window closes at once, so it decides nothing.
        self._server.call("click", x, y)

    def long_press(self, x: int, y: int) -> None:
        self._server.call("click", x, y, LONG_PRESS_MS)

    def swipe(self, start: tuple[int, int], end: tuple[int, int], steps: int = SWIPE_STEPS) -> None:
        self._server.call("swipe", *start, *end, steps)

    def back(self) -> None:
        self._server.call("pressKey", "back")

    def set_text(self, field: Node, nodes: Sequence[Node], text: str) -> str | None:
        """Replace a field's text, and return what it then holds. None if the field has gone.

        The field must have the focus. Without it, Flutter reports the text but never takes it.
        """
        selector = _selector(field, nodes)
        try:
            self._server.call("setText", selector, text)
            # The tree shows an emoji as two dots, so read the text from the field.
            return str(self._server.call("getText", selector) or "")
        except LookupError:
            return None

    def restart(self) -> None:
        """The next call gets a new server, and so a new link to Android."""
        self._server.stop()

    def close(self) -> None:
        """Safe from any thread."""
        self._server.close()

    def _read(self, method: str, *params: object) -> Any:
        """Reading twice does no harm, so a server that fails is replaced, and asked again."""
        try:
            return self._server.call(method, *params)
        except PhoneLost:
            raise
        except FarmFault:
            self._server.stop()
            return self._server.call(method, *params)


def _selector(field: Node, nodes: Sequence[Node]) -> dict[str, object]:
    """With `instance`, the server sets the text without a tap of its own."""
    alike = (n for n in nodes if (n.window, n.kind) == (field.window, field.kind))
    return {
        "mask": FIELD_MASK,
        "childOrSibling": [],
        "childOrSiblingSelector": [],
        "className": field.kind,
        "packageName": field.package,
        "instance": next(index for index, node in enumerate(alike) if node is field),
    }
