"""From selectors to nodes, and from nodes back to selectors. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher

from farm.android.hierarchy import Node
from farm.matrix.ui import Selector, Step, Target

_SHOWN = 30
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?")


def find(target: Target, nodes: Sequence[Node]) -> Node | None:
    """The first fit, except that a usable control goes before a title with the same words."""
    for selector in target:
        if fits := matches(selector, nodes):
            return min(fits, key=lambda node: (not node.clickable, node.editable))
    return None


def matches(selector: Selector, nodes: Sequence[Node]) -> list[Node]:
    fits = [node for node in nodes if node.visible and _fits(selector, node)]
    return fits[selector.nth - 1 : selector.nth] if selector.nth else fits


def _fits(selector: Selector, node: Node) -> bool:
    texts = [text for text in (node.text, node.desc, node.hint) if text]
    return (
        (not selector.text or _plain(selector.text) in map(_plain, texts))
        and (not selector.regex or any(re.search(selector.regex, text) for text in texts))
        and (not selector.id or selector.id in (node.id, _short_id(node)))
        and (not selector.desc or _plain(selector.desc) == _plain(node.desc))
        and (not selector.kind or selector.kind in (node.kind, _short_kind(node)))
    )


def _plain(text: str) -> str:
    """Themes change case and spacing, and the tree shows an emoji as two dots."""
    return " ".join(re.sub("[\U00010000-\U0010ffff]", "..", text).casefold().split())


def _short_id(node: Node) -> str:
    return node.id.rpartition(":id/")[2]


def _short_kind(node: Node) -> str:
    return node.kind.rpartition(".")[2]


def control_of(label: Node, nodes: Sequence[Node], wanted: Callable[[Node], bool]) -> Node | None:
    """The control that a label names: itself, around it, beside it or below it.

    Never one above: when the label's own is out of view, that would be the previous setting's.
    """
    x, y = label.box.centre

    def distance(node: Node) -> tuple[int, int, int]:
        box = node.box
        return max(0, box.top - y), max(0, box.left - x, x - box.right), -box.width

    controls = [n for n in nodes if n.window == label.window and n.visible and wanted(n)]
    return min((n for n in controls if n.box.bottom > y), key=distance, default=None)


def number_in(label: Node, target: Target) -> float | None:
    """The first number in a regex's first group, else in the label."""
    text = label.words
    for selector in target:
        if selector.regex and (match := re.search(selector.regex, text)):
            text = (match[1] or "") if match.re.groups else text[match.start() :]
            break
    number = _NUMBER.search(text)
    return float(number[0]) if number else None


def selector_for(node: Node, nodes: Sequence[Node]) -> Selector:
    """The most stable selector that finds this node. Typed text and values change."""
    words = node.hint if node.editable else "" if node.slides else node.text
    choices = [{"id": _short_id(node)}, {"text": words}, {"desc": node.desc}]
    usable = [keys for keys in choices if all(value.strip() for value in keys.values())]
    selectors = [Selector(**keys) for keys in usable or [{"class": _short_kind(node)}]]
    for selector in selectors:
        if len(matches(selector, nodes)) == 1:
            return selector
    place = next(i for i, fit in enumerate(matches(selectors[-1], nodes), 1) if fit is node)
    return selectors[-1].model_copy(update={"nth": place})


def inventory(nodes: Sequence[Node]) -> Iterator[tuple[str, Node]]:
    """What a person could use or read, each with its role."""
    for node in nodes:
        if not (node.visible and node.kind):
            continue
        if node.editable:
            yield "field", node
        elif node.slides:
            yield "slider", node
        elif node.checkable and not node.kind.endswith("RadioButton"):
            yield "switch", node
        elif node.words.strip() or (node.clickable and node.id):
            yield "tap" if node.clickable else "text", node


def not_found(target: Target, nodes: Sequence[Node]) -> str:
    """What is on the screen instead, and the closest match."""
    shown = [node for _, node in inventory(nodes)]
    if not shown:
        return "The screen shows nothing that has a text, a description or an id."
    asked = [_plain(text) for s in target for text in (s.text, s.regex, s.id, s.desc) if text]

    def likeness(node: Node) -> float:
        names = [_plain(name) for name in (node.words[:200], node.hint, _short_id(node)) if name]
        return max((SequenceMatcher(None, a, n).ratio() for a in asked for n in names), default=0)

    def entry(node: Node) -> str:
        selector = selector_for(node, nodes)
        words = f" {_quoted(node.words[:60])}" if node.words and selector.id else ""
        return spell((selector,))[:100] + words

    nearest = max(shown, key=likeness)
    hint = f"The nearest is {entry(nearest)}. " if likeness(nearest) >= 0.5 else ""
    more = f", and {len(shown) - _SHOWN} more" if len(shown) > _SHOWN else ""
    return f"{hint}The screen shows: {', '.join(map(entry, shown[:_SHOWN]))}{more}"


def spell(target: Target) -> str:
    """As YAML, ready to paste."""
    spelt = []
    for selector in target:
        keys = selector.model_dump(by_alias=True, exclude_none=True)
        pairs = ", ".join(f"{key}: {_value(value)}" for key, value in keys.items())
        spelt.append(_quoted(keys["text"]) if list(keys) == ["text"] else f"{{{pairs}}}")
    return spelt[0] if len(spelt) == 1 else f"[{', '.join(spelt)}]"


def spell_step(step: Step) -> str:
    return ", ".join(
        key
        if value is True
        else f"{key}: {spell(value) if type(value) is tuple else _value(value)}"
        for key, value in step.given.items()
        if key not in ("then", "else")
    )


def _value(value: object) -> str:
    plain = re.fullmatch(r"\w[\w.]*", str(value), re.ASCII) and str(value).lower() != "null"
    return str(value) if plain else _quoted(str(value))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
