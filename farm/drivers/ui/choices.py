"""Radio buttons, chips and drop-downs: what they offer, and choosing one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.ui.seeker import NOT_ON_SCREEN, NotOffered, Seeker
from farm.drivers.ui.select import NUMBER, control_of, find, plain
from farm.errors import AppFailure
from farm.matrix.ui import Target

_MENU_SECONDS = 3


class ChoiceControl(NamedTuple):
    words: str
    node: Node


def says(words: str, value: str) -> bool:
    """`8 steps` stands for 8, but `512 x 768` for neither of its numbers."""
    return plain(value) in map(plain, [words, *words.splitlines()]) or NUMBER.findall(words) == [
        value
    ]


def counts_in(offered: Sequence[str]) -> list[int]:
    numbers = [found for words in offered if len(found := NUMBER.findall(words)) == 1]
    return sorted({round(float(number)) for (number,) in numbers})


def groups_in(nodes: Sequence[Node]) -> list[list[ChoiceControl]]:
    """Buttons that follow each other. Compose's tree has no node for their group."""
    groups: list[list[ChoiceControl]] = [[]]
    wordless = None
    for node in filter(lambda node: node.visible, nodes):
        if node.checkable and not node.words:
            wordless = node if node.control == node.path else wordless
        elif wordless and node.words and node.box.shares_line(wordless.box):
            groups[-1].append(ChoiceControl(node.words, wordless))
            wordless = None
        elif node.checkable:
            if not (groups[-1] and groups[-1][-1].node.control == node.control):
                groups[-1].append(ChoiceControl(node.words, node))
            wordless = None
        elif node.words or node.editable or node.slides:
            groups.append([])
            wordless = None
    return [group for group in groups if group]


def setting_of(target: Target, nodes: Sequence[Node]) -> Node | None:
    """The control that the target is or names, whatever its kind."""

    def sets(node: Node) -> bool:
        return node.slides or node.editable or node.checkable

    if not (label := find(target, nodes)) or sets(label):
        return label
    around = next((node for node in nodes if label.control and node.path == label.control), None)
    if around and not any(
        n.control == n.path != around.path and n.inside(around.path) for n in nodes
    ):
        return around
    return control_of(label, nodes, lambda n: sets(n) or (n.control == n.path and n is not around))


class Buttons:
    """The group around one radio button or chip, or with None, all on the screen."""

    def __init__(self, seeker: Seeker, member: Node | None) -> None:
        self._seeker, self._everywhere = seeker, member is None
        groups = groups_in(seeker.screen.nodes)
        own = [g for g in groups if member and any(c.node.control == member.control for c in g)]
        self._seen = {choice.words: choice for group in own for choice in group}

    def offered(self) -> list[str]:
        for _ in self._pages():
            pass
        return [words for words, choice in self._seen.items() if choice.node.enabled]

    def choose(self, value: str, seconds: float) -> None:
        def button(nodes: list[Node]) -> Node | None:
            return next((c.node for c in self._in(nodes) if says(c.words, value)), None)

        seeker = self._seeker
        there = self._everywhere or any(map(button, self._pages()))
        node = seeker.reach(button, Deadline(seconds)) if there else None
        if not (node and node.enabled):
            if self._everywhere or not self._seen:
                raise AppFailure(f"no button or chip says {value!r}", cause=NOT_ON_SCREEN)
            raise NotOffered(f"no button says {value}; they offer {', '.join(self.offered())}")
        if not node.chosen:  # A second tap turns some chips off.
            seeker.press(node)
            seeker.confirm(lambda n: not (now := button(n)) or now.chosen, "it did not get chosen")

    def _pages(self) -> Iterator[list[Node]]:
        for nodes in chain([self._seeker.screen.nodes], self._seeker.screen.sweep()):
            self._in(nodes)
            yield nodes

    def _in(self, nodes: Sequence[Node]) -> list[ChoiceControl]:
        """A group is known by its words, since its label may have scrolled away."""
        groups = groups_in(nodes)
        if self._everywhere:
            return list(chain(*groups))
        group = max(groups, key=lambda g: sum(c.words in self._seen for c in g), default=[])
        if not any(choice.words in self._seen for choice in group):
            return []
        self._seen |= {choice.words: choice for choice in group}
        return group


class DropDown:
    def __init__(self, seeker: Seeker, target: Target, control: Node) -> None:
        self._seeker, self._target, self._control = seeker, target, control
        self._closed = {(node.words, node.box) for node in seeker.screen.nodes}

    def open(self) -> bool:
        """False if it is a plain text field. Compose reports its drop-downs as fields too."""
        screen = self._seeker.screen
        windows = len({node.window for node in screen.nodes})
        self._seeker.press(self._control)
        if not self._control.editable:
            return any(map(self.items, screen.looks(Deadline(_MENU_SECONDS))))
        nodes = screen.look()
        return len({n.window for n in nodes}) > windows or not any(n.editable for n in nodes)

    def offered(self) -> list[str]:
        """Of an open one, which this closes."""
        screen = self._seeker.screen
        pages = chain([screen.nodes], screen.sweep())
        words = dict.fromkeys(item.words for nodes in pages for item in self.items(nodes))
        screen.back()
        return list(words)

    def choose(self, value: str, seconds: float) -> None:
        def item(nodes: list[Node]) -> Node | None:
            return next((node for node in self.items(nodes) if says(node.words, value)), None)

        def shown(nodes: list[Node]) -> bool:
            control = setting_of(self._target, nodes)
            inside = [node for node in nodes if control and node.inside(control.path)]
            return any(says(node.words, value) for node in inside)

        seeker = self._seeker
        if shown(seeker.screen.nodes):
            return
        if not self.open():
            fix = "Select a drop-down or the label of some buttons. For a text field, use `type`."
            raise AppFailure("a tap on it opened no list", fix, cause=NOT_ON_SCREEN)
        there = any(map(item, chain([seeker.screen.nodes], seeker.screen.sweep())))
        if not (there and (node := seeker.reach(item, Deadline(seconds)))):
            raise NotOffered(f"the list has no {value}; it offers {', '.join(self.offered())}")
        seeker.press(node)
        seeker.confirm(shown, f"the drop-down does not show {value!r} after the tap")

    def items(self, nodes: Sequence[Node]) -> list[Node]:
        """Flutter draws its menus in the app's own window, so they are known by being new."""
        new = (node for node in nodes if (node.words, node.box) not in self._closed)
        return [node for node in new if node.visible and node.enabled and node.words and node.path]
