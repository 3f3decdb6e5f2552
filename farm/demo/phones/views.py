"""An app's screens, as data: a column of rows that scrolls, laid out as Compose reports it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from farm.demo.phones.apps import Process

WIDTH, HEIGHT = 360, 800
ROW, MARGIN, THUMB = 100, 20, 16
_CLASSES = {
    "field": "EditText", "slider": "SeekBar", "switch": "Switch", "bar": "ProgressBar",
    "button": "Button",
}  # fmt: skip

Row = Mapping[str, Any]
"""One of `text`, `button`, `bar` (each a template), `field`, `slider`, `switch` (a value's name).

It may have an `id`, a `hint`, and `when` or `enabled`: the name of a value that must be true.
A button may `set` values and `do` an action. A slider names its `stops`.
"""


@dataclass
class Views:
    """`values["screen"]` names the screen in front. `act` runs on a thread of the app's."""

    process: Process
    screens: Mapping[str, Sequence[Row]]
    values: dict[str, Any]
    act: Callable[[str], object]
    _scroll: dict[str, int] = field(default_factory=dict)

    def show(self) -> None:
        self.process.state["views"] = self

    def placed(self) -> Iterator[tuple[Row, int]]:
        """Each row that is in view, with its top."""
        for index, row in enumerate(self._rows()[self._offset :][: HEIGHT // ROW]):
            yield row, index * ROW

    @property
    def scrollable(self) -> bool:
        return len(self._rows()) * ROW > HEIGHT

    def describe(self, row: Row) -> tuple[str, str]:
        """A row's class and text."""
        kind = next((kind for kind in _CLASSES if kind in row), "text")
        if kind == "switch":
            text = ""
        elif kind in ("field", "slider"):
            text = str(self.values[row[kind]] if kind == "field" else float(self.values[row[kind]]))
        else:
            text = row[kind].format_map(self.values)
        return f"android.widget.{_CLASSES.get(kind, 'TextView')}", text

    def enabled(self, row: Row) -> bool:
        return bool(self.values[row["enabled"]]) if "enabled" in row else True

    def tap(self, x: int, y: int) -> None:
        row = self._row_at(x, y)
        if "slider" in row:
            self._slide(row, x)
        if "switch" in row:
            self.values[row["switch"]] = not self.values[row["switch"]]
        self.values.update(row.get("set", {}))
        if "do" in row:
            self.process.spawn(lambda: self.act(row["do"]))

    def swipe(self, x: int, y: int, to_x: int, to_y: int) -> None:
        if abs(to_y - y) > abs(to_x - x):
            self._scroll[self.values["screen"]] = self._offset + (y - to_y) // ROW
        elif "slider" in (row := self._row_at(x, y)):
            self._slide(row, to_x)

    def back(self) -> None:
        self.process.spawn(lambda: self.act("back"))

    @property
    def _offset(self) -> int:
        wanted = self._scroll.get(self.values["screen"], 0)
        return max(0, min(wanted, len(self._rows()) - HEIGHT // ROW))

    def _rows(self) -> list[Row]:
        rows = self.screens[self.values["screen"]]
        return [row for row in rows if "when" not in row or self.values.get(row["when"])]

    def _row_at(self, x: int, y: int) -> Row:
        hit = (row for row, top in self.placed() if top <= y < top + ROW and self.enabled(row))
        return next(hit, {}) if MARGIN <= x < WIDTH - MARGIN else {}

    def _slide(self, row: Row, x: int) -> None:
        if stops := self.values[row["stops"]]:
            share = (x - MARGIN - THUMB) / (WIDTH - 2 * (MARGIN + THUMB))
            self.values[row["slider"]] = stops[round(min(max(share, 0), 1) * (len(stops) - 1))]
