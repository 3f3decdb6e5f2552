"""From selectors to nodes. Pure."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from farm.android.hierarchy import Node
from farm.matrix.ui import Selector, Target

NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?")


def find(target: Target, nodes: Sequence[Node]) -> Node | None:
    """The first fit, except that a usable control goes before a title with the same words."""
    for selector in target:
        if fits := matches(selector, nodes):
            if selector.anchors:
                return fits[0]
            return min(fits, key=lambda node: (not node.clickable, node.editable))
    return None


def matches(selector: Selector, nodes: Sequence[Node]) -> list[Node]:
    """In the screen's order, or nearest first if the selector says where to look."""
    fits = [node for node in nodes if node.visible and _fits(selector, node)]
    for key, target in selector.anchors.items():
        anchor = find(target, nodes)
        fits = _placed(key, anchor, fits, nodes) if anchor else []
    if not selector.nth:
        return fits
    index = selector.nth - 1 if selector.nth > 0 else len(fits) + selector.nth
    return [fits[index]] if 0 <= index < len(fits) else []


def wants_last(target: Target) -> bool:
    """Whether it counts from the end of a list, which must then be in view."""
    return any(
        (selector.nth or 0) < 0 or any(map(wants_last, selector.anchors.values()))
        for selector in target
    )


def _fits(selector: Selector, node: Node) -> bool:
    texts = [text for text in (node.text, node.desc, node.hint) if text]
    # Flutter joins a control's texts into one description, a line for each.
    names = [*texts, *node.desc.splitlines()]
    return (
        (not selector.text or plain(selector.text) in map(plain, names))
        and (not selector.regex or any(re.search(selector.regex, text) for text in texts))
        and (not selector.id or selector.id in (node.id, short_id(node)))
        and (not selector.desc or plain(selector.desc) == plain(node.desc))
        and (not selector.kind or selector.kind in (node.kind, short_kind(node)))
    )


def _placed(key: str, anchor: Node, fits: Sequence[Node], nodes: Sequence[Node]) -> list[Node]:
    x, y = anchor.box.centre
    fits = [node for node in fits if node.window == anchor.window and node is not anchor]
    if key == "below":
        fits = [node for node in fits if node.box.centre[1] >= anchor.box.bottom]
    else:
        row = _row_of(anchor, nodes) if key == "row" else None
        fits = [n for n in fits if n.box.shares_line(anchor.box) or (row and n.inside(row))]
    return sorted(fits, key=lambda node: _distance(node, x, y))


def _row_of(anchor: Node, nodes: Sequence[Node]) -> tuple[int, ...] | None:
    """The path of its largest ancestor that is not yet the list, or the page."""
    by_path = {node.path: node for node in nodes}
    other_titles = [
        node
        for node in nodes
        if (node.kind, node.id, node.box.left) == (anchor.kind, anchor.id, anchor.box.left)
        if len(node.path) == len(anchor.path) and node.path[:-1] != anchor.path[:-1]
        if node.control != anchor.control or not anchor.control
    ]
    row = None
    for length in range(len(anchor.path) - 1, 1, -1):
        parent, window = by_path.get(anchor.path[:length]), by_path.get(anchor.path[:1])
        if not (parent and window):  # Another package's view holds it.
            break
        is_page = parent.box.height > window.box.height / 2 and parent.path != anchor.control
        if parent.scrollable or is_page or any(n.inside(parent.path) for n in other_titles):
            break
        row = parent.path
    return row


def _distance(node: Node, x: int, y: int) -> tuple[int, int]:
    box = node.box
    return max(0, box.top - y, y - box.bottom), max(0, box.left - x, x - box.right)


def plain(text: str) -> str:
    """Themes change case and spacing, and the tree shows an emoji as two dots."""
    return " ".join(re.sub("[\U00010000-\U0010ffff]", "..", text).casefold().split())


def short_id(node: Node) -> str:
    return node.id.rpartition(":id/")[2]


def short_kind(node: Node) -> str:
    return node.kind.rpartition(".")[2]


def control_of(label: Node, nodes: Sequence[Node], wanted: Callable[[Node], bool]) -> Node | None:
    """The control that a label names: itself, around it, beside it or below it.

    Never one above: when the label's own is out of view, that would be the previous setting's.
    """
    x, y = label.box.centre
    controls = [n for n in nodes if n.window == label.window and n.visible and wanted(n)]
    return min(
        (node for node in controls if node.box.bottom > y),
        key=lambda node: (*_distance(node, x, y), -node.box.width),
        default=None,
    )


def number_in(label: Node, target: Target) -> float | None:
    """The first number in a regex's first group, else in the label."""
    text = label.words
    for selector in target:
        if selector.regex and (match := re.search(selector.regex, text)):
            text = (match[1] or "") if match.re.groups else text[match.start() :]
            break
    number = NUMBER.search(text)
    return float(number[0]) if number else None


def outline(nodes: Sequence[Node]) -> list[tuple[object, ...]]:
    """What a screen shows, without the clocks, counters and bars that change by themselves."""
    return [
        (node.kind, node.box.top, re.sub(r"[\d.,]+", "", node.words), node.chosen, node.focused)
        for node in nodes
    ]
