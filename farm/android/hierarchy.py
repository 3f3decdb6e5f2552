"""The accessibility tree, as UI Automator writes it in XML."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from xml.parsers import expat

from farm.errors import FarmFault


class Box(NamedTuple):
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    @property
    def area(self) -> int:
        return self.width * self.height

    def shares_line(self, other: Box) -> bool:
        return (
            self.top <= other.centre[1] < self.bottom or other.top <= self.centre[1] < other.bottom
        )

    def holds(self, x: int, y: int) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


@dataclass(frozen=True)
class Node:
    """A node has the state of the control around it: Compose puts a button's text in a child."""

    text: str = ""
    id: str = ""
    desc: str = ""
    hint: str = ""
    kind: str = ""
    package: str = ""
    box: Box = Box()  # noqa: RUF009
    window: int = 0
    enabled: bool = True
    clickable: bool = False
    scrollable: bool = False
    chosen: bool = False
    checkable: bool = False
    focused: bool = False
    password: bool = False
    path: tuple[int, ...] = ()
    """The place in the dump of each ancestor, and then its own. The first is its window's."""
    control: tuple[int, ...] = ()
    """The path of what takes a tap on it: its own, or an ancestor's."""

    @property
    def visible(self) -> bool:
        return self.box.width > 0 and self.box.height > 0

    @property
    def editable(self) -> bool:
        return self.kind.endswith(("EditText", "AutoCompleteTextView"))

    @property
    def slides(self) -> bool:
        return self.kind.endswith(("SeekBar", "Slider"))

    @property
    def is_bar(self) -> bool:
        return self.kind.endswith("ProgressBar")

    @property
    def words(self) -> str:
        return self.text or self.desc

    def inside(self, path: tuple[int, ...]) -> bool:
        return self.path[: len(path)] == path


def parse_hierarchy(xml: str) -> list[Node]:
    """Every node, parents first. Each child of the root is a window."""
    nodes: list[Node] = []
    ancestors: list[Node] = []

    def start(tag: str, values: dict[str, str]) -> None:
        if tag == "node":
            parent = ancestors[-1] if ancestors else Node(window=len(nodes))
            nodes.append(_node(values, parent, (*parent.path, len(nodes))))
            ancestors.append(nodes[-1])

    parser = expat.ParserCreate("UTF-8")
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: ancestors.pop() if tag == "node" else None
    try:
        parser.Parse(xml.strip().encode(errors="replace"), True)
    except expat.ExpatError as error:
        raise FarmFault(f"the screen's description is not XML ({error}): {xml[:80]!r}") from None
    return nodes


def _node(values: Mapping[str, str], parent: Node, path: tuple[int, ...]) -> Node:
    edges = re.findall(r"-?[0-9]{1,9}", values.get("bounds", ""))
    is_control = "true" in (values.get("clickable"), values.get("checkable"))
    in_choice = parent.checkable and not is_control
    return Node(
        text=values.get("text", ""),
        id=values.get("resource-id", ""),
        desc=values.get("content-desc", ""),
        hint=values.get("hint", ""),
        kind=values.get("class", ""),
        package=values.get("package", ""),
        box=Box(*map(int, edges)) if len(edges) == 4 else Box(),
        window=parent.window,
        enabled=parent.enabled and values.get("enabled") != "false",
        clickable=parent.clickable or values.get("clickable") == "true",
        scrollable=values.get("scrollable") == "true",
        chosen="true" in (values.get("checked"), values.get("selected"))
        or (in_choice and parent.chosen),
        checkable=in_choice or values.get("checkable") == "true",
        focused=values.get("focused") == "true",
        password=values.get("password") == "true",
        path=path,
        control=path if is_control else parent.control,
    )
