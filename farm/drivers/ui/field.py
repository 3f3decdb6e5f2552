"""Types into a text field."""

from __future__ import annotations

from collections.abc import Sequence

from farm.android.hierarchy import Node
from farm.clock import Deadline
from farm.drivers.ui.seeker import NOT_ON_SCREEN, Seeker
from farm.drivers.ui.select import control_of, find
from farm.errors import AppFailure
from farm.matrix.ui import Target

_ATTEMPTS = 3
_FOCUS_SECONDS, _KEYBOARD_SECONDS, _ECHO_SECONDS = 2, 1, 0.3


def field_of(target: Target, nodes: Sequence[Node]) -> Node | None:
    label = find(target, nodes)
    if label is None or label.editable:
        return label
    return control_of(label, nodes, lambda node: node.editable)


def type_into(seeker: Seeker, target: Target, text: str, seconds: float) -> str | None:
    """Returns what the field holds in the end, or None if it never took the focus."""
    screen, held, touched = seeker.screen, None, seeker.screen.touched_at
    for _ in range(_ATTEMPTS):
        field = seeker.control(target, lambda n: field_of(target, n), seconds, "text field")
        if field.text == text != field.hint:
            held = text
        elif focused := _focus(seeker, field, target):
            held = _as_meant(screen.automator.set_text(focused, screen.nodes, text), focused, text)
        if held == text:
            break
        for _ in screen.looks(Deadline(_ECHO_SECONDS)):
            pass
    # A keyboard that is still on its way would take the next tap.
    for _ in screen.looks(Deadline(_KEYBOARD_SECONDS if screen.touched_at > touched else 0)):
        if screen.uncover(None):
            break
    return held


def _as_meant(held: str | None, field: Node, text: str) -> str | None:
    """An empty field reads as its hint, and a password as dots."""
    is_hidden = field.password and held is not None and len(held) == len(text)
    return text if is_hidden or (not text and held == field.hint) else held


def refusal(text: str, held: str | None) -> AppFailure:
    if held is None:
        fix = "Check that a tap on it opens the keyboard. For a drop-down, use `choose`."
        return AppFailure("the field did not take the focus", fix, cause=NOT_ON_SCREEN)
    fix = "Check that the field takes this text: it may limit the length, lines or characters."
    return AppFailure(f"the field holds {held!r}, not {text!r}", fix, cause=NOT_ON_SCREEN)


def _focus(seeker: Seeker, field: Node, target: Target) -> Node | None:
    """Flutter takes text only with the focus, but its tree shows the new text either way."""
    screen = seeker.screen
    if field.focused:
        return field
    had_focus = [node.hint + node.text for node in screen.nodes if node.editable and node.focused]
    screen.tap_at(screen.free_point(field) or field.box.centre)
    for nodes in screen.looks(Deadline(_FOCUS_SECONDS)):
        if (found := field_of(target, nodes)) and found.focused:
            return found
        # The keyboard may have pushed its label out of view.
        moved = [n for n in nodes if n.editable and n.focused and n.hint + n.text not in had_focus]
        if moved and not found:
            return moved[0]
    return None
