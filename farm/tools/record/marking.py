"""From a control that a person clicked to its step. The control is tried, to be sure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from farm.android.hierarchy import Node
from farm.drivers.ui.choices import Buttons, DropDown, counts_in, groups_in, setting_of
from farm.drivers.ui.describe import (
    label_selector,
    labels_near,
    literal,
    named,
    selector_for,
    selectors_for,
)
from farm.drivers.ui.field import field_of
from farm.drivers.ui.seeker import Seeker
from farm.drivers.ui.select import control_of
from farm.drivers.ui.slider import Slider
from farm.errors import AppFailure, InputError
from farm.language import _
from farm.matrix.ui import Selector, Step, Target

_SECONDS = 5


@dataclass
class Marked:
    step: Step
    offered: list[str] = field(default_factory=list)
    shown: str = ""
    """What the control held."""
    stops: Step | None = None


def click(node: Node, nodes: Sequence[Node]) -> Step:
    """A switch or a chip gets a step that gives the same result on every run."""
    if node.editable or node.slides:
        raise InputError(_("Choose what this control is for, then click it again."))
    others = [g for g in groups_in(nodes) if len(g) > 1 and node in (c.node for c in g)]
    if others and node.words and not node.kind.endswith(("Switch", "CheckBox")):
        return Step(choose=node.words)
    target = (selector_for(node, nodes),)
    if node.checkable:
        return Step(switch=target, to="off" if node.chosen else "on")
    return Step(tap=target)


def field_targets(node: Node, nodes: Sequence[Node]) -> list[Target]:
    """Steadiest first. The caller checks each again after typing, which hides a placeholder."""
    if not (own := field_of((selector_for(node, nodes),), nodes)):
        raise InputError(_("That is not a text field."))
    selectors = list(selectors_for(own, nodes))
    labels = [label_selector(label) for label in labels_near(own, nodes) if not label.checkable]
    ranked = sorted([*labels, *selectors], key=lambda s: (bool(s.kind), s not in selectors))
    return [(each,) for each in ranked if field_of((each,), nodes) is own]


def mark_tier(seeker: Seeker, node: Node) -> Marked:
    """One of some plain buttons says nothing of the others, so a person marks each of them."""
    nodes = seeker.screen.nodes
    if node.checkable:
        return Marked(Step(choose="{tier}"), Buttons(seeker, node).offered(), _words(node, nodes))
    if not node.words:
        raise InputError(_("Click the words of the tier."))
    if offered := _drop_down_items(seeker, node):
        step = Step(choose="{tier}", among=_name_of(node, nodes, offered))
        return Marked(step, offered, node.words)
    return Marked(Step(tap=(Selector(text="{tier}"),)), [node.words], node.words)


def mark_steps(seeker: Seeker, node: Node, values: str) -> Marked:
    """`values` is what a person typed for a slider that shows no number."""
    nodes = seeker.screen.nodes
    if not (node.slides or node.editable or node.clickable):
        node = setting_of((selector_for(node, nodes),), nodes) or node
    if node.slides:
        return _slider(seeker, node, values)
    offered = Buttons(seeker, node).offered() if node.checkable else _drop_down_items(seeker, node)
    if counts_in(offered):
        name = _name_of(node, nodes, offered)
        step = Step(choose="{steps}", among=name)
        return Marked(step, offered, _words(node, nodes), Step(stops=name))
    if not node.editable:
        raise InputError(_("That control offers no step counts."))
    return Marked(Step(type="{steps}", into=field_targets(node, nodes)[0]), [], node.text)


def _slider(seeker: Seeker, node: Node, values: str) -> Marked:
    for label in _slider_labels(node, seeker.screen.nodes):
        keys = {"range": values} if values else {}
        stops = Step.model_validate({"stops": label, **keys})
        with suppress(AppFailure):  # This label does not follow the slider.
            slider = Slider(seeker, stops, stops.stops, _SECONDS)
            shown, offered = f"{slider.value:g}", [f"{stop:g}" for stop in slider.stops()]
            step = Step.model_validate({"slide": label, "to": "{steps}", **keys})
            return Marked(step, offered, shown, stops)
    raise InputError(
        _("This slider shows no number. Type its values, such as 6-12, and click again.")
    )


def _slider_labels(slider: Node, nodes: Sequence[Node]) -> Iterator[Selector]:
    for label in labels_near(slider, nodes):
        if control_of(label, nodes, lambda node: node.slides) is not slider or label.clickable:
            continue
        texts = [literal(text) for text in re.split(r"\d+", label.words)]
        if len(texts) == 1:
            yield named(label.words)
        for number in reversed(range(1, len(texts))):
            yield Selector(regex=r"^{}(\d+)".format(r"\d+".join(texts[:number])) + texts[number])
    yield selector_for(slider, nodes)


def _drop_down_items(seeker: Seeker, node: Node) -> list[str]:
    """It taps the control. A list that opens is a drop-down's if it has the value that showed."""
    drop_down = DropDown(seeker, (), node)
    items = drop_down.items(seeker.screen.nodes) if drop_down.open() else []
    is_list = len(items) > 1 and any(item.words in node.words.splitlines() for item in items)
    return drop_down.offered() if is_list else []


def _name_of(node: Node, nodes: Sequence[Node], offered: Sequence[str]) -> Target:
    """Its label or id. Its own words are its value, so failing those it is any of its values."""
    labels = [label_selector(n) for n in labels_near(node, nodes) if n.words not in offered]
    ids = [] if node.checkable else [s for s in selectors_for(node, nodes) if s.id]
    for selector in (*ids[:1], *labels):
        control = setting_of((selector,), nodes)
        if control and _words(control, nodes) in offered:
            return (selector,)
    return tuple(map(named, offered))


def _words(node: Node, nodes: Sequence[Node]) -> str:
    choices = (choice for group in groups_in(nodes) for choice in group)
    inside = (each.words for each in nodes if each.words and each.inside(node.path))
    return next((c.words for c in choices if c.node.control == node.control), next(inside, ""))
