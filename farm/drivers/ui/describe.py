"""From nodes back to selectors, and from selectors and steps to YAML. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from farm.android.hierarchy import Node
from farm.drivers.ui.select import find, matches, plain, short_id, short_kind
from farm.matrix.placeholders import PLACEHOLDER
from farm.matrix.ui import Selector, Step, Target

_SHOWN = 30
_ANCHORS = 4
_LONGEST_NAME = 60


def selector_for(node: Node, nodes: Sequence[Node]) -> Selector:
    return next(selectors_for(node, nodes))


def selectors_for(node: Node, nodes: Sequence[Node]) -> Iterator[Selector]:
    """Those that find this node, steadiest first. A place in a list is the last resort."""
    names = _names(node)
    yield from (each for each in names if _finds_only(each, node, nodes))
    base = names[0] if names else Selector.model_validate({"class": short_kind(node)})
    for anchor in map(label_selector, labels_near(node, nodes)):
        for key in ("beside", "row", "below"):
            if find((placed := base.model_copy(update={key: (anchor,)}),), nodes) is node:
                yield placed
    fits = matches(base, nodes)
    place = next(index for index, fit in enumerate(fits, 1) if fit is node)
    yield base.model_copy(update={"nth": place})


def _names(node: Node) -> list[Selector]:
    """What the node calls itself. Typed text and values change, so they are no name."""
    words = node.hint if node.editable else "" if node.slides or node.is_bar else node.text
    choices = {"id": short_id(node), "text": words, "desc": "" if node.slides else node.desc}
    return [named(name, key) for key, name in choices.items() if name.strip()]


def named(name: str, key: str = "text") -> Selector:
    """Words from a phone may look like a placeholder. In a regex, their braces are escaped."""
    if PLACEHOLDER.search(name):
        return Selector(regex=f"^{literal(name)}$")
    return Selector.model_validate({key: name})


def _finds_only(selector: Selector, node: Node, nodes: Sequence[Node]) -> bool:
    """A title may share a button's words, since `find` prefers the button."""
    rivals = [n for n in matches(selector, nodes) if n.clickable >= node.clickable]
    return len(rivals) == 1 and rivals[0] is node


def labels_near(node: Node, nodes: Sequence[Node]) -> list[Node]:
    """The nearest labels that the screen shows only once."""
    x, y = node.box.centre
    labels = [
        other
        for other in nodes
        if other.visible and other.window == node.window and other.box.top <= y
        if 0 < len(other.words.strip()) <= _LONGEST_NAME and other is not node
        if not (other.editable or other.slides or other.is_bar or other.words.isdecimal())
    ]
    labels.sort(
        key=lambda other: (
            max(0, y - other.box.bottom),
            other.clickable,
            abs(other.box.centre[0] - x),
        )
    )
    return [each for each in labels if len(matches(label_selector(each), nodes)) == 1][:_ANCHORS]


def label_selector(label: Node) -> Selector:
    """By its words. A number after a colon is a value, and will change."""
    if value := re.fullmatch(r"(.+?[:：])\s*\d.*", label.words, re.DOTALL):
        return Selector(regex=f"^{literal(value[1])}")
    return named(label.words)


def literal(text: str) -> str:
    """A regex for this text. `re.escape` also escapes spaces, which is hard to read."""
    return re.escape(text).replace("\\ ", " ")


def inventory(nodes: Sequence[Node]) -> Iterator[tuple[str, Node]]:
    """What a person could use or read, each with its role."""
    for node in nodes:
        if not (node.visible and node.kind) or node.window < 0:  # A toast may be another app's.
            continue
        if node.editable:
            yield "field", node
        elif node.slides:
            yield "slider", node
        elif node.checkable and node.words.strip():
            yield "choice", node
        elif node.words.strip() or (node.clickable and node.id):
            yield "tap" if node.clickable else "text", node
        elif node.control == node.path != () and not any(
            other.words and other.control == node.path for other in nodes
        ):
            yield "switch" if node.checkable else "tap", node


def not_found(target: Target, nodes: Sequence[Node]) -> str:
    """What is on the screen instead, and the closest match."""
    shown = [node for _, node in inventory(nodes)]
    if not shown:
        return "The screen shows nothing that has a text, a description or an id."
    asked = [plain(text) for s in target for text in (s.text, s.regex, s.id, s.desc) if text]

    def likeness(node: Node) -> float:
        names = [plain(name) for name in (node.words[:200], node.hint, short_id(node)) if name]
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
        fields = type(selector).model_fields
        keys = {fields[key].alias or key: value for key, value in selector if value}
        pairs = ", ".join(f"{key}: {_value(value)}" for key, value in keys.items())
        spelt.append(_quoted(keys["text"]) if list(keys) == ["text"] else f"{{{pairs}}}")
    return spelt[0] if len(spelt) == 1 else f"[{', '.join(spelt)}]"


def spell_step(step: Step) -> str:
    if step.back:
        return "back"
    keys = sorted(step.given.keys() - {"then", "else"}, key=lambda key: (key != step.verb, key))
    return ", ".join(f"{key}: {_value(step.given[key])}" for key in keys)


def _value(value: Any) -> str:
    if isinstance(value, tuple) and isinstance(value[0], Selector):
        return spell(value)
    if not isinstance(value, str):
        return json.dumps(value)
    is_word = re.fullmatch(r"\w[\w.]*", value, re.ASCII) and value.lower() != "null"
    return value if is_word else _quoted(value)


def _quoted(text: str) -> str:
    """Single quotes keep a regex readable."""
    if "\\" in text and text.isprintable() and "${" not in text:
        return "'" + text.replace("'", "''") + "'"
    escaped = json.dumps(text.replace("${", "$${"), ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)
