"""An app's screens, as data: a column of rows that scrolls, and how each takes a touch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from farm.android.hierarchy import Box
from farm.demo.phones.apps import Process

WIDTH, HEIGHT = 360, 800
ROW, MARGIN, THUMB = 100, 20, 16
KEYBOARD = Box(0, 550, WIDTH, HEIGHT)
_KINDS = ("field", "slider", "switch", "choice", "menu", "bar", "button")

Row = Mapping[str, Any]
"""One of `text`, `button`, `bar` (each a template), or of `field`, `slider`, `switch`, `choice`
and `menu` (each a value's name), or a `line` of several of those.

It may have an `id`, a `hint`, and `when` or `enabled`: the name of a value that must be true.
Rows with one `card` are grouped. A button may `set` values and `do` an action, and have another
row for a `long_press`. A slider names its `stops`, a choice has its `option`, a menu its `options`.
"""


def kind_of(row: Row) -> str:
    return next((kind for kind in _KINDS if kind in row), "text")


@dataclass
class Views:
    """`values["screen"]` names the screen in front. `act` runs on a thread of the app's."""

    process: Process
    screens: Mapping[str, Sequence[Row]]
    values: dict[str, Any]
    act: Callable[[str], object]
    toolkit: Literal["compose", "views", "flutter"] = "compose"
    guests: Mapping[str, str] = field(default_factory=dict)
    """Screens that are another package's activity in the app's task, such as a picker."""
    keyboard: bool = False
    _focus: tuple[str, str] = ("", "")
    _echoes: dict[str, str] = field(default_factory=dict)
    _menu: Row | None = None
    _scroll: dict[str, int] = field(default_factory=dict)

    def show(self) -> None:
        self.process.state["views"] = self

    @property
    def guest(self) -> str | None:
        return self.guests.get(self.values["screen"])

    @property
    def scrollable(self) -> bool:
        return len(self._rows()) * ROW > HEIGHT

    def placed(self) -> Iterator[tuple[Row, Box]]:
        """Each control that is in view, with its place."""
        for index, row in enumerate(self._rows()[self._offset :][: HEIGHT // ROW]):
            cells = self._shown(row.get("line", [row]))
            left, whole = MARGIN, sum(cell.get("weight", 1) for cell in cells)
            for cell in cells:
                right = left + (WIDTH - 2 * MARGIN) * cell.get("weight", 1) // whole
                card = {"card": row["card"]} if "card" in row else {}
                yield {**cell, **card}, Box(left, index * ROW, right, (index + 1) * ROW)
                left = right

    def text(self, row: Row) -> str:
        kind = kind_of(row)
        if kind in ("text", "button", "bar"):
            return str(row[kind].format_map(self.values))
        if row.get("password"):
            return "•" * len(self.values[row[kind]])
        if kind == "field":
            return self._echoes.get(row[kind], str(self.values[row[kind]]))
        return str(self.values[row[kind]] if kind == "menu" else row.get("option", ""))

    def enabled(self, row: Row) -> bool:
        return bool(self.values[row["enabled"]]) if "enabled" in row else True

    def focused(self, row: Row) -> bool:
        return self._focus == (self.values["screen"], row.get("field"))

    def set_text(self, row: Row, text: str) -> None:
        """Flutter drops text for a field without the focus, but its bridge keeps a copy to show."""
        if self.toolkit == "flutter" and not self.focused(row):
            self._echoes[row["field"]] = text
        else:
            self._echoes.pop(row["field"], None)
            self.values[row["field"]] = text[: row.get("limit")]

    def tap(self, x: int, y: int, long: bool = False) -> None:
        row, box = self._at(x, y)
        row, self._menu = row.get("long_press", row) if long else row, None
        match kind_of(row):
            case "slider":
                self._slide(row, box, x)
            case "switch":
                self.values[row["switch"]] = not self.values[row["switch"]]
            case "choice":
                self.values[row["choice"]] = row["option"]
            case "field":
                self._focus, self.keyboard = (self.values["screen"], row["field"]), True
            case "menu":
                self._menu, self._scroll["menu"] = row, 0
        self.values.update(row.get("set", {}))
        if "do" in row:
            self.process.spawn(lambda: self.act(row["do"]))

    def swipe(self, x: int, y: int, to_x: int, to_y: int) -> None:
        row, box = self._at(x, y)
        if abs(to_y - y) > abs(to_x - x):
            self._scroll[self._page] = self._offset + (y - to_y) // ROW
        elif "slider" in row:
            self._slide(row, box, to_x)

    def back(self) -> None:
        if self.keyboard:
            self.keyboard = False
        elif self._menu:
            self._menu = None
        else:
            self.process.spawn(lambda: self.act("back"))

    @property
    def _page(self) -> str:
        return "menu" if self._menu else str(self.values["screen"])

    @property
    def _offset(self) -> int:
        return max(0, min(self._scroll.get(self._page, 0), len(self._rows()) - HEIGHT // ROW))

    def _rows(self) -> list[Row]:
        if menu := self._menu:
            then = {"do": menu["then"]} if "then" in menu else {}
            return [{"button": str(o), "set": {menu["menu"]: o}, **then} for o in menu["options"]]
        return self._shown(self.screens[self.values["screen"]])

    def _shown(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if "when" not in row or self.values.get(row["when"])]

    def _at(self, x: int, y: int) -> tuple[Row, Box]:
        hits = (each for each in self.placed() if each[1].holds(x, y) and self.enabled(each[0]))
        return ({}, Box()) if self.keyboard and KEYBOARD.holds(x, y) else next(hits, ({}, Box()))

    def _slide(self, row: Row, box: Box, x: int) -> None:
        if stops := self.values[row["stops"]]:
            share = (x - box.left - THUMB) / (box.width - 2 * THUMB)
            self.values[row["slider"]] = stops[round(min(max(share, 0), 1) * (len(stops) - 1))]
